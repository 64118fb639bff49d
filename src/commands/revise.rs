//! `omega scale`, `restart` and `rollback`: a new version of a job, without a file.

use anyhow::{Context as _, Result};
use omega_client::Client;
use omega_jobfile::parse;
use omega_proto::v1::{RestartJobRequest, ReviseJobResponse, RollbackJobRequest, ScaleJobRequest};
use omega_views::applied::Applied;

use crate::{context::Context, output::warn, waiting::Wait};

/// Set the number of a service's tasks. Those that stay are not restarted
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega scale web 5 --wait
  omega scale web --tasks 0")]
pub(crate) struct Scale {
    /// The service's name
    job: String,
    /// The number of tasks
    #[arg(value_name = "N", value_parser = parse::small_count, required_unless_present = "tasks")]
    count: Option<u32>,
    /// The same, as an option
    #[arg(long, value_name = "N", value_parser = parse::small_count, conflicts_with = "count")]
    #[arg(alias = "replicas")]
    tasks: Option<u32>,
    #[command(flatten)]
    wait: Wait,
}

/// Replace every task of a service or a system job, by a rolling update to the same spec
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega restart web --wait")]
pub(crate) struct Restart {
    /// The job's name
    job: String,
    #[command(flatten)]
    wait: Wait,
}

/// Bring back an earlier version of a job, with its configs and secrets
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega rollback web --wait
  omega rollback web --to 3

The number of tasks stays as it is. `omega history` lists the versions.")]
pub(crate) struct Rollback {
    /// The job's name
    job: String,
    /// The version [default: the latest that ran other tasks and did not fail]
    #[arg(long, value_name = "VERSION", value_parser = clap::value_parser!(u32).range(1..))]
    to: Option<u32>,
    #[command(flatten)]
    wait: Wait,
}

impl Scale {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, job) = (context.client()?, Some(context.job_ref(&self.job)));
        let tasks = self.count.or(self.tasks).context("give the number of tasks")?;
        let response = client.scale_job(ScaleJobRequest { job, tasks, ..Default::default() });
        conclude(&client, response.await?, &self.wait, context).await
    }
}

impl Restart {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, job) = (context.client()?, Some(context.job_ref(&self.job)));
        let response = client.restart_job(RestartJobRequest { job, ..Default::default() });
        conclude(&client, response.await?, &self.wait, context).await
    }
}

impl Rollback {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, job) = (context.client()?, Some(context.job_ref(&self.job)));
        let spec_version = self.to.unwrap_or(0);
        let request = RollbackJobRequest { job, spec_version, ..Default::default() };
        conclude(&client, client.rollback_job(request).await?, &self.wait, context).await
    }
}

async fn conclude(
    client: &Client,
    response: ReviseJobResponse,
    wait: &Wait,
    context: &Context,
) -> Result<()> {
    let applied = Applied::revised(response);
    applied.warnings().for_each(warn);
    wait.conclude(client, &applied, context.output).await
}
