//! The Omega scheduler SDK, and the built-in schedulers, which use nothing else.
//!
//! A scheduler is one synchronous method. It takes jobs from a [`Round`] and adds claims to a
//! [`Draft`], by hand or through a [`Policy`]. [`main`] or [`run`] connects it to a cell, and
//! [`kit`] to a test.
//!
//! The crates whose types appear in its signatures are re-exported, so a scheduler needs no other
//! dependency: [`omega_cell`], [`omega_proto`], [`rand`] and, for [`run`], [`omega_client`].
//!
//! ```
//! use omega_schedulers::{Draft, Policy, Round, Scheduler, Search, kit::TestCell, omega_cell::Node};
//!
//! struct MostMemory;
//!
//! impl Scheduler for MostMemory {
//!     fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
//!         while let Some(job) = round.next_job(draft) {
//!             let free_memory = |node: &Node| node.free("memory") as f64;
//!             draft.place(&job, Policy::new(Search::Wide).score(1.0, free_memory));
//!         }
//!     }
//! }
//!
//! let mut cell = TestCell::new();
//! cell.add_node("small", "cpu=4,memory=8Gi", "");
//! cell.add_node("large", "cpu=4,memory=64Gi", "");
//! cell.start("most-memory", MostMemory);
//! cell.submit("sort", "scheduler: most-memory");
//! cell.settle();
//! assert_eq!(cell.nodes_of("sort"), ["large"]);
//! ```

mod built_in;
mod draft;
mod forecast;
pub mod kit;
mod limits;
mod planner;
mod policy;
mod room;
#[cfg(feature = "live")]
mod runner;
mod scheduler;
mod settings;
mod victims;

pub use built_in::built_in;
pub use draft::{ClaimError, Draft};
pub use policy::{Policy, Search, score};
#[cfg(feature = "live")]
pub use runner::{Error, Options, main, run};
pub use scheduler::{Round, Scheduler};
pub use settings::Settings;
pub use victims::Victims;

pub use omega_cell;
#[cfg(feature = "live")]
pub use omega_client;
pub use omega_proto;
pub use rand;

// For Omega's own crates. These can change in any release.
#[doc(hidden)]
pub use {built_in::BUILT_IN, forecast::forecast, planner::Planner};
