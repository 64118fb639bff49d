//! The commands. Each has a file, with its arguments and what it does with them.

mod agent;
mod apply;
mod backup;
mod bench;
mod cancel;
mod completions;
mod conflicts;
mod convert;
mod cordon;
mod delete;
mod describe;
mod drain;
mod endpoints;
mod events;
mod example;
mod explain;
mod get;
mod history;
mod hold;
mod init;
mod logs;
mod member;
mod object;
mod rerun;
mod restore;
mod resume;
mod revise;
mod run;
mod scheduler;
mod server;
mod sim;
mod status;
mod token;
mod top;
mod validate;
mod wait;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::{context::Context, up};

const GETTING_STARTED: &str = "\
Getting started:
  omega up                         Run a whole cell on this machine; then, in another terminal:
  omega run --wait -- echo hello   Run a command
  omega apply -f jobs.yaml         Submit the jobs in a file
  omega get jobs                   See how they are doing

Exit codes: 0 success, 1 failed or refused, 2 bad arguments or file, 3 timed out, 4 no cell.
Set OMEGA_LOG=info or OMEGA_LOG=debug to see what Omega is doing, and OMEGA_LOG_FORMAT=json for JSON.";

/// Runs services, batch jobs and MapReduce on a cell of Linux machines
#[derive(Parser)]
#[command(name = "omega", version, max_term_width = 100, after_help = GETTING_STARTED)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    Up(up::Up),
    Apply(apply::Apply),
    Validate(validate::Validate),
    Convert(convert::Convert),
    Run(run::Run),
    Rerun(rerun::Rerun),
    Status(status::Status),
    Get(get::Get),
    Describe(describe::Describe),
    Explain(explain::Explain),
    Wait(wait::Wait),
    Logs(logs::Logs),
    Top(top::Top),
    Endpoints(endpoints::Endpoints),
    Scale(revise::Scale),
    Restart(revise::Restart),
    Rollback(revise::Rollback),
    History(history::History),
    Hold(hold::Hold),
    Release(hold::Release),
    Cancel(cancel::Cancel),
    Delete(delete::Delete),
    Events(events::Events),
    Conflicts(conflicts::Conflicts),
    Init(init::Init),
    Server(server::Server),
    Agent(agent::Agent),
    Cordon(cordon::Cordon),
    Drain(drain::Drain),
    Uncordon(cordon::Uncordon),
    Scheduler(scheduler::Scheduler),
    #[command(subcommand)]
    Token(token::Token),
    #[command(subcommand)]
    Member(member::Member),
    Backup(backup::Backup),
    Restore(restore::Restore),
    Resume(resume::Resume),
    Bench(bench::Bench),
    Sim(sim::Sim),
    Example(example::Example),
    Completions(completions::Completions),
}

impl Arguments {
    pub(crate) async fn run(self) -> Result<()> {
        let context = &self.context;
        match self.command {
            Command::Up(command) => command.run(context).await,
            Command::Apply(command) => command.run(context).await,
            Command::Validate(command) => command.run(context),
            Command::Convert(command) => command.run(context),
            Command::Run(command) => command.run(context).await,
            Command::Rerun(command) => command.run(context).await,
            Command::Status(command) => command.run(context).await,
            Command::Get(command) => command.run(context).await,
            Command::Describe(command) => command.run(context).await,
            Command::Explain(command) => command.run(context).await,
            Command::Wait(command) => command.run(context).await,
            Command::Logs(command) => command.run(context).await,
            Command::Top(command) => command.run(context).await,
            Command::Endpoints(command) => command.run(context).await,
            Command::Scale(command) => command.run(context).await,
            Command::Restart(command) => command.run(context).await,
            Command::Rollback(command) => command.run(context).await,
            Command::History(command) => command.run(context).await,
            Command::Hold(command) => command.run(context).await,
            Command::Release(command) => command.run(context).await,
            Command::Cancel(command) => command.run(context).await,
            Command::Delete(command) => command.run(context).await,
            Command::Events(command) => command.run(context).await,
            Command::Conflicts(command) => command.run(context).await,
            Command::Init(command) => command.run(context),
            Command::Server(command) => command.run().await,
            Command::Agent(command) => command.run(context).await,
            Command::Cordon(command) => command.run(context).await,
            Command::Drain(command) => command.run(context).await,
            Command::Uncordon(command) => command.run(context).await,
            Command::Scheduler(command) => command.run(context).await,
            Command::Token(command) => command.run(context).await,
            Command::Member(command) => command.run(context).await,
            Command::Backup(command) => command.run(context).await,
            Command::Restore(command) => command.run(context),
            Command::Resume(command) => command.run(context).await,
            Command::Bench(command) => command.run(context).await,
            Command::Sim(command) => command.run(context),
            Command::Example(command) => command.run(),
            Command::Completions(command) => command.run(),
        }
    }
}

#[test]
fn the_arguments_are_consistent() {
    <Arguments as clap::CommandFactory>::command().debug_assert();
}
