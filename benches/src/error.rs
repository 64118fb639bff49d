//! Why a benchmark gives no result.

use std::{fmt::Display, io};

/// Why a benchmark gives no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Its settings ask for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// It could not run to its end, or what it left behind was wrong.
    #[error("{0}")]
    Failed(String),
    /// A call to its cell failed.
    #[error("a call to the benchmark's cell failed: {0}")]
    Call(omega_client::Error),
}

impl Error {
    /// For `map_err`: says what could not be done.
    pub(crate) fn cannot(what: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Failed(format!("cannot {what}: {cause}"))
    }
}

impl From<omega_client::Error> for Error {
    fn from(error: omega_client::Error) -> Self {
        Self::Call(error)
    }
}
