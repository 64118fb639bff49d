//! Omega's own rules, controllers and schedulers, in virtual time.
//!
//! [`main`] gives a scheduler of your own every `omega sim` command. From code, a [`Lab`] runs an
//! [`Input`] under some [`Settings`], and answers with a [`Report`].
//!
//! ```
//! use omega_sim::{Conflict, Input, Lab, Settings, workload::Preset};
//!
//! let mut settings = Settings::default();
//! settings.nodes = Some(50);
//! settings.horizon = "1h".parse().ok();
//! settings.conflict = Conflict::Node;
//! let report = Lab::default().run(&Input::preset(Preset::Paper), &settings)?;
//! assert!(report.mean.workloads["batch"].tasks_placed > 0.0);
//! # Ok::<(), omega_sim::Error>(())
//! ```

mod backfill;
mod cli;
mod engine;
mod error;
mod input;
mod lab;
mod limits;
mod pack;
mod placement;
mod report;
mod settings;
mod sweep;
mod threads;
mod warnings;
pub mod workload;

pub use cli::main;
pub use error::Error;
pub use input::Input;
pub use lab::Lab;
pub use pack::{PackPlacement, PackReport, PackRun, PackSettings};
pub use report::{CellMetrics, Metrics, Outcome, Report, Run, WorkloadMetrics};
pub use settings::{
    Architecture, Backfill, Capacity, Commit, Conflict, DecisionTime, OwnJobs, Placement, Queueing,
    Settings, Span, Widen,
};
// For Omega's own crates and tests. These may change in any release.
#[doc(hidden)]
pub use {
    cli::{Command, Output},
    engine::meter::{Meter, packing},
    sweep::{SweepArgs, Swept},
};
