//! Turns a command's error into a message and an exit code.

use std::{fmt::Display, process::ExitCode};

use console::style;
use omega_proto::v1::Reason;

use crate::output::{note, printable_lines};

/// The ways in which a command can fail, by their exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Failed = 1,
    Usage = 2,
    TimedOut = 3,
    Unreachable = 4,
}

/// An error that knows its exit code.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Failure {
    exit: Exit,
    message: String,
}

impl Exit {
    /// An error that ends the program in this way.
    pub(crate) fn because(self, message: impl Display) -> anyhow::Error {
        Failure { exit: self, message: message.to_string() }.into()
    }

    pub(crate) fn of_call(error: &omega_client::Error) -> Self {
        match error {
            omega_client::Error::Unreachable { .. } => Self::Unreachable,
            omega_client::Error::Config(_) => Self::Usage,
            _ if matches!(error.reason(), Reason::Invalid | Reason::TooLarge) => Self::Usage,
            _ => Self::Failed,
        }
    }

    fn of(error: &anyhow::Error) -> Self {
        if let Some(failure) = error.downcast_ref::<Failure>() {
            failure.exit
        } else if let Some(error) = failed_call(error) {
            Self::of_call(error)
        } else if error.is::<omega_jobfile::Error>()
            || error.downcast_ref().is_some_and(omega_store::Error::is_usage)
            || matches!(error.downcast_ref(), Some(omega_agent::Error::UnknownUser { .. }))
        {
            Self::Usage
        } else {
            Self::Failed
        }
    }
}

/// Tells the user of an error, and gives the code to exit with.
pub(crate) fn conclude(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    let label = style("error:").red().bold().for_stderr();
    note(format_args!("{label} {}", printable_lines(&format!("{error:#}"))));
    if let Some(omega_client::Error::Unreachable { .. }) = failed_call(&error) {
        note("Check that the cell is running, and that --config or OMEGA_CONFIG names its file.");
    }
    ExitCode::from(Exit::of(&error) as u8)
}

fn failed_call(error: &anyhow::Error) -> Option<&omega_client::Error> {
    match error.downcast_ref() {
        Some(omega_store::Error::Client(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}
