//! The Omega scheduler SDK, and the built-in schedulers, which use nothing else.
//!
//! A scheduler is one synchronous method. It takes jobs from a [`Round`] and adds claims to a
//! [`Draft`], by hand or through a [`Policy`]. [`main`] or [`run`] connects it to a cell, and
//! [`kit`] to a test. All of them, and simulators, drive it through a [`Planner`].
//!
//! ```
//! use omega_schedulers::{Draft, Policy, Round, Scheduler, Search, kit::TestCell};
//!
//! struct MostMemory;
//!
//! impl Scheduler for MostMemory {
//!     fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
//!         while let Some(job) = round.next_job(draft) {
//!             let free_memory = |node: &omega_cell::Node| node.free("memory") as f64;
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

pub use built_in::{BUILT_IN, built_in};
pub use draft::{ClaimError, Draft};
pub use forecast::forecast;
pub use planner::Planner;
pub use policy::{Policy, Search, filter, score};
#[cfg(feature = "live")]
pub use runner::{Error, Options, main, run};
pub use scheduler::{Round, Scheduler};
pub use settings::Settings;
pub use victims::Victims;
