//! An attempt's name and its outcome, as the journal, the driver and the supervisor share them.

use std::fmt;

use nix::libc::SIGKILL;
use omega_proto::v1::{self, EndCause};

use crate::limits;

/// Names an attempt. The attempts of one task sort next to each other, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub(crate) struct AttemptKey {
    #[prost(uint64, tag = "1")]
    pub job_id: u64,
    #[prost(uint32, tag = "2")]
    pub stage: u32,
    #[prost(uint32, tag = "3")]
    pub index: u32,
    #[prost(uint32, tag = "4")]
    pub number: u32,
}

impl AttemptKey {
    /// Reads what `Display` wrote.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let [job_id, stage, index, number] = text.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            job_id: job_id.parse().ok()?,
            stage: stage.parse().ok()?,
            index: index.parse().ok()?,
            number: number.parse().ok()?,
        })
    }
}

/// The form that is used in file names.
impl fmt::Display for AttemptKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}-{}", self.job_id, self.stage, self.index, self.number)
    }
}

impl From<v1::AttemptId> for AttemptKey {
    fn from(v1::AttemptId { job_id, stage, index, number }: v1::AttemptId) -> Self {
        Self { job_id, stage, index, number }
    }
}

impl From<AttemptKey> for v1::AttemptId {
    fn from(AttemptKey { job_id, stage, index, number }: AttemptKey) -> Self {
        Self { job_id, stage, index, number }
    }
}

/// How an attempt ended. None of its processes is left.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Outcome {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptKey,
    #[prost(message, required, tag = "2")]
    pub ending: v1::Ending,
    /// What it wrote to its result file, if it succeeded.
    #[prost(string, tag = "3")]
    pub result: String,
}

impl Outcome {
    /// An outcome with no exit status.
    pub(crate) fn new(attempt: AttemptKey, cause: EndCause, message: &str) -> Self {
        Self { attempt, ending: ending(cause, message), result: String::new() }
    }
}

/// An ending with no exit status.
pub(crate) fn ending(cause: EndCause, message: &str) -> v1::Ending {
    v1::Ending { cause: cause.into(), message: clip(message).into(), ..Default::default() }
}

/// The ending of an attempt that the kernel killed at its memory limit.
pub(crate) fn killed_for_memory(message: &str) -> v1::Ending {
    v1::Ending { signal: Some(SIGKILL), ..ending(EndCause::OutOfMemory, message) }
}

pub(crate) fn is_success(ending: &v1::Ending) -> bool {
    ending.cause() == EndCause::Exited && ending.exit_code == Some(0)
}

/// As much of a message as an ending or a condition may hold.
pub(crate) fn clip(message: &str) -> &str {
    &message[..message.floor_char_boundary(limits::MESSAGE_BYTES)]
}
