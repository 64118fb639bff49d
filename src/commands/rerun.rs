//! `omega rerun`: a new run of a job that has ended.

use anyhow::{Context as _, Result, ensure};
use omega_proto::v1::JobRef;

use crate::{
    context::Context,
    reads::read_job,
    submission::{Tasks, start_run},
    waiting::Wait,
};

/// Start a new run of a job that has ended, with the same spec
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega rerun render
  omega rerun render --failed --wait")]
pub(crate) struct Rerun {
    /// The job's name, or @ID for one run
    job: String,
    /// Run only the tasks that did not succeed. A gang or a MapReduce job runs whole
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    wait: Wait,
}

impl Rerun {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job = read_job(&client, context.job_ref(&self.job)).await?;
        if self.failed {
            let by_name = JobRef { namespace: job.namespace, name: job.name.clone(), id: 0 };
            let latest = read_job(&client, by_name).await?.id;
            ensure!(
                latest == job.id,
                "--failed is only for the latest run of {}, which is @{latest}",
                job.name
            );
        }
        let spec = job.spec.with_context(|| {
            format!("{0} has been cleaned up; `omega delete {0}`, then apply it again", job.name)
        })?;
        let tasks = if self.failed { Tasks::Failed } else { Tasks::All };
        let applied = start_run(&client, spec, tasks).await?;
        self.wait.conclude(&client, &applied, context.output).await
    }
}
