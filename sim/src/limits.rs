//! The bounds on what the simulator reads and runs.

/// One input file, unpacked. It is held in memory while it is read: some 25 million jobs.
pub(crate) const MAX_INPUT_MIB: u64 = 1024;

/// How much of a file is looked at to recognise it. The comments of an SWF log can fill pages.
pub(crate) const HEAD_BYTES: u64 = 256 << 10;

/// The titles or broken lines that may come before a file's header or first record.
pub(crate) const HEAD_LINES: usize = 50;

/// How far below a folder inputs are looked for. Google's trace has one level of folders.
pub(crate) const MAX_FOLDER_DEPTH: usize = 3;

/// Any time in an input: a century. Its microseconds are exact in a float, and sums cannot overflow.
pub(crate) const MAX_INPUT_SECONDS: u64 = 100 * 365 * 86_400;

/// The pool of an SWF log. The largest machines have about ten million cores.
pub(crate) const MAX_PROCESSORS: u64 = 1_000_000_000;

/// Events of Google's trace, which are sorted in memory at 72 bytes each: about a week of it.
pub(crate) const MAX_TRACE_EVENTS: usize = 40_000_000;

/// Jobs that the generator makes, at about 100 bytes each.
pub(crate) const MAX_GENERATED_JOBS: u64 = 20_000_000;

/// Pods in one run of `pack`. Each is a job, and a cell holds two million.
pub(crate) const MAX_PACKED_PODS: usize = 1_000_000;

/// Rounds that a scheduler gets for one such pod. One is enough, unless it keeps changing its mind.
pub(crate) const POD_ROUNDS: usize = 16;

/// Any length of virtual time: a century, so that sums of a few cannot overflow.
pub(crate) const LONGEST_RUN_US: u64 = MAX_INPUT_SECONDS * 1_000_000;

/// How long a run with no horizon goes on after the last arrival, as when schedules keep it busy.
pub(crate) const LONGEST_TAIL_US: u64 = 365 * 86_400 * 1_000_000;

/// How long such a run waits for a timer to help a job, once no task is due to end.
pub(crate) const PATIENCE_US: u64 = 3600 * 1_000_000;

/// Passes over one instant in which no task starts or ends. More means a scheduler in a loop.
pub(crate) const IDLE_PASSES: u32 = 100_000;

/// The factors by which arrivals can be slowed or sped up.
pub(crate) const LOADS: std::ops::RangeInclusive<f64> = 0.001..=1000.0;

/// Seeds of one configuration. A report keeps the outcome of every job of each.
pub(crate) const MAX_SEEDS: u32 = 1000;

/// Shapes in a row that fit nowhere, after which a cell counts as full.
pub(crate) const FILLER_MISSES: u32 = 100;

/// Jobs that a what-if run lists as text.
pub(crate) const SHOWN_OUTCOMES: usize = 40;

/// Unknown columns that a note names. A spreadsheet may have hundreds.
pub(crate) const SHOWN_COLUMNS: usize = 10;

/// Runs in one sweep. Each leaves some fifty rows of results, which are put together in memory.
pub(crate) const MAX_SWEEP_RUNS: usize = 100_000;
