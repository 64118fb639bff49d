//! The generator's presets. They are synthetic: shaped after published descriptions of clusters,
//! and fitted to no trace.

use std::fmt;

use clap::ValueEnum;

use super::{Amounts, Class, GIB, MIB, MILLI};

/// A kind of cluster to make up jobs for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Preset {
    /// Many short batch jobs, and a few services that hold most of the resources
    Paper,
    /// Inference on shares of a GPU, and training on whole ones, some of it in gangs
    Gpu,
    /// Gangs of whole nodes, with time limits that their users overestimate
    Hpc,
    /// The paper's mix, with some of its batch work as MapReduce jobs
    #[value(name = "mapreduce")]
    MapReduce,
}

impl Preset {
    /// The node that it is meant for.
    pub fn node(self) -> Amounts {
        match self {
            Self::Paper | Self::MapReduce => Amounts::new(4_000, 16 * GIB, 0),
            Self::Gpu => Amounts::new(96_000, 384 * GIB, 8 * MILLI),
            Self::Hpc => Amounts::new(32_000, 128 * GIB, 0),
        }
    }

    pub(super) fn streams(self) -> &'static [Stream] {
        match self {
            Self::Paper => &[BATCH, SERVICES],
            Self::Gpu => &[INFERENCE, TRAINING, DISTRIBUTED_TRAINING],
            Self::Hpc => &[PARALLEL, SERIAL],
            Self::MapReduce => {
                &[Stream { daily_jobs_per_node: 10.0, ..BATCH }, SERVICES, MAP_REDUCE]
            }
        }
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Jobs of one kind, which arrive as a Poisson process.
pub(super) struct Stream {
    pub(super) class: Class,
    pub(super) daily_jobs_per_node: f64,
    pub(super) tasks: LogNormal,
    pub(super) seconds: LogNormal,
    /// What a task needs, by weight.
    pub(super) shapes: &'static [(u32, Amounts)],
    pub(super) gang: bool,
    pub(super) has_limit: bool,
}

/// A log-normal distribution, whose draws are held between 1 and `max`.
#[derive(Clone, Copy)]
pub(super) struct LogNormal {
    pub(super) median: f64,
    pub(super) sigma: f64,
    pub(super) max: f64,
}

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const ONE: LogNormal = LogNormal { median: 1.0, sigma: 0.0, max: 1.0 };

const BATCH: Stream = Stream {
    class: Class::Batch,
    daily_jobs_per_node: 20.0,
    tasks: LogNormal { median: 6.0, sigma: 1.5, max: 2000.0 },
    seconds: LogNormal { median: 100.0, sigma: 1.3, max: 6.0 * HOUR },
    shapes: &[
        (3, Amounts::new(250, 256 * MIB, 0)),
        (3, Amounts::new(500, GIB, 0)),
        (3, Amounts::new(1_000, 2 * GIB, 0)),
        (1, Amounts::new(1_000, 4 * GIB, 0)),
    ],
    gang: false,
    has_limit: false,
};

const SERVICES: Stream = Stream {
    class: Class::Service,
    daily_jobs_per_node: 0.6,
    tasks: LogNormal { median: 5.0, sigma: 1.2, max: 200.0 },
    seconds: LogNormal { median: 3.0 * HOUR, sigma: 1.3, max: 30.0 * DAY },
    shapes: &[
        (3, Amounts::new(500, 2 * GIB, 0)),
        (4, Amounts::new(1_000, 4 * GIB, 0)),
        (3, Amounts::new(2_000, 6 * GIB, 0)),
    ],
    ..BATCH
};

const MAP_REDUCE: Stream = Stream {
    class: Class::MapReduce,
    daily_jobs_per_node: 2.0,
    tasks: LogNormal { median: 60.0, sigma: 1.3, max: 5000.0 },
    seconds: LogNormal { median: 60.0, sigma: 0.9, max: HOUR },
    shapes: &[(1, Amounts::new(500, GIB, 0)), (1, Amounts::new(1_000, 2 * GIB, 0))],
    ..BATCH
};

const INFERENCE: Stream = Stream {
    class: Class::Service,
    daily_jobs_per_node: 4.0,
    tasks: LogNormal { median: 1.5, sigma: 0.8, max: 32.0 },
    seconds: LogNormal { median: 2.0 * HOUR, sigma: 1.4, max: 30.0 * DAY },
    shapes: &[
        (3, Amounts::new(2_000, 8 * GIB, 250)),
        (4, Amounts::new(4_000, 16 * GIB, 500)),
        (2, Amounts::new(8_000, 32 * GIB, 800)),
        (1, Amounts::new(12_000, 48 * GIB, 0)),
    ],
    ..BATCH
};

const TRAINING: Stream = Stream {
    daily_jobs_per_node: 30.0,
    tasks: ONE,
    seconds: LogNormal { median: 0.4 * HOUR, sigma: 1.6, max: 7.0 * DAY },
    shapes: &[
        (12, Amounts::new(8_000, 32 * GIB, 1_000)),
        (3, Amounts::new(16_000, 48 * GIB, 1_000)),
        (3, Amounts::new(16_000, 96 * GIB, 2_000)),
        (2, Amounts::new(48_000, 192 * GIB, 4_000)),
    ],
    ..BATCH
};

const DISTRIBUTED_TRAINING: Stream = Stream {
    daily_jobs_per_node: 0.3,
    tasks: LogNormal { median: 3.0, sigma: 0.8, max: 64.0 },
    seconds: LogNormal { median: 2.0 * HOUR, sigma: 1.2, max: 7.0 * DAY },
    shapes: &[(1, Amounts::new(88_000, 320 * GIB, 8_000))],
    gang: true,
    ..BATCH
};

const PARALLEL: Stream = Stream {
    daily_jobs_per_node: 1.2,
    tasks: LogNormal { median: 4.0, sigma: 1.2, max: 1024.0 },
    seconds: LogNormal { median: 0.6 * HOUR, sigma: 1.5, max: 2.0 * DAY },
    shapes: &[(1, Amounts::new(32_000, 96 * GIB, 0))],
    gang: true,
    has_limit: true,
    ..BATCH
};

const SERIAL: Stream = Stream {
    daily_jobs_per_node: 6.0,
    tasks: ONE,
    seconds: LogNormal { median: 0.2 * HOUR, sigma: 1.8, max: 2.0 * DAY },
    shapes: &[(2, Amounts::new(1_000, 4 * GIB, 0)), (1, Amounts::new(8_000, 32 * GIB, 0))],
    has_limit: true,
    ..BATCH
};
