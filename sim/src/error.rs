//! Why a simulation could not be run.

use std::{io, path::PathBuf};

/// Why a simulation could not be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, or a file's content, is wrong. The message says what to do.
    #[error("{0}")]
    Invalid(String),
    /// A file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A result cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The run went wrong, although its input was right.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the fault is in the arguments or the files that they name. The exit code is then 2.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Read { .. })
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::Invalid(message.to_string())
    }
}
