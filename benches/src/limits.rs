//! The bounds on what a benchmark may be asked for, and on how long it waits.

use std::time::Duration;

/// Any duration on the command line. Sums of them then cannot overflow a clock.
pub(crate) const LONGEST_DURATION: Duration = Duration::from_secs(24 * 3600);

/// How long a benchmark waits for something that should take a moment. Loading a million tasks on
/// a busy machine comes nearest.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

/// With no placement for this long, the rest are taken not to fit.
pub(crate) const STALL: Duration = Duration::from_secs(60);

/// Between SIGTERM and SIGKILL. An agent needs some of it to remove its cgroups.
pub(crate) const STOP_GRACE: Duration = Duration::from_secs(5);

/// How much of the output of a process that has failed is shown.
pub(crate) const LAST_OUTPUT_BYTES: u64 = 2000;

/// Nodes that register at once: enough to share the log's syncs, and few enough that their TLS
/// handshakes do not time out.
pub(crate) const REGISTRATIONS_AT_ONCE: usize = 128;

/// Simulated nodes that share a connection, where connections are not what is measured. A member
/// allows 16,384 calls on one, and each node has up to two.
pub(crate) const NODES_PER_CONNECTION: u32 = 1000;

/// Jobs in one `Apply`.
pub(crate) const JOBS_PER_APPLY: usize = 1000;

/// Tasks in one benchmark. Four copies of such a cell are some tens of gigabytes.
pub(crate) const MAX_TASKS: u64 = 20_000_000;

/// Kills of the leader. Each takes some seconds, so this many take most of a day.
pub(crate) const MAX_KILLS: usize = 10_000;

/// Tasks that are timed alone. They run one after another, so this many take about an hour.
pub(crate) const MAX_SAMPLES: usize = 100_000;

/// The factor on the rate of arrivals. At this, 50,000 jobs come each second.
pub(crate) const MAX_LOAD: f64 = 1000.0;
