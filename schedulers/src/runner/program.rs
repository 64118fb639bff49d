//! A whole program around one scheduler.

use std::{
    io::{IsTerminal, stderr},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use omega_client::{Client, Config};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::{Error, Options, run};
use crate::Scheduler;

/// The exit codes are those of the `omega` binary.
const EXIT_FAILED: u8 = 1;
const EXIT_USAGE: u8 = 2;
const EXIT_UNREACHABLE: u8 = 4;

/// Runs one instance of an Omega scheduler until it is interrupted.
#[derive(Parser)]
struct Arguments {
    /// The cell's addresses and a token [default: $OMEGA_CONFIG, or that of `omega up`]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Tells this instance from the others of its scheduler [default: a random name]
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,
}

/// The whole `main` of a program that runs one scheduler, under the name that jobs ask for.
///
/// It reads `--config` and `--instance`, logs to standard error as `OMEGA_LOG` says, and stops
/// at Ctrl-C or SIGTERM.
pub fn main(name: &str, scheduler: impl Scheduler) -> ExitCode {
    let arguments = Arguments::parse();
    let filter = EnvFilter::try_from_env("OMEGA_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    _ = log.with_writer(stderr).with_ansi(stderr().is_terminal()).try_init();
    match serve(name, scheduler, arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(match error {
                Error::Client(omega_client::Error::Config(_)) => EXIT_USAGE,
                Error::Client(omega_client::Error::Unreachable { .. }) => EXIT_UNREACHABLE,
                _ => EXIT_FAILED,
            })
        }
    }
}

fn serve(name: &str, scheduler: impl Scheduler, arguments: Arguments) -> Result<(), Error> {
    let mut options = Options::new(name);
    options.instance = arguments.instance.unwrap_or(options.instance);
    tokio::runtime::Runtime::new()?.block_on(async {
        let client = Client::new(Config::find(arguments.config.as_deref())?)?;
        let mut interrupts = signal(SignalKind::interrupt())?;
        let mut terminations = signal(SignalKind::terminate())?;
        let stop = async {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
        };
        run(scheduler, client, options, stop).await
    })
}
