//! `omega cancel`: stops a job and keeps its record.

use anyhow::Result;
use omega_proto::v1::{CancelJobRequest, State};
use omega_views::job::JobView;
use serde_json::json;

use crate::{
    context::Context,
    output::word,
    reads::{read_job, run_with_id},
};

/// Stop a job, and keep its record and its logs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  omega cancel render")]
pub(crate) struct Cancel {
    /// The job's name, or @ID for one run
    job: String,
}

impl Cancel {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job = read_job(&client, context.job_ref(&self.job)).await?;
        let request = CancelJobRequest { job: Some(run_with_id(job.id)), ..Default::default() };
        let response = client.cancel_job(request).await?;
        let json = json!({
            "name": job.name,
            "id": job.id,
            "namespace": job.namespace,
            "state": word(response.state()),
            "revision": response.revision,
        });
        let text = match response.state() {
            State::Cancelled => format!("{} cancelled", job.title()),
            state => format!("{} had already {}", job.title(), word(state)),
        };
        context.output.show(&json, text)
    }
}
