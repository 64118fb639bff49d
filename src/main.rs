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

fn main() -> ExitCode {
    exit::conclude(match Program::requested() {
        Some(program) => program.run(),
        None => run(Arguments::parse()),
    })
}

fn run(arguments: Arguments) -> Result<()> {
    grow_heaps_at_once();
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

/// Left alone, glibc grows a thread's heap by a page at a time, each with a system call, which took a
/// tenth of a busy member's time. Pages that are never touched still cost no memory.
#[allow(unsafe_code, reason = "nix does not tune the allocator")]
fn grow_heaps_at_once() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes only numbers, and no other thread has started.
    unsafe {
        const WHOLE_HEAP_BYTES: i32 = 64 << 20;
        nix::libc::mallopt(nix::libc::M_TOP_PAD, WHOLE_HEAP_BYTES);
    }
}
