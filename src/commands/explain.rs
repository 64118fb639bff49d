//! `omega explain`: why a job's tasks are not placed.

use anyhow::Result;
use omega_proto::v1::ExplainJobRequest;
use omega_views::explanation;

use crate::{context::Context, output::Json, reads::at_revision};

/// Say why a job's tasks are not placed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega explain render
  omega explain render --at 1200")]
pub(crate) struct Explain {
    /// The job's name, or @ID for one run
    job: String,
    /// Explain the cell as it was at this revision
    #[arg(long, value_name = "REVISION")]
    at: Option<u64>,
}

impl Explain {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let job = Some(context.job_ref(&self.job));
        let request = ExplainJobRequest { job, consistency: at_revision(self.at) };
        let response = context.client()?.explain_job(request).await?;
        let answer = response.explanation.unwrap_or_default();
        let mut json = answer.json();
        json["revision"] = response.revision.into();
        context.output.show(&json, explanation::details(&answer))
    }
}
