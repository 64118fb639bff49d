//! The drivers of `omega bench`.
//!
//! Each starts a cell of its own on loopback, in which every member is an `omega server` process
//! with the shipped defaults, and reaches it only through the API. Only nodes are simulated.
//! Dropping a driver's future ends its processes and removes its files.

mod audit;
pub mod commit;
mod committer;
pub mod conflicts;
mod error;
pub mod failover;
mod filler;
pub mod idle;
mod jobs;
pub mod launch;
mod limits;
mod nodes;
pub mod place;
mod testbed;
mod timings;
mod values;

pub use error::Error;
pub use testbed::Host;

type Result<T, E = Error> = std::result::Result<T, E>;
