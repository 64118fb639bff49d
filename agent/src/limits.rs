//! The agent's bounds and delays, each with its reason.

use std::time::Duration;

/// Logs of ended attempts that are kept: enough for a large array, few enough to list at start.
pub(crate) const OLD_LOGS: usize = 10_000;
/// Their total size. The newest is kept even if it is larger.
pub(crate) const OLD_LOG_BYTES: u64 = 1 << 30;
/// Pruned logs that are remembered, to tell them from logs to which nothing was written.
pub(crate) const PRUNED_LOGS: usize = 100_000;
/// The most in one `LogData`, as the API states.
pub(crate) const LOG_PIECE_BYTES: u64 = 256 << 10;
/// Pieces of logs that are in memory at once, which is also how many can delay a heartbeat.
pub(crate) const LOG_PIECES_QUEUED: usize = 8;

/// The most of a result file that is reported, as the API states.
pub(crate) const RESULT_BYTES: usize = 4 << 10;
/// The longest message of an ending. Messages quote the job's command, which can be huge.
pub(crate) const MESSAGE_BYTES: usize = 1 << 10;
/// The most that Linux takes for one variable, with its name, `=` and the final zero.
pub(crate) const VARIABLE_BYTES: usize = 128 << 10;
/// Reports in one call. With the limits on results and messages, this stays under gRPC's 4 MiB.
pub(crate) const REPORTS_PER_CALL: usize = 512;

/// The journal is rewritten once it is past this size and has doubled since the last rewrite.
pub(crate) const JOURNAL_BYTES: u64 = 1 << 20;
/// Entries that nothing waits for, and so are held for the next sync.
pub(crate) const DEFERRED_ENTRIES: usize = 4096;

/// Messages from the store that wait for the agent.
pub(crate) const NEWS_QUEUED: usize = 64;
/// Inputs from one source that share a sync, so that a flood cannot hold back their effects.
pub(crate) const INPUTS_PER_TURN: usize = 1024;

/// The first wait after a failed call to the store.
pub(crate) const FIRST_RETRY: Duration = Duration::from_millis(25);
/// The longest, before jitter. It must be well under a lease.
pub(crate) const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// How long a leaving agent tries to tell the store. Without it the lease runs out anyway.
pub(crate) const FAREWELL: Duration = Duration::from_secs(2);

/// The pause in starts after a fault of the node: a passing one should cost little.
pub(crate) const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// The longest, which is also how long a mended node can keep a task waiting.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a pause counts towards the length of the next.
pub(crate) const FAULT_MEMORY: Duration = Duration::from_secs(60);

/// The time between SIGTERM and SIGKILL for a task that names none, as the API states.
pub(crate) const DEFAULT_STOP_GRACE_MS: u64 = 10_000;
/// The longest grace or time until ready that is honoured, so that adding it to a clock is safe.
pub(crate) const LONGEST_DELAY: Duration = Duration::from_secs(365 * 24 * 3600);
/// When a signalled tree is looked at again, for processes that slipped out of their group.
pub(crate) const SECOND_LOOK: Duration = Duration::from_millis(100);
/// How often a killed process that is not a child is looked for, as nothing tells of its death.
pub(crate) const RESCAN: Duration = Duration::from_millis(10);
/// How often a task with a memory limit is checked for a killed process. Each check reads a file.
pub(crate) const MEMORY_LOOK: Duration = Duration::from_millis(250);
/// How long a supervisor spends killing what the last one left, or emptying a cgroup.
pub(crate) const LEFTOVER_PATIENCE: Duration = Duration::from_secs(5);

/// How long a supervisor may take to answer. It may have leftovers to kill and folders to remove.
pub(crate) const SUPERVISOR_PATIENCE: Duration = Duration::from_secs(120);
/// How long a supervisor waits for an agent to connect, or to take its last events.
pub(crate) const AGENT_PATIENCE: Duration = Duration::from_secs(5);
/// The longest message on the supervisor's socket: an inventory of some 50,000 full results.
pub(crate) const LINK_MESSAGE_BYTES: usize = 256 << 20;
