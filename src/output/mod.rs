//! Results go to standard output, as text or as JSON. Everything else goes to standard error.

mod table;
mod text;

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anyhow::{Context, Result};
use console::style;
use serde_json::Value;
pub(crate) use table::{Row, fields, grid, section, table};
pub(crate) use text::*;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Output {
    Text,
    Json,
}

/// Something that `-o json` can print.
pub(crate) trait Json {
    fn json(&self) -> Value;
}

impl Json for Value {
    fn json(&self) -> Value {
        self.clone()
    }
}

impl<T: Json> Json for Option<T> {
    fn json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::json)
    }
}

impl<T: Json> Json for Vec<T> {
    fn json(&self) -> Value {
        self.iter().map(T::json).collect()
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
        match self {
            Self::Json => print(format_args!("{:#}", rows.json())),
            Self::Text if rows.is_empty() => {
                note(format_args!("No {things}."));
                Ok(())
            }
            Self::Text => print(table(&rows)),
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
    if text.is_empty() {
        return Ok(());
    }
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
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
