//! Why an attempt failed, in words for the job's owner.

use std::io;
use std::process::ExitStatus;

use crate::Stage;
use crate::limits::{MAX_LINE_BYTES, MAX_SPLITS};

/// Why an attempt failed. Each message is complete, and includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("invalid job: {0}")]
    InvalidJob(String),

    #[error("{0} is missing or invalid: this command runs as a task of a mapreduce job")]
    Environment(&'static str),

    #[error(
        "{0} is not set: a job that uses S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY \
         in its environment"
    )]
    NoS3Credentials(&'static str),

    #[error("{name} {problem}")]
    BadS3Variable { name: &'static str, problem: &'static str },

    #[error("there is no {stage} task {index}: the stage has {count}")]
    NoSuchTask { stage: Stage, index: u32, count: u32 },

    #[error("input {pattern} is not a valid pattern: {reason}")]
    BadPattern { pattern: String, reason: &'static str },

    #[error("input {0} matches no file")]
    NoMatch(String),

    #[error("the input makes more than {MAX_SPLITS} splits: raise split_size or join small files")]
    TooManySplits,

    #[error("input {0} changed while the job was running: run the job again")]
    InputChanged(String),

    #[error("the {role} program `{program}` was not found, or the interpreter that it names")]
    ProgramNotFound { role: &'static str, program: String },

    #[error("the {role} program `{command}` failed with {status}")]
    ProgramFailed { role: &'static str, command: String, status: ExitStatus },

    #[error("the {0} program wrote a line of more than {MAX_LINE_BYTES} bytes")]
    LineTooLong(&'static str),

    #[error("output {0} already exists: remove it, choose another, or set `overwrite: true`")]
    OutputExists(String),

    #[error("will not overwrite {output}: {found} is not the output of an earlier job")]
    NotEarlierOutput { output: String, found: String },

    #[error("will not overwrite {output}: it holds the input {input}")]
    OutputHoldsInput { output: String, input: String },

    #[error(
        "{workspace} holds no result of {stage} task {index}: \
         the run has ended, or this node does not share that folder"
    )]
    MissingResult { workspace: String, stage: Stage, index: u32 },

    #[error("the run has ended without this attempt")]
    RunEnded,

    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

/// Says what was being done when I/O failed.
pub(crate) trait Context<T> {
    /// `action` completes the sentence "cannot ...".
    fn cannot<A: Into<String>>(self, action: impl FnOnce() -> A) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot<A: Into<String>>(self, action: impl FnOnce() -> A) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action: action().into(), cause: cause.into() })
    }
}
