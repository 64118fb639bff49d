//! The state of an Omega cell, and the rules by which it changes.
//!
//! A [`Cell`] is the whole state at one revision. Cloning it takes a snapshot, in constant time.
//! Only the store changes it. A mirror follows through [`Cell::follow`], and a scheduler tries
//! claims on a private copy through a [`Trial`]. The store and a trial judge a placement by the
//! one [`Fit`] rule, and [`explain()`] says why a job waits.
//!
//! Nothing here does I/O, reads a clock or depends on hash order.
//!
//! # Stability
//!
//! What these pages show keeps working in later releases. Items marked `#[doc(hidden)]` are public
//! only so that Omega's other crates can reach them. They are not promised, and any release may
//! change or remove them. Nor is the wording of a message promised.

mod abilities;
mod aliases;
mod apply;
mod attempt;
mod configs;
mod delays;
mod explain;
mod fit;
#[doc(hidden)]
pub mod frames;
mod ids;
mod indexes;
pub mod invariants;
mod job;
mod ledger;
pub mod limits;
mod node;
mod numbered;
pub mod priority;
mod ranges;
mod records;
mod resources;
mod shared;
mod snapshot;
pub mod spec;
mod standing;
mod state;
mod tables;
mod trial;
mod waits;

pub use abilities::Abilities;
pub use attempt::{Attempt, Setback};
pub use explain::explain;
pub use fit::{Fit, Misfit};
pub use ids::{AttemptId, JobId, NodeId, Revision, TaskId};
pub use job::{Counts, Job};
pub use node::{Node, Usage};
pub use records::BadRecord;
pub use resources::Resources;
pub use spec::Spec;
pub use state::Cell;
pub use trial::Trial;
#[doc(hidden)]
pub use {
    aliases::target_port,
    apply::{Applied, RULES_VERSION, apply, apply_unwatched, genesis, restore},
    explain::{alias_warnings, warnings},
    resources::{show_bytes, show_millis},
    standing::{Fitness, Standing},
    waits::Fence,
};
