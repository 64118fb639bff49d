//! How a member is reached, and how it reaches the others.

mod certificates;
mod listener;
mod outbox;
mod peers;
mod porch;
mod raft_runtime;

pub(crate) use certificates::{Authority, Certificates};
pub(crate) use listener::accept;
pub(crate) use outbox::Outbox;
pub(crate) use peers::{INCARNATION_HEADER, PeerClient, Peers};
pub(crate) use porch::divide;
pub use porch::{Handler, Web};
pub(crate) use raft_runtime::RaftRuntime;
