//! `omega wait`: stays until a job has settled.

use std::time::Duration;

use anyhow::Result;
use omega_jobfile::parse;

use crate::{
    context::Context,
    reads::read_job,
    waiting::{self, Awaited},
};

/// Wait until a job ends, a service is rolled out and healthy, or a schedule is in force
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega wait render && omega logs render
  omega wait web --timeout 2m

Exits 1 with the cause if the job failed or was cancelled, or if the update that is under way
fails or is rolled back.")]
pub(crate) struct Wait {
    /// The job's name, or @ID for one run
    job: String,
    /// Stop waiting after this long, and exit 3. The job goes on
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job = read_job(&client, context.job_ref(&self.job)).await?;
        waiting::report(&client, Awaited::from(&job), self.timeout, context.output).await
    }
}
