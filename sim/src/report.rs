//! What a run measured, and the means over several seeds.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Settings;

/// Declares a set of numbers, which can be listed by name and averaged.
macro_rules! metrics {
    ($(#[$doc:meta])+ $name:ident { $($(#[$field_doc:meta])+ $field:ident,)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, Default, Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])+ pub $field: f64,)+
        }

        impl $name {
            /// Each number, with its name in JSON.
            pub fn values(&self) -> Vec<(&'static str, f64)> {
                vec![$((stringify!($field), self.$field)),+]
            }

            fn mean(all: &[Self]) -> Self {
                Self { $($field: mean(all.iter().map(|it| it.$field))),+ }
            }
        }

        /// Two that both lack a number agree on it.
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                $((self.$field == other.$field || self.$field.is_nan() && other.$field.is_nan()))&&+
            }
        }
    };
}

/// Over the seeds that have the number.
fn mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let known = values.filter(|value| !value.is_nan());
    known.clone().fold(0.0, |sum, value| sum + value) / known.count() as f64
}

metrics! {
    /// How the jobs of one scheduler fared. A mean over no jobs is NaN, and in JSON null.
    WorkloadMetrics {
        /// Time in finished decisions that made a transaction ÷ horizon, as a mean over instances.
        busyness,
        /// Failed transactions ÷ successful ones.
        conflict_fraction,
        /// From submission to the start of the first decision, over jobs that have had one finish.
        wait_first_s,
        /// From submission until no task waits, over the jobs that got there.
        wait_placed_s,
        /// From submission to the end, over the jobs that succeeded.
        mean_flow_s,
        /// Jobs that were submitted.
        jobs_submitted,
        /// Jobs that succeeded.
        jobs_succeeded,
        /// Jobs that still had tasks to place at the end.
        jobs_waiting,
        /// Jobs that their scheduler gave up.
        jobs_abandoned,
        /// Claims that were accepted.
        tasks_placed,
        /// Transactions, failed ones included.
        transactions,
        /// Transactions with a refused claim.
        failed_transactions,
        /// Claims that were made.
        claims,
        /// Claims that were not accepted.
        refusals,
        /// Claims that were accepted on an alternate node.
        rescues,
        /// Tasks that its claims evicted.
        evictions,
    }
}

metrics! {
    /// How the whole cell fared. Shares are from 0 to 1, and are means over time.
    CellMetrics {
        /// The virtual time that passed.
        horizon_s,
        /// Of the nodes that run anything, the share that is allocated, in the resource for which
        /// that is highest. At 1, the same tasks could not have been on fewer such nodes.
        packing,
        /// The share of all CPUs that is allocated.
        cpu_allocated,
        /// The share of all memory that is allocated.
        memory_allocated,
        /// The share of all GPUs that is allocated.
        gpu_allocated,
        /// How often a node was lost.
        node_failures,
        /// The jobs that succeeded, which the next four are about. With none, those are NaN.
        jobs,
        /// From submission to the start of the first task.
        mean_wait_s,
        /// From submission to the end.
        mean_flow_s,
        /// The longest such time.
        max_flow_s,
        /// The mean of `max(1, flow ÷ max(10 s, run time))`.
        mean_bounded_slowdown,
    }
}

/// All that is measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// By scheduler name. `service` and `batch` are always there.
    pub workloads: BTreeMap<String, WorkloadMetrics>,
    /// The whole cell's.
    #[serde(flatten)]
    pub cell: CellMetrics,
}

/// What became of one job. Times are microseconds from the start of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its name. The jobs of a workload are `job-1`, `job-2` and so on.
    pub name: String,
    /// Its scheduler's name.
    pub scheduler: String,
    /// When it was submitted, or 0 for a job of a backup.
    pub submit_us: u64,
    /// When its first task started.
    pub start_us: Option<u64>,
    /// When it first had no task waiting.
    pub placed_us: Option<u64>,
    /// When it succeeded.
    pub end_us: Option<u64>,
    /// Why tasks of it were still waiting at the end, as its scheduler last said.
    pub waits_because: Option<String>,
}

impl Outcome {
    pub(crate) fn new(name: String, scheduler: String, submit_us: u64) -> Self {
        let (start_us, placed_us, end_us, waits_because) = Default::default();
        Self { name, scheduler, submit_us, start_us, placed_us, end_us, waits_because }
    }
}

/// One seed's results.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// The seed.
    pub seed: u64,
    /// What was measured.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Each job, in order of submission.
    #[serde(skip)]
    pub outcomes: Vec<Outcome>,
}

/// The results of all seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The means over the seeds. A scheduler that had no job in any has only zeros.
    #[serde(flatten)]
    pub mean: Metrics,
    /// The settings that were in force.
    pub settings: Settings,
    /// Each seed's results.
    pub seeds: Vec<Run>,
}

impl Report {
    /// Takes the means of some runs.
    pub fn new(settings: Settings, seeds: Vec<Run>) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (name, metrics) in seeds.iter().flat_map(|run| &run.metrics.workloads) {
            by_name.entry(name.clone()).or_default().push(*metrics);
        }
        let workloads = by_name.into_iter().map(|(name, all)| {
            let mean = Some(WorkloadMetrics::mean(&all)).filter(|it| it.jobs_submitted > 0.0);
            (name, mean.unwrap_or_default())
        });
        let cells: Vec<_> = seeds.iter().map(|run| run.metrics.cell).collect();
        let mean = Metrics { workloads: workloads.collect(), cell: CellMetrics::mean(&cells) };
        Self { mean, settings, seeds }
    }
}
