//! The `omega` binary: arguments, output and wiring. It holds no rule of the cell.

mod commands;
mod context;
mod exit;
mod figures;
mod internal;
mod layout;
mod logs;
mod output;
mod parts;
mod reads;
mod signals;
mod submission;
mod up;
mod values;
mod waiting;

use std::{env, io, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::{commands::Arguments, exit::Exit, internal::Program};

/// The Raft library logs through `slog`, and warns of things that are routine.
const QUIET: &str = "warn,slog=error";

/// Snapshots copy many small tree nodes, which other threads free. With glibc's allocator that took
/// a sixth of a busy member's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    exit::conclude(match Program::requested() {
        Some(program) => program.run(),
        None => run(Arguments::parse()),
    })
}

fn run(arguments: Arguments) -> Result<()> {
    start_logging()?;
    tokio::runtime::Runtime::new().context("cannot start a runtime")?.block_on(arguments.run())
}

fn start_logging() -> Result<()> {
    let filter = EnvFilter::try_from_env("OMEGA_LOG").unwrap_or_else(|_| EnvFilter::new(QUIET));
    let log = tracing_subscriber::fmt().with_env_filter(filter).log_internal_errors(false);
    let log = log.with_writer(io::stderr);
    match env::var("OMEGA_LOG_FORMAT").unwrap_or_default().as_str() {
        "" | "text" => log.with_ansi(console::colors_enabled_stderr()).init(),
        "json" => log.json().flatten_event(true).init(),
        other => {
            let message = format!("OMEGA_LOG_FORMAT is {other:?}; set it to text or json");
            return Err(Exit::Usage.because(message));
        }
    }
    Ok(())
}
