//! What a member decides, with no runtime, clock, file or socket, so that a seeded test can run
//! it under faults.
//!
//! [`Consensus`] orders commands and hands them, once committed, to a [`Machine`]. That applies
//! them and publishes [`View`]s, from which reads and each [`Watcher`] are served.

pub(crate) mod conflicts;
mod consensus;
mod effects;
mod history;
mod log;
mod machine;
pub(crate) mod membership;
mod watcher;

pub use consensus::{Consensus, Timing};
pub use effects::{Effect, Input, Standing};
pub use history::{History, Step};
pub use log::{Batch, Disk, Log, Point};
pub use machine::{Budgets, Machine, Progress, State, View};
pub use membership::may_stop;
pub use watcher::Watcher;

/// Why a member cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// The log could not be written. Nothing that was not written has been acknowledged.
    #[error("the log cannot be written: {0}")]
    Disk(#[from] std::io::Error),
    /// The cell follows rules that this release does not have.
    #[error("the cell has moved to rules version {0}; upgrade omega on this member")]
    Rules(u32),
    /// What the member holds contradicts itself or the leader.
    #[error("{0}")]
    Unsound(String),
}
