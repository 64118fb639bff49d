//! `omega hold` and `omega release`: keep a job's tasks from starting, and let them start again.

use anyhow::Result;
use omega_proto::v1::HoldJobRequest;
use omega_views::job::JobView;
use serde_json::json;

use crate::{
    context::Context,
    reads::{read_job, run_with_id},
};

/// Start no more of a job's tasks, or no more runs of its schedule. What runs goes on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega hold render")]
pub(crate) struct Hold {
    /// The job's name, or @ID for one run
    job: String,
}

/// Let a held job go on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega release render")]
pub(crate) struct Release {
    /// The job's name, or @ID for one run
    job: String,
}

impl Hold {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        set_held(context, &self.job, true).await
    }
}

impl Release {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        set_held(context, &self.job, false).await
    }
}

async fn set_held(context: &Context, name: &str, held: bool) -> Result<()> {
    let client = context.client()?;
    let job = read_job(&client, context.job_ref(name)).await?;
    let request =
        HoldJobRequest { job: Some(run_with_id(job.id)), release: !held, ..Default::default() };
    let json = json!({
        "name": job.name,
        "id": job.id,
        "namespace": job.namespace,
        "held": held,
        "revision": client.hold_job(request).await?.revision,
    });
    let change = match (job.held, held) {
        (false, true) => "held",
        (true, true) => "was already held",
        (true, false) => "released",
        (false, false) => "was not held",
    };
    context.output.show(&json, format!("{} {change}", job.title()))
}
