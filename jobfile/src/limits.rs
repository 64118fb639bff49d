//! The bounds on what one file may cost to read.

/// Room for 10,000 jobs of over a kilobyte each.
pub(crate) const MAX_FILE_MIB: usize = 16;

/// The cell takes no more for a config's values together, and a file may be `/dev/zero`.
pub(crate) const MAX_VALUE_MIB: usize = 1;

/// What aliases may add to a file. A few lines of them can otherwise stand for gigabytes.
pub(crate) const MAX_ALIAS_MIB: usize = 64;

/// What a value counts towards [`MAX_ALIAS_MIB`] beside its text, so that empty ones are not free.
pub(crate) const VALUE_OVERHEAD_BYTES: usize = 16;

/// Lists and maps are read by recursion, so their depth bounds the stack.
pub(crate) const MAX_DEPTH: usize = 64;
