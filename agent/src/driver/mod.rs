//! The seam between deciding what runs and running it.
//!
//! These types also travel on the supervisor's socket, so a field's tag never changes its meaning.

mod process;
mod users;

use std::collections::BTreeMap;

use omega_proto::v1;
pub(crate) use process::ProcessDriver;

use crate::{
    attempt::{AttemptKey, Outcome},
    error::Error,
};

/// Runs attempts, writes their output to their logs, and holds their outcomes across restarts of
/// the agent.
pub(crate) trait Driver {
    /// Makes contact with whatever holds the attempts: at first, and after contact was lost.
    async fn connect(&mut self) -> Result<Inventory, Error>;

    /// Whether tasks' limits are enforced, as of the last contact.
    fn confines(&self) -> bool;

    /// Queues a command, to go out while `next` is awaited. If contact is lost, it may be too.
    fn send(&mut self, command: Command) -> Result<(), Error>;

    /// The next event, or `None` if contact is lost. Nothing is missed if the future is dropped.
    async fn next(&mut self) -> Option<Event>;

    /// Delivers the queued commands, and then does with the attempts what the agent's
    /// [`OnShutdown`](crate::OnShutdown) says.
    async fn close(self);
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Command {
    /// Answered by `Started` and later `Ended`, or by `Ended` alone.
    Start(Box<Task>),
    /// Stops an attempt, within its grace. A repeat has no effect.
    Stop(AttemptKey),
    /// The attempt's outcome is in the journal, so the driver need not hold it.
    Release(AttemptKey),
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub(crate) enum Event {
    #[prost(message, tag = "1")]
    Started(AttemptKey),
    #[prost(message, tag = "2")]
    Ended(Outcome),
}

/// What an attempt runs.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Task {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptKey,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(string, repeated, tag = "3")]
    pub command: Vec<String>,
    /// Its variables, but for the paths that the driver supplies.
    #[prost(btree_map = "string, string", tag = "4")]
    pub env: BTreeMap<String, String>,
    /// Empty for the scratch folder.
    #[prost(string, tag = "5")]
    pub workdir: String,
    #[prost(uint64, tag = "6")]
    pub stop_grace_ms: u64,
    /// For a gang, where each task is, by rank.
    #[prost(string, repeated, tag = "7")]
    pub peers: Vec<String>,
    /// Set only if it limits something.
    #[prost(message, optional, tag = "8")]
    pub limits: Option<v1::Limits>,
}

/// Every attempt that a driver holds.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Inventory {
    #[prost(message, repeated, tag = "1")]
    pub running: Vec<Running>,
    #[prost(message, repeated, tag = "2")]
    pub ended: Vec<Outcome>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Running {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptKey,
    #[prost(uint64, tag = "2")]
    pub age_ms: u64,
}
