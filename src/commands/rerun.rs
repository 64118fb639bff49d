//! `omega rerun`: a new run of a job that has ended.

use anyhow::{Context as _, Result};

use crate::{
    context::Context,
    reads::read_job,
    submission::start_run,
    waiting::{self, Wait},
};

/// Start a new run of a job that has ended, with the same spec
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega rerun render
  omega rerun render --wait")]
pub(crate) struct Rerun {
    /// The job's name, or @ID for one run
    job: String,
    #[command(flatten)]
    wait: Wait,
}

impl Rerun {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job = read_job(&client, context.job_ref(&self.job)).await?;
        let spec = job.spec.with_context(|| {
            format!("{0} has been cleaned up; `omega delete {0}`, then apply it again", job.name)
        })?;
        let applied = start_run(&client, spec).await?;
        if !self.wait.wait {
            return context.output.show(&applied, &applied);
        }
        context.output.preface(&applied)?;
        waiting::report(&client, applied.result.job_id, self.wait.timeout, context.output).await
    }
}
