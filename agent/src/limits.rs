//! The agent's bounds and delays, each with its reason.

use std::time::Duration;

/// Logs of ended attempts that are kept: enough for a large array, few enough to list at start.
pub(crate) const OLD_LOGS: usize = 10_000;
/// Their total size.
pub(crate) const OLD_LOG_BYTES: u64 = 1 << 30;
/// Pruned logs that are remembered, to tell them from logs to which nothing was written.
pub(crate) const PRUNED_LOGS: usize = 100_000;
/// The size at which a log goes on in a new file: small enough to remove without a stall.
pub(crate) const LOG_SEGMENT_BYTES: u64 = 8 << 20;
/// The files that are kept of one log. A node with 1,000 tasks then needs at most 32 GiB.
pub(crate) const LOG_SEGMENTS: u64 = 4;
/// How fast an attempt's output is taken, after a first second's worth. A faster task waits, and
/// leaves the supervisor and the disk to the others.
pub(crate) const LOG_BYTES_PER_SECOND: u32 = 64 << 20;
/// What a smaller read counts as, so that a stream of tiny writes is taken in batches.
pub(crate) const LEAST_LOG_READ_BYTES: usize = 16 << 10;
/// The most of an unfinished line that is held back, to keep other processes' lines out of it.
pub(crate) const LOG_LINE_BYTES: usize = 16 << 10;
/// The most in one `LogData`, as the API states.
pub(crate) const LOG_PIECE_BYTES: u64 = 256 << 10;
/// Pieces of logs that are in memory at once, which is also how many can delay a heartbeat.
pub(crate) const LOG_PIECES_QUEUED: usize = 8;

/// The most of a result file that is reported, as the API states.
pub(crate) const RESULT_BYTES: usize = 4 << 10;
/// The longest message of an ending or a condition. Messages quote the job's command, which can be huge.
pub(crate) const MESSAGE_BYTES: usize = 1 << 10;
/// The most that Linux takes for one variable, with its name, `=` and the final zero.
pub(crate) const VARIABLE_BYTES: usize = 128 << 10;
/// The pause after a call of reports, for each live attempt, and the longest. Every call is a
/// revision for the whole cell to follow, and a node with much to do loses nothing by waiting.
pub(crate) const REPORT_PAUSE: (Duration, Duration) =
    (Duration::from_micros(100), Duration::from_millis(20));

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
/// The wait before SIGTERM for a service's task that has ports and names none, as the API states.
pub(crate) const DEFAULT_STOP_DELAY_MS: u64 = 1000;
/// How often the deadline of stop-first attempts is looked at, as timers stand still in a suspend.
pub(crate) const FENCE_LOOK: Duration = Duration::from_millis(100);
/// When a signalled tree is looked at again, for processes that slipped out of their group.
pub(crate) const SECOND_LOOK: Duration = Duration::from_millis(100);
/// How often a killed process that is not a child is looked for, as nothing tells of its death.
pub(crate) const RESCAN: Duration = Duration::from_millis(10);
/// How often a task with a memory limit is checked for a killed process. Each check reads a file.
pub(crate) const MEMORY_LOOK: Duration = Duration::from_millis(250);
/// The cap on processes and threads for a task that names none, as the API states.
pub(crate) const DEFAULT_PROCESSES: u64 = 4096;
/// How often a task is checked for a refused fork. That is every task, and only for a line in its log.
pub(crate) const PROCESSES_LOOK: Duration = Duration::from_secs(5);
/// Empty cgroups that are kept for the next tasks: as many as end at once on a large node.
pub(crate) const SPARE_CGROUPS: usize = 256;
/// How long a node with no task keeps them.
pub(crate) const SPARE_CGROUP_LIFE: Duration = Duration::from_secs(1);
/// How long a supervisor spends killing what the last one left, or emptying a cgroup.
pub(crate) const LEFTOVER_PATIENCE: Duration = Duration::from_secs(5);

/// How long a supervisor may take to answer. It may have leftovers to kill and folders to remove.
pub(crate) const SUPERVISOR_PATIENCE: Duration = Duration::from_secs(120);
/// How long a supervisor waits for an agent to connect, or to take its last events.
pub(crate) const AGENT_PATIENCE: Duration = Duration::from_secs(5);
/// The longest message on the supervisor's socket: an inventory of some 50,000 full results.
pub(crate) const LINK_MESSAGE_BYTES: usize = 256 << 20;

/// Connections that the proxies of one process carry, if it has the descriptors for them.
pub(crate) const PROXY_CONNECTIONS: u64 = 16_384;
/// Callers that may wait for one port's proxy to accept them.
pub(crate) const PROXY_BACKLOG: u32 = 1024;
/// The most that one direction of a connection has in memory.
pub(crate) const PROXY_BUFFER_BYTES: usize = 32 << 10;
/// How long one task may take to accept a connection before the next is tried.
pub(crate) const PROXY_CONNECT: Duration = Duration::from_secs(1);
/// How long a task that did not accept is passed over.
pub(crate) const PROXY_DOUBT: Duration = Duration::from_secs(3);
/// How long a caller waits for any task. It covers a quick restart of a service's only one.
pub(crate) const PROXY_PATIENCE: Duration = Duration::from_secs(5);
/// The pause after no task has accepted, or no descriptor was to be had.
pub(crate) const PROXY_PAUSE: Duration = Duration::from_millis(50);
/// How often a port that another holds is tried, which is how long a takeover can take.
pub(crate) const PROXY_REBIND: Duration = Duration::from_millis(250);
/// The silence after which the kernel probes a connection, so that a vanished peer frees its place.
pub(crate) const PROXY_KEEPALIVE: Duration = Duration::from_secs(60);

