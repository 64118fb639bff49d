//! The state of an Omega cell, and the rules by which it changes.
//!
//! A [`Cell`] is the whole state at one revision. Cloning it takes a snapshot, in constant time.
//! The store changes it only through [`apply()`]; a mirror follows through [`Cell::follow`]; a
//! scheduler tries claims on a private copy through a [`Trial`]. All three judge a placement by
//! the one [`Fit`] rule.
//!
//! Nothing here does I/O, reads a clock or depends on hash order.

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
#[doc(hidden)]
pub use aliases::target_port;
#[doc(hidden)]
pub use apply::{Applied, RULES_VERSION, apply, apply_unwatched, genesis, restore};
pub use attempt::{Attempt, Setback};
pub use explain::{alias_warnings, explain, warnings};
pub use fit::{Fit, Misfit};
pub use ids::{AttemptId, JobId, NodeId, Revision, TaskId};
pub use job::{Counts, Job};
pub use node::{Node, Usage};
pub use records::BadRecord;
pub use resources::{Resources, show_bytes, show_millis};
pub use spec::Spec;
pub use standing::{Fitness, Standing};
pub use state::Cell;
pub use trial::Trial;
pub use waits::Fence;
