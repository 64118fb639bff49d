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
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use crate::{commands::Arguments, internal::Program};

fn main() -> ExitCode {
    exit::conclude(match Program::requested() {
        Some(program) => program.run(),
        None => run(Arguments::parse()),
    })
}

fn run(arguments: Arguments) -> Result<()> {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::WARN.into())
        .with_env_var("OMEGA_LOG")
        .from_env_lossy();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(console::colors_enabled_stderr())
        .log_internal_errors(false)
        .init();
    tokio::runtime::Runtime::new().context("cannot start a runtime")?.block_on(arguments.run())
}
