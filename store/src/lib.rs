//! The replicated store of an Omega cell.
//!
//! [`core`] decides, and is synchronous: Raft, the state machine, the history and watches. The
//! rest gives it a disk, a network, threads and the gRPC API. A [`Server`] is one running member.

mod access;
mod audit;
pub mod core;
mod error;
mod leader;
mod limits;
mod member;
mod metrics;
mod network;
mod replica;
mod sealing;
mod server;
mod service;
mod setup;
mod storage;

pub use error::Error;
pub use network::{Handler, Web};
pub use omega_controllers::{LeaseTerms, Retention};
pub use server::{Forecast, Options, Server};
pub use setup::{Restored, check_backup, init, join, mint_token, restore};

/// The actor of the store's own commands. The cell lets no token have this name.
const OWN_ACTOR: &str = "omega";

/// The wall clock, since the Unix epoch.
fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
