//! `omega sim`: the simulator's library has the commands.

use anyhow::Result;
use omega_sim::Lab;

use crate::{context::Context, exit::Exit, output::Output};

/// Run schedulers on a workload in virtual time, with no cell
#[derive(clap::Args)]
pub(crate) struct Sim {
    #[command(subcommand)]
    command: omega_sim::Command,
}

impl Sim {
    pub(crate) fn run(self, context: &Context) -> Result<()> {
        let output = match context.output {
            Output::Text => omega_sim::Output::Text,
            Output::Json => omega_sim::Output::Json,
        };
        self.command.run(&Lab::default(), output).map_err(|error| {
            if error.is_usage() { Exit::Usage } else { Exit::Failed }.because(error)
        })
    }
}
