//! The bounds on a task, with their reasons.

use std::time::Duration;

/// Leaves most of a 128 MiB task to the user's program.
pub(crate) const SORT_BUDGET_BYTES: u32 = 32 << 20;

/// How much is read or written at a time. A merge holds this much of each input, so the sort
/// budget caps its fan-in at 64.
pub(crate) const CHUNK_BYTES: usize = 512 << 10;

/// How much input is read at a time. In S3 each read is a request, and waits for its answer.
pub(crate) const INPUT_CHUNK_BYTES: usize = 4 << 20;

/// How much the plan reads at a time as it looks for the end of a line.
pub(crate) const LINE_SEARCH_BYTES: usize = 64 << 10;

/// The largest object that S3 copies in one request.
pub(crate) const MAX_COPY_BYTES: u64 = 5_000_000_000;

/// Long enough for such a copy.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

/// The smallest piece of an upload that object stores accept.
pub(crate) const UPLOAD_PIECE_BYTES: usize = 5 << 20;

/// The sort holds whole lines and addresses them with 32 bits.
pub(crate) const MAX_LINE_BYTES: usize = 1 << 30;

/// Each split is a task, and each reducer looks at every split's manifest.
pub(crate) const MAX_SPLITS: u32 = 1_000_000;

/// Parts are numbered with five digits, so that their names sort in order.
pub(crate) const MAX_REDUCERS: u32 = 100_000;

/// As many symbolic links in a row as Linux follows.
pub(crate) const MAX_LINKS: usize = 40;

/// Removing a folder can lose a race with another attempt, but seldom twice.
pub(crate) const REMOVAL_TRIES: usize = 5;

/// How much of the output the publish task shows: enough to recognise, and no flood in a log.
pub(crate) const PREVIEW_LINES: usize = 5;

/// Where a line of that preview is cut short.
pub(crate) const PREVIEW_LINE_BYTES: usize = 200;
