//! Sets up a built-in scheduler.

use anyhow::{Context, Result};
use omega_client::{Client, Config};
use omega_schedulers::{Error, Options};
use tokio_util::sync::CancellationToken;

use crate::exit::Exit;

/// An instance with a name of its own choosing, or else a unique one.
pub(crate) fn options(name: &str, instance: Option<&str>) -> Options {
    let mut options = Options::new(name);
    options.instance = instance.map_or(options.instance, String::from);
    options
}

/// Runs one instance, on a connection and a mirror of its own, until it is told to stop.
pub(crate) async fn run(options: Options, config: Config, stop: CancellationToken) -> Result<()> {
    let name = options.name.clone();
    let scheduler = omega_schedulers::built_in(&name)
        .with_context(|| format!("there is no built-in scheduler {name}"))?;
    let stop = stop.cancelled_owned();
    omega_schedulers::run(scheduler, Client::new(config)?, options, stop).await.map_err(|error| {
        let exit =
            if let Error::Client(call) = &error { Exit::of_call(call) } else { Exit::Failed };
        exit.because(format_args!("the {name} scheduler stopped: {error}"))
    })
}
