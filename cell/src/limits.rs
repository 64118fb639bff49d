//! The bounds on what a cell holds and on what one command may do.
//!
//! They are part of the rules: members must agree on them, so a change needs a new rules version.
//! A later release may raise any of them.

/// The encoded size of a job's spec. Linux passes a process at most 2 MiB of arguments and
/// environment.
#[doc(hidden)]
pub const MAX_SPEC_BYTES: usize = 1 << 20;

/// The encoded size of a node's spec. Every scheduler mirrors every node.
pub(crate) const MAX_NODE_BYTES: usize = 64 << 10;

/// Documents in one `Apply`.
#[doc(hidden)]
pub const MAX_DOCUMENTS: usize = 20_000;

/// Tasks in one stage of a finite job. They cost nothing until they are placed.
pub const MAX_ARRAY_TASKS: u32 = 10_000_000;

/// Tasks of a service. They all run at once.
pub const MAX_SERVICE_TASKS: u32 = 1_000_000;

/// Claims in one commit, and so tasks in a gang. It bounds how long one entry holds up `apply`.
pub const MAX_CLAIMS: usize = 10_000;

/// Alternate nodes of one claim. Three already rescue almost every lost race.
pub const MAX_ALTERNATES: usize = 8;

/// Attempts on a node among which a conflict's winner is looked for: all, at the default task cap.
pub(crate) const MAX_RIVALS: usize = 1000;

/// Operations of one kind that the controllers decide at a time, and records that one purge removes.
#[doc(hidden)]
pub const MAX_BATCH: usize = 4096;

/// Writes after which a command of the controllers skips its remaining operations. One operation
/// can write thousands of records, and a revision must fit in one message of a watch.
pub(crate) const MAX_CONTROL_WRITES: usize = 16 * MAX_BATCH;

/// Entries in each list of a job's placement, and in its ports. The fit rule walks them.
pub const MAX_RULES: usize = 64;

/// Reduce tasks of one job. Each map task writes a piece for each.
pub const MAX_REDUCERS: u32 = 10_000;

/// Any one quantity of a resource: a pebibyte, in bytes.
pub const MAX_QUANTITY: u64 = 1 << 50;

/// A namespace's weight in the fair share. No useful ratio is wider than a million to one.
pub(crate) const MAX_QUOTA_WEIGHT: u32 = 1_000_000;

/// GPU devices of one node.
pub const MAX_GPUS: u64 = 256;

/// The task cap of a node, which bounds the work of losing it.
pub const MAX_TASKS_PER_NODE: u32 = 10_000;

/// Reports in one call: a full node's live attempts, and as many that are stopping.
#[doc(hidden)]
pub const MAX_REPORTS: usize = 2 * MAX_TASKS_PER_NODE as usize;

/// Jobs that the cell holds, ended ones included.
pub const MAX_JOBS: usize = 2_000_000;

/// Aliases in a cell. Every node that runs containers is told where each leads.
pub(crate) const MAX_ALIASES: usize = 10_000;

/// Nodes in a cell.
pub const MAX_NODES: usize = 1_000_000;

/// Scheduler names. When it is reached, names with no instance are forgotten.
pub const MAX_SCHEDULERS: usize = 1000;

/// Instances of one scheduler name.
pub const MAX_INSTANCES: usize = 256;

/// Members of a cell. More than five voters only slow it; the rest is room to replace them.
#[doc(hidden)]
pub const MAX_MEMBERS: usize = 9;

/// Tokens: enough for one on each node of the largest cell that we plan for.
pub(crate) const MAX_TOKENS: usize = 200_000;

/// What a task may write to `OMEGA_RESULT_FILE`, and the message of an ending.
pub(crate) const MAX_RESULT_BYTES: usize = 4096;

/// The length of a request id.
#[doc(hidden)]
pub const MAX_REQUEST_ID_BYTES: usize = 128;

/// How long a request id is remembered. Our clients give up far sooner.
#[doc(hidden)]
pub const RECEIPT_LIFE_MS: u64 = 10 * 60 * 1000;

/// The size of all remembered answers: some 400,000 submissions.
pub(crate) const MAX_RECEIPT_BYTES: usize = 64 << 20;

/// Events that are kept.
#[doc(hidden)]
pub const MAX_EVENTS: usize = 10_000;

/// Old versions of a job's spec that are kept although no attempt points at them. As many more are
/// kept that differ in their tasks, so that scaling does not wipe out the history.
#[doc(hidden)]
pub const KEPT_SPEC_VERSIONS: u32 = 10;

/// Names whose run has been cleaned up, and which are still recognised as unchanged.
pub(crate) const MAX_CLEANED_UP_NAMES: usize = 100_000;

/// How long a reservation may last beyond its start. A scheduler that still wants it asks again.
pub const MAX_RESERVATION_MS: u64 = 3600 * 1000;

/// An attempt that fails within this time of its start may have failed by its node's fault.
#[doc(hidden)]
pub const QUICK_FAILURE_MS: u64 = 2000;

/// This many such failures in a row cast doubt on a node. Fewer can be chance.
#[doc(hidden)]
pub const FAILURE_STREAK: u32 = 5;

/// Any time in a spec: a hundred years, which keeps sums of times far from overflow.
pub(crate) const MAX_DURATION_MS: u64 = 100 * 366 * 24 * 3600 * 1000;

/// A task's cap on processes and threads. Linux has no more ids.
pub(crate) const MAX_PROCESSES: u64 = 1 << 22;

/// The time between the tries of a check. More often would keep an agent busy.
pub(crate) const MIN_CHECK_INTERVAL_MS: u64 = 10;

/// A check's delay, interval and timeout: a day.
pub(crate) const MAX_CHECK_MS: u64 = 24 * 3600 * 1000;

/// The tries in a row that decide a check. Times an interval, it is far from overflow.
pub(crate) const MAX_CHECK_TRIES: u32 = 1_000_000;

/// The message of an attempt's condition. Every scheduler mirrors it.
pub(crate) const MAX_CONDITION_BYTES: usize = 1024;

/// Imports of a task and its processes together. Their paths are compared in pairs.
pub(crate) const MAX_IMPORTS: usize = 256;

/// An import's path, which with the task's folder and a key must stay within Linux's 4096.
pub(crate) const MAX_IMPORT_PATH_BYTES: usize = 1024;

/// The values of one config or secret.
#[doc(hidden)]
pub const MAX_CONFIG_BYTES: usize = 1 << 20;

/// Keys of one config or secret. Each can become a file.
pub(crate) const MAX_CONFIG_KEYS: usize = 1024;

/// The labels and annotations of a config or a secret. A list returns a thousand at a time.
pub(crate) const MAX_NOTES_BYTES: usize = 16 << 10;

/// What sealing may add to a secret's value: a nonce, a tag, and a little to spare.
pub(crate) const MAX_SEAL_BYTES: usize = 48;

/// What one task imports. It goes to its agent in one message.
pub(crate) const MAX_IMPORTED_BYTES: usize = 3 << 20;

/// All kept versions of a namespace's configs and secrets, so that one namespace cannot fill the cell.
pub(crate) const MAX_NAMESPACE_CONFIG_BYTES: usize = 128 << 20;

/// The same for the cell. Every member holds them in memory.
pub(crate) const MAX_CELL_CONFIG_BYTES: usize = 512 << 20;

/// How much longer than its grace the cell waits for a stop-first attempt that it gave up: for
/// SIGKILL to take effect, and for clocks that differ.
pub(crate) const STOP_FIRST_MARGIN_MS: u64 = 2000;
