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
    grow_heaps_at_once();
    let filter = EnvFilter::try_from_env("OMEGA_LOG").unwrap_or_else(|_| EnvFilter::new(QUIET));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(console::colors_enabled_stderr())
        .log_internal_errors(false)
        .init();
    tokio::runtime::Runtime::new().context("cannot start a runtime")?.block_on(arguments.run())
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