/// The time over which the use of CPU is measured, as the API states.
pub(crate) const USAGE_INTERVAL: Duration = Duration::from_millis(500);
/// Reads of usage that wait for the next measurement. More go unanswered.
pub(crate) const USAGE_READS_QUEUED: usize = 64;

/// One more than a node may have, so that the cell still refuses too many.
pub(crate) const GPUS: u64 = omega_cell::limits::MAX_GPUS + 1;
/// How long `nvidia-smi` may take. Waking eight idle devices takes several seconds.
pub(crate) const GPU_TOOL_PATIENCE: Duration = Duration::from_secs(15);
/// The most of its output that is read: ample for every device of a node.
pub(crate) const GPU_LISTING_BYTES: u64 = 64 << 10;
/// The time between tries of a check that names none, as the API states.
pub(crate) const DEFAULT_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// How long a try may take unless its check says, as the API states.
pub(crate) const DEFAULT_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// The failed tries in a row at which a check fails unless it says, as the API states.
pub(crate) const DEFAULT_CHECK_FAILURES: u32 = 3;
/// The same for a start-up check.
pub(crate) const DEFAULT_STARTUP_FAILURES: u32 = 30;
/// The shortest time between tries, so that no check keeps the supervisor busy. A check that has
/// yet to pass is tried again after this long, and then half as long again each time.
pub(crate) const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// How long a wait for a process to start up goes unmentioned, so a quick start costs the cell nothing.
pub(crate) const QUIET_START: Duration = Duration::from_secs(1);
/// The most of a failed check's output that goes to the task's log.
pub(crate) const CHECK_OUTPUT_BYTES: usize = 1 << 10;
/// How long the name of the node's address may take to resolve, before checks do without it.
pub(crate) const RESOLVER_PATIENCE: Duration = Duration::from_secs(2);

/// The time between an attempt's conditions, each of which is a write to the cell.
pub(crate) const CONDITION_GAP: Duration = Duration::from_secs(2);
/// How many may come without that gap, so that a single failure and its cure show at once.
pub(crate) const CONDITION_BURST: u32 = 5;

/// The first wait before a sidecar is started again. It doubles each time.
pub(crate) const FIRST_SIDECAR_PAUSE: Duration = Duration::from_millis(250);
/// The longest. A sidecar that has run for twice as long starts afresh.
pub(crate) const LONGEST_SIDECAR_PAUSE: Duration = Duration::from_secs(30);

/// How often the container engine is asked whether it is there, and what it runs is looked after.
pub(crate) const ENGINE_LOOK: Duration = Duration::from_secs(1);
/// How long it may take to say so. A busy engine is slow, and must not pass for a stopped one.
pub(crate) const ENGINE_GREETING: Duration = Duration::from_secs(20);
/// The same before the node registers. It must be well under a lease.
pub(crate) const FIRST_ENGINE_GREETING: Duration = Duration::from_secs(4);
/// How long it may take to begin any other answer.
pub(crate) const ENGINE_ANSWER: Duration = Duration::from_secs(120);
/// How long an attempt waits for an engine that is gone, to start or to be killed. By then the
/// agent has told the cell, which sends the next attempt elsewhere.
pub(crate) const ENGINE_PATIENCE: Duration = Duration::from_secs(5);
/// The waits between the tries of a pull. The cell's back-off for the task comes after them.
pub(crate) const PULL_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
/// How often a pull says how far it has come. Each time is a write to the cell.
pub(crate) const PULL_NEWS_GAP: Duration = Duration::from_secs(5);
/// How long a pull may go with no news. Unpacking a large layer reports its progress too.
pub(crate) const PULL_SILENCE: Duration = Duration::from_secs(300);
/// How long after a container's death the engine may tell of its cause.
pub(crate) const LATE_NEWS: Duration = Duration::from_millis(500);
/// How long the rest of a container's output may take, once it has exited.
pub(crate) const LATE_OUTPUT: Duration = Duration::from_secs(5);
/// The commands of checks that may hang in one container, before no more are started.
pub(crate) const HUNG_CHECKS: usize = 8;
/// Tries at a network, whose addresses another program can take between two calls.
pub(crate) const NETWORK_TRIES: u32 = 8;

/// How long callers may remember the address of a name. It changes only if the gateway is replaced.
pub(crate) const NAME_LIFE_S: u32 = 5;
/// How long the machine's name servers may take.
pub(crate) const UPSTREAM_PATIENCE: Duration = Duration::from_secs(5);
/// Questions that wait for them. More are dropped, and asked again.
pub(crate) const UPSTREAM_QUESTIONS: usize = 512;
/// The largest DNS message over UDP that clients commonly ask for.
pub(crate) const DNS_BYTES: usize = 4096;
/// The pause after the agent has not taken a connection from the gateway.
pub(crate) const HAND_OVER_PAUSE: Duration = Duration::from_millis(5);

/// How long an account that was looked up is taken to be unchanged.
pub(crate) const ACCOUNT_MEMORY: Duration = Duration::from_secs(1);

/// A time that a job names, within what can be added to a clock.
pub(crate) fn delay(ms: u64) -> Duration {
    Duration::from_millis(ms).min(LONGEST_DELAY)
}
