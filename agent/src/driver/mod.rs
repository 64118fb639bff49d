//! The seam between deciding what runs and running it.
//!
//! These types also travel on the supervisor's socket, so a field's tag never changes its meaning.

mod supervised;
mod task;
mod users;

use omega_proto::v1;

pub(crate) use self::{
    supervised::SupervisedDriver,
    task::{File, Login, Process, Task, Value},
};
use crate::{
    attempt::{AttemptKey, Outcome},
    error::Error,
    lease::BootTime,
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
    /// Answered by any number of `Changed`, and then `Ended`.
    Start(Box<Task>),
    /// Stops an attempt, within its grace. A repeat has no effect.
    Stop(AttemptKey),
    /// The attempt has left its job's endpoints: stops it after its `stop_delay_ms`.
    Retire(AttemptKey),
    /// Stop-first attempts may run until then, whatever becomes of the agent.
    Permit(BootTime),
    /// The attempt's outcome is in the journal, so the driver need not hold it.
    Release(AttemptKey),
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub(crate) enum Event {
    #[prost(message, tag = "1")]
    Changed(Status),
    #[prost(message, tag = "2")]
    Ended(Outcome),
}

/// How an attempt that has not ended is doing.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Status {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptKey,
    /// Placed, running or ready.
    #[prost(enumeration = "v1::Phase", tag = "2")]
    pub phase: i32,
    /// The driver numbers these, so the numbers keep rising across restarts of the agent.
    #[prost(message, required, tag = "3")]
    pub condition: v1::Condition,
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
    pub status: Status,
    #[prost(bool, tag = "2")]
    pub stop_first: bool,
}
