//! The `omega` binary: arguments, output and wiring. It holds no rule of the cell.

mod commands;
mod context;
mod exit;
mod internal;
mod logs;
mod output;
mod parts;
mod reads;
mod signals;
mod submission;
mod up;
mod values;
mod views;
mod waiting;

use std::{io, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::{commands::Arguments, internal::Program};

/// The Raft library logs through `slog`, and warns of things that are routine.
const QUIET: &str = "warn,slog=error";

fn main() -> ExitCode {
    exit::conclude(match Program::requested() {
        Some(program) => program.run(),
        None => run(Arguments::parse()),
    })
}

fn run(arguments: Arguments) -> Result<()> {
    let filter = EnvFilter::try_from_env("OMEGA_LOG").unwrap_or_else(|_| EnvFilter::new(QUIET));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(console::colors_enabled_stderr())
        .log_internal_errors(false)
        .init();
    tokio::runtime::Runtime::new().context("cannot start a runtime")?.block_on(arguments.run())
}
