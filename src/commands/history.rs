//! `omega history`: the versions of a job.

use anyhow::Result;
use omega_proto::v1::ListVersionsRequest;

use crate::context::Context;

/// List the versions that a job can be rolled back to. The last is the current one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega history web
  omega history web -o json    # with each version's whole spec")]
pub(crate) struct History {
    /// The job's name
    job: String,
}

impl History {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let request =
            ListVersionsRequest { job: Some(context.job_ref(&self.job)), ..Default::default() };
        context.output.list("versions", context.client()?.all_versions(request).await?)
    }
}
