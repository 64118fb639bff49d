//! The knobs of a run. Each has one name: as a flag, in an experiment file and in a report.

mod choices;
mod defaults;
mod values;

pub use choices::*;
use clap::Parser;
use serde::{Deserialize, Serialize};
pub use values::{Capacity, Span};

/// The knobs of a run. One that is `None` takes a value that suits the input, which
/// [`Lab::in_force`](crate::Lab::in_force) tells.
#[derive(Clone, Debug, PartialEq, Parser, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// This many equal nodes, in place of the input's own [default: 1000, if it has none]
    #[arg(long, value_name = "N", help_heading = "Cell")]
    pub nodes: Option<u32>,
    /// What each has [default: as the input's first node, or cpu=4,memory=16Gi]
    #[arg(long, value_name = "NAME=QUANTITY,...", help_heading = "Cell")]
    pub node_resources: Option<Capacity>,
    /// This many more, beside the nodes of the input or the backup
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Cell")]
    pub add_nodes: u32,
    /// The share of the cell, from 0 to 1, that holds tasks which never leave
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, help_heading = "Cell")]
    pub fullness: f64,
    /// The mean time between the failures of one node [default: none fails]
    #[arg(long, value_name = "DURATION", help_heading = "Cell")]
    pub node_mtbf: Option<Span>,
    /// How long a node that has failed is away
    #[arg(long, value_name = "DURATION", default_value = "10m", help_heading = "Cell")]
    pub node_repair: Span,

    /// Multiplies the rate at which jobs arrive
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, help_heading = "Jobs")]
    pub load: f64,
    /// Cuts service and batch jobs into gangs of up to this many tasks
    #[arg(long, value_name = "N", help_heading = "Jobs")]
    pub gang_size: Option<u32>,
    /// Give each user of a trace a namespace, so that they share the cell fairly
    #[arg(long, help_heading = "Jobs")]
    pub fair_share: bool,
    /// How long a task of a backup or a job file runs, if it has no time limit
    #[arg(long, value_name = "DURATION", default_value = "10m", help_heading = "Jobs")]
    pub task_duration: Span,

    /// How schedulers share the cell
    #[arg(long, default_value = "shared", help_heading = "Schedulers")]
    pub architecture: Architecture,
    /// Which job gets the next look [default: paper for a job list, else live]
    #[arg(long, help_heading = "Schedulers")]
    pub queueing: Option<Queueing>,
    /// How tasks choose nodes [default: own if this program has a scheduler, else built-in]
    #[arg(long, help_heading = "Schedulers")]
    pub placement: Option<Placement>,
    /// The jobs that `--placement own` is for
    #[arg(long, value_name = "JOBS", default_value = "both", help_heading = "Schedulers")]
    pub own_jobs: OwnJobs,
    /// A classic policy in place of the batch scheduler
    #[arg(long, help_heading = "Schedulers")]
    pub backfill: Option<Backfill>,
    /// The MapReduce scheduler's policy, for the jobs that name none
    #[arg(
        long,
        value_name = "POLICY",
        default_value = "max-parallelism",
        help_heading = "Schedulers"
    )]
    pub widen: Widen,
    /// Instances of the batch scheduler
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Schedulers")]
    pub batch_schedulers: u32,
    /// Instances of the service scheduler
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Schedulers")]
    pub service_schedulers: u32,

    /// What counts as losing a race
    #[arg(long, default_value = "fit", help_heading = "Transactions")]
    pub conflict: Conflict,
    /// What a refused claim does to the others
    #[arg(long, default_value = "incremental", help_heading = "Transactions")]
    pub commit: Commit,
    /// Other nodes that a claim names, in case it loses its first
    #[arg(long, value_name = "N", help_heading = "Transactions")]
    #[arg(default_value_t = omega_schedulers::Settings::default().alternates)]
    pub alternates: usize,
    /// How far the schedulers' view is behind the cell
    #[arg(long, value_name = "DURATION", default_value = "0s", help_heading = "Transactions")]
    pub staleness: Span,

    /// Where a decision's length comes from
    #[arg(long, value_name = "KIND", default_value = "modelled", help_heading = "Decision time")]
    pub decision_time: DecisionTime,
    /// For each service job [default: 100ms; none for SWF, a backup or a job file]
    #[arg(long, value_name = "DURATION", help_heading = "Decision time")]
    pub service_t_job: Option<Span>,
    /// For each other job [default: likewise]
    #[arg(long, value_name = "DURATION", help_heading = "Decision time")]
    pub batch_t_job: Option<Span>,
    /// For each task [default: 5ms; none for SWF, a backup or a job file]
    #[arg(long, value_name = "DURATION", help_heading = "Decision time")]
    pub t_task: Option<Span>,

    /// When to stop [default: when the trace ends, or only services still run]
    #[arg(long, value_name = "DURATION", help_heading = "Run")]
    pub horizon: Option<Span>,
    /// How many runs to take the mean of
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Run")]
    pub seeds: u32,
    /// The first run's seed; the others count on from it
    #[arg(long, alias = "seed", value_name = "N", default_value_t = 1, help_heading = "Run")]
    pub first_seed: u64,
    /// Check the cell's invariants at the end of each run
    #[arg(long, help_heading = "Run")]
    pub check: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self::parse_from(["sim"])
    }
}

impl Settings {
    /// The seed of each run.
    pub fn each_seed(&self) -> impl Iterator<Item = u64> + use<> {
        let first = self.first_seed;
        (0..self.seeds).map(move |offset| first.wrapping_add(offset.into()))
    }
}
