//! Why a member cannot be set up, cannot start, or stops.

use std::{
    io,
    path::{Path, PathBuf},
};

use omega_cell::frames::BadFile;

use crate::core::Halt;

const REPLACE: &str = "If a majority of the members runs, replace this one: `omega member remove` it, then `omega \
                       member add` one with a new folder. If not, `omega restore` a backup";

/// Why a member cannot be set up, cannot start, or stops.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument is wrong.
    #[error("{0}")]
    Usage(String),
    /// A file cannot be read or written.
    #[error("cannot use {}: {cause}", .path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A member's file does not hold what was written to it.
    #[error("{} is damaged: {problem}. {REPLACE}", .path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A later release wrote the file.
    #[error("{} has format version {version}, which only a later release of omega can read", .path.display())]
    TooNew {
        /// The file.
        path: PathBuf,
        /// Its version.
        version: u32,
    },
    /// Another process has the folder.
    #[error("{} is in use by another process", .0.display())]
    InUse(PathBuf),
    /// The address cannot be bound.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A certificate cannot be made or used.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// The member's state can no longer be trusted.
    #[error("this member has stopped serving: {0}. {REPLACE}")]
    Unsound(String),
    /// The member cannot go on, but its folder is sound.
    #[error("this member has stopped: {0}")]
    Stopped(String),
    /// A call to the cell failed.
    #[error(transparent)]
    Client(#[from] omega_client::Error),
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Unsound(why) => Self::Unsound(why),
            other => Self::Stopped(other.to_string()),
        }
    }
}

impl Error {
    /// Whether the fault lies in an argument, or in a file that one names.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_))
    }

    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }

    pub(crate) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), problem: problem.to_string() }
    }

    pub(crate) fn bad_file(path: &Path) -> impl Fn(BadFile) -> Self {
        |error| match error {
            BadFile::Unreadable(cause) => Self::File { path: path.into(), cause },
            BadFile::Damaged(problem) => Self::Damaged { path: path.into(), problem },
            BadFile::TooNew(version) => Self::TooNew { path: path.into(), version },
        }
    }

    pub(crate) fn tls(cause: impl ToString) -> Self {
        Self::Tls(cause.to_string())
    }
}
