//! Results go to standard output, as text or as JSON. Everything else goes to standard error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    os::fd::AsFd,
};

use anyhow::{Context, Result};
use console::style;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
pub(crate) use omega_views::form::*;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Output {
    Text,
    Json,
}

/// Some rows, in both forms.
pub(crate) struct List {
    pub(crate) json: serde_json::Value,
    pub(crate) table: String,
}

impl List {
    pub(crate) fn new<T: Json + Row>(rows: Vec<T>) -> Self {
        Self { json: rows.json(), table: table(&rows) }
    }

    /// Its table has a first column for the namespace.
    pub(crate) fn namespaced<T: Json + Row>(rows: Vec<T>, namespace: fn(&T) -> &str) -> Self {
        let headings = ["NAMESPACE"].iter().chain(T::HEADINGS).map(|&it| it.into()).collect();
        let cells = rows.iter().map(|row| [vec![namespace(row).into()], row.cells()].concat());
        Self { json: rows.json(), table: grid(headings, cells) }
    }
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
        self.list_of(things, List::new(rows))
    }

    pub(crate) fn list_of(self, things: &str, list: List) -> Result<()> {
        if self == Self::Text && list.table.is_empty() {
            note(format_args!("No {things}."));
        }
        self.show(&list.json, list.table)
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
pub(crate) fn print(text: impl Display) -> Result<()> {
    let text = text.to_string();
    if text.is_empty() { Ok(()) } else { reaches_reader(&text).map(drop) }
}

/// Whether standard output is a pipe that its reader has closed.
pub(crate) fn has_reader_left() -> bool {
    let stdout = io::stdout();
    let mut pipe = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
    poll(&mut pipe, PollTimeout::ZERO).is_ok_and(|closed| closed > 0)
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
