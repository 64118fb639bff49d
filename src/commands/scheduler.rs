//! `omega scheduler`: one instance of a built-in scheduler.

use anyhow::Result;
use omega_schedulers::BUILT_IN;

use crate::{
    context::Context,
    output::note,
    parts::{metrics::Metrics, scheduler},
    signals,
};

/// Run one more instance of a built-in scheduler
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  omega scheduler batch --config cell/scheduler.toml

The instances of a scheduler divide its jobs among them.")]
pub(crate) struct Scheduler {
    /// Which scheduler
    #[arg(value_parser = BUILT_IN)]
    name: String,
    /// This instance's name. It replaces any other of that name [default: a unique one]
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,
    #[command(flatten)]
    metrics: Metrics,
}

impl Scheduler {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        self.metrics.serve()?;
        let (config, stop) = (context.config()?, signals::stop_requested()?);
        let options = scheduler::options(&self.name, self.instance.as_deref());
        note(format_args!("scheduler {} is starting as {}", options.name, options.instance));
        scheduler::run(options, config, stop).await
    }
}
