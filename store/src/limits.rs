//! The bounds on what a member takes in, and on how long it waits.

use std::time::Duration;

/// One request of `Jobs`, `Scheduling` or `Agents`: 20,000 ordinary jobs in one `Apply`. The other
/// services keep gRPC's default of 4 MiB.
pub(crate) const MAX_REQUEST_BYTES: usize = 16 << 20;

/// What the writes of users may weigh while they wait for the log. Schedulers and agents have as
/// much again, so that a flood of submissions does not hold up work that is running.
pub(crate) const MAX_QUEUED_BYTES: usize = 32 << 20;

/// What a write weighs beyond its size. It makes the above a limit of 4096 small writes.
pub(crate) const WRITE_OVERHEAD_BYTES: usize = 8 << 10;

/// Calls that one connection may have open.
pub(crate) const MAX_CALLS_PER_CONNECTION: u32 = 16_384;

/// Raft messages that wait for one peer or for the Raft thread. Raft repeats what is dropped.
pub(crate) const MAX_QUEUED_MESSAGES: usize = 16_384;

/// Lists, explanations and dry runs that are worked on at once. Hundreds would take the processor
/// from Raft, and the runtime's spare threads from the controllers.
pub(crate) const MAX_READS_AT_WORK: usize = 16;

/// Items in one page of a list.
pub(crate) const MAX_PAGE_ITEMS: usize = 1000;

/// A page or a message of a stream ends once it is this large. With its last item it stays within
/// the 4 MiB that gRPC clients accept by default.
pub(crate) const PAGE_BYTES: usize = 1 << 20;

/// Tasks or jobs that one page looks at while it filters.
pub(crate) const MAX_PAGE_SCAN: usize = 100_000;

/// The reasons for waiting that one scheduler instance may give.
pub(crate) const MAX_REASON_BYTES: usize = 4 << 20;

/// The tasks at which a page of usage ends, with its last node.
pub(crate) const MAX_USAGE_TASKS: usize = 5000;

/// The addresses of one route. With the longest of names, that fits in one message.
pub(crate) const MAX_ROUTE_ADDRESSES: usize = 100_000;

/// What is read of a file that is said to hold a key.
pub(crate) const MAX_KEY_FILE_BYTES: u64 = 1 << 10;

/// How long a call waits for a leader to appear before it is sent to try another member.
pub(crate) const LEADER_WAIT: Duration = Duration::from_secs(2);

/// How long a new leader waits to hear from every member before it judges which are down: a few
/// heartbeats.
pub(crate) const IN_TOUCH_WAIT: Duration = Duration::from_millis(500);

/// How long a call waits for the log before its outcome is reported as unknown.
pub(crate) const LOG_WAIT: Duration = Duration::from_secs(10);

/// How long a call waits for an agent to attach, as each must again after a change of leader.
pub(crate) const ATTACH_WAIT: Duration = Duration::from_secs(3);

/// How long a new connection or stream may take to say who it is.
pub(crate) const GREETING_WAIT: Duration = Duration::from_secs(10);

/// The record of conflicts: some 150,000 refused claims, or half a day of a quiet cell.
pub(crate) const CONFLICT_LOG_BYTES: usize = 16 << 20;

/// That record is read and dropped in slices. One ends after this long,
pub(crate) const CONFLICT_SLICE_MS: u64 = 1000;

/// or at this size, which bounds what `apply` copies if a reader holds the slice that it writes to.
pub(crate) const CONFLICT_SLICE_BYTES: usize = 128 << 10;

/// Nodes and causes in a summary of conflicts.
pub(crate) const MAX_RANKED: usize = 100;

/// Tallies in the periods of such a summary, which keeps it within a message.
pub(crate) const MAX_PERIOD_TALLIES: usize = 20_000;
