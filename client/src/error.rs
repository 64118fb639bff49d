//! What can go wrong for a client.

use omega_proto::v1::{self, Reason};

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The cell answered no.
    #[error(transparent)]
    Refused(#[from] v1::Error),
    /// The client gave up without a final answer.
    #[error(
        "cannot reach the cell at {members}: {cause}{}",
        if *.may_have_happened { "; the change may or may not have been made" } else { "" }
    )]
    Unreachable {
        /// The addresses that it tried.
        members: String,
        /// What went wrong last.
        cause: String,
        /// Whether a write may have taken effect, or may yet. If not, it certainly has none.
        may_have_happened: bool,
    },
    /// The configuration is missing or wrong.
    #[error("{0}")]
    Config(String),
}

impl Error {
    /// The stable code of a refusal.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Refused(error) => error.reason(),
            _ => Reason::Unspecified,
        }
    }

    /// Whether trying again later could succeed with nothing else changed.
    pub fn is_transient(&self) -> bool {
        use Reason::*;
        match self {
            Self::Refused(error) => {
                matches!(error.reason(), NoLeader | OutcomeUnknown | Overloaded | DiskFull | Paused)
            }
            Self::Unreachable { .. } => true,
            Self::Config(_) => false,
        }
    }
}

/// For an error in the middle of a stream.
impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        let cause = root_cause(&status);
        match v1::Error::from(status) {
            error if matches!(error.reason(), Reason::Unspecified | Reason::NoLeader) => {
                Self::Unreachable {
                    members: "its last address".into(),
                    cause,
                    may_have_happened: false,
                }
            }
            error => Self::Refused(error),
        }
    }
}

/// Whether a call failed for want of a connection, so that none of it was sent.
pub fn failed_to_connect(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .any(|error| error.is::<tonic::ConnectError>())
}

/// Transport errors wrap the one that says what happened in several that do not.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.downcast_ref::<tonic::Status>()
        .map_or_else(|| root.to_string(), |status| status.message().into())
}
