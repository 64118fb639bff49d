//! How a member is reached, and how it reaches the others.

mod certificates;
mod listener;
mod outbox;
mod peers;
mod raft_runtime;
mod web;

pub(crate) use certificates::{Authority, Certificates};
pub(crate) use listener::accept;
pub(crate) use outbox::Outbox;
pub(crate) use peers::{INCARNATION_HEADER, PeerClient, Peers};
pub(crate) use raft_runtime::RaftRuntime;
pub(crate) use web::divide;
pub use web::{Handler, Web};
