//! A whole program around one scheduler.

use std::{
    io::{IsTerminal, stderr},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use omega_client::{Client, Config};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{Error, Options, run};
use crate::Scheduler;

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
/// It reads `--config` and `--instance`, logs to standard error, and stops at Ctrl-C or SIGTERM.
pub fn main(name: &str, scheduler: impl Scheduler) -> ExitCode {
    let arguments = Arguments::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    _ = log.with_writer(stderr).with_ansi(stderr().is_terminal()).try_init();
    match serve(name, scheduler, arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(match error {
                Error::Client(omega_client::Error::Config(_)) => 2,
                Error::Client(omega_client::Error::Unreachable { .. }) => 4,
                _ => 1,
            })
        }
    }
}

fn serve(name: &str, scheduler: impl Scheduler, arguments: Arguments) -> Result<(), Error> {
    let mut options = Options::new(name);
    options.instance = arguments.instance.unwrap_or(options.instance);
    tokio::runtime::Runtime::new()?.block_on(async {
        let client = Client::new(Config::find(arguments.config.as_deref())?)?;
        let stop = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                signals.recv().await;
                stop.cancel();
            });
        }
        run(scheduler, client, options, stop).await
    })
}
