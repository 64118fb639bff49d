//! Decides what should run in an Omega cell: demand, retries, stages, rollouts, drains and clean-up.
//!
//! Each controller is a pure function of one object, a snapshot and the time. It answers with
//! operations and with when to look again. Operations carry preconditions, so acting on an old
//! snapshot does no harm. [`Controllers`] only remembers which objects need a look; it can be
//! thrown away at any moment.
//!
//! This crate is for Omega's own use, and can change in any release.

mod agenda;
mod blame;
mod cleanup;
mod decision;
mod drain;
mod job;
mod leases;
mod replacement;
mod rollout;
mod schedule;
mod service;
mod system;
mod task;

pub use agenda::Controllers;
pub use cleanup::Retention;
pub use leases::{Holder, LeaseTerms, Leases};
