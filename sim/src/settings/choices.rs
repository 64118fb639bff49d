//! The knobs that take one of a few names.

use std::fmt;

use clap::ValueEnum;
use omega_proto::v1::{CommitMode, ConflictMode};
use serde::{Deserialize, Serialize};

/// Gives each choice one spelling, for flags, experiment files and reports.
macro_rules! choices {
    ($($(#[$doc:meta])+ $name:ident $variants:tt)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum $name $variants

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_possible_value().map_or(Ok(()), |it| f.write_str(it.get_name()))
            }
        }
    )+};
}

choices! {
    /// How schedulers share the cell.
    Architecture {
        /// Each decides on a snapshot, at the same time as the others, and commits optimistically
        Shared,
        /// One scheduler and one queue; every job takes as long as a service
        MonoSingle,
        /// One scheduler and one queue, with a fast path for batch jobs
        MonoMulti,
        /// As in Mesos: a scheduler decides on the resources that are locked for it
        Offers,
    }

    /// What counts as losing a race.
    Conflict {
        /// The task no longer fits
        Fit,
        /// Or a task was placed on the node since the snapshot
        Node,
        /// Or the node changed in any way since the snapshot
        Strict,
    }

    /// What a refused claim does to the others of its transaction.
    Commit {
        /// They are accepted if they can be
        Incremental,
        /// They are refused too
        Atomic,
    }

    /// Who decides which job gets the next look.
    Queueing {
        /// First in, first out, one job a decision, and another try after a second
        Paper,
        /// The scheduler sees all its jobs, and waits for room as in a live cell
        Live,
    }

    /// How service and batch tasks choose their nodes.
    Placement {
        /// The schedulers of a live cell
        BuiltIn,
        /// This program's own scheduler
        Own,
        /// Uniformly among the nodes that fit
        Random,
        /// The lowest-numbered node that fits
        FirstFit,
        /// The node that the task fills best
        BestFit,
        /// The emptiest of a sample, away from the job's other tasks
        Spread,
    }

    /// The jobs that a program's own scheduler takes.
    OwnJobs {
        /// Service and batch jobs
        Both,
        /// Service jobs
        Service,
        /// Batch jobs
        Batch,
        /// MapReduce jobs
        #[value(name = "mapreduce")]
        #[serde(rename = "mapreduce")]
        MapReduce,
    }

    /// A classic policy for one queue in order of submission.
    Backfill {
        /// Later jobs may start if they do not delay the first
        Easy,
        /// No job passes another
        None,
    }

    /// Where a decision's length comes from.
    DecisionTime {
        /// From t-job and t-task
        Modelled,
        /// From the clock, so runs are not repeatable
        Measured,
    }

    /// How far the MapReduce scheduler may go beyond a job's workers.
    Widen {
        /// While it helps
        MaxParallelism,
        /// Not once the cell is 60% used
        GlobalCap,
        /// To four times the request
        RelativeSize,
        /// Not at all
        None,
    }
}

impl From<Conflict> for ConflictMode {
    fn from(conflict: Conflict) -> Self {
        match conflict {
            Conflict::Fit => Self::Fit,
            Conflict::Node => Self::Node,
            Conflict::Strict => Self::Strict,
        }
    }
}

impl From<Commit> for CommitMode {
    fn from(commit: Commit) -> Self {
        match commit {
            Commit::Incremental => Self::Incremental,
            Commit::Atomic => Self::Atomic,
        }
    }
}
