//! Results go to standard output, as text or as JSON. Everything else goes to standard error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anyhow::{Context, Result};
use console::style;
pub(crate) use omega_views::form::*;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Output {
    Text,
    Json,
}

impl Output {
    /// Prints a command's one result.
    pub(crate) fn show(self, result: &impl Json, text: impl Display) -> Result<()> {
        match self {
            Self::Text => print(text),
            Self::Json => print(format_args!("{:#}", result.json())),
        }
    }

    /// Prints a result that is a list of `things`.
    pub(crate) fn list<T: Json + Row>(self, things: &str, rows: Vec<T>) -> Result<()> {
        match self {
            Self::Json => print(format_args!("{:#}", rows.json())),
            Self::Text if rows.is_empty() => {
                note(format_args!("No {things}."));
                Ok(())
            }
            Self::Text => print(table(&rows)),
        }
    }

    /// The same, with a first column for the namespace if there is a way to find that.
    pub(crate) fn list_namespaced<T: Json + Row>(
        self,
        things: &str,
        rows: Vec<T>,
        namespace: Option<fn(&T) -> &str>,
    ) -> Result<()> {
        let Some(namespace) = namespace.filter(|_| !rows.is_empty()) else {
            return self.list(things, rows);
        };
        let headings = ["NAMESPACE"].iter().chain(T::HEADINGS).map(|&it| it.into()).collect();
        let cells = rows.iter().map(|row| [vec![namespace(row).into()], row.cells()].concat());
        self.show(&rows, grid(headings, cells))
    }

    /// Prints one of a series of results, in JSON as one line. False once the reader has left.
    pub(crate) fn stream(self, result: &impl Json, text: impl Display) -> Result<bool> {
        match self {
            Self::Text => reaches_reader(&text.to_string()),
            Self::Json => reaches_reader(&result.json().to_string()),
        }
    }

    /// Prints text that comes before the result, and that must not spoil a JSON value.
    pub(crate) fn preface(self, text: impl Display) -> Result<()> {
        match self {
            Self::Text => print(text),
            Self::Json => {
                note(text);
                Ok(())
            }
        }
    }
}

/// A reader that has left, as `head` does, changes nothing about how the command ends.
fn print(text: impl Display) -> Result<()> {
    let text = text.to_string();
    if text.is_empty() { Ok(()) } else { reaches_reader(&text).map(drop) }
}

fn reaches_reader(text: &str) -> Result<bool> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Prints a line on standard error, in one write so that processes which share it do not mix.
pub(crate) fn note(text: impl Display) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).ok();
}

pub(crate) fn warn(text: impl Display) {
    let label = style("warning:").yellow().bold().for_stderr();
    note(format_args!("{label} {}", printable(&text.to_string())));
}
