//! `omega status`: the cell's health on one screen.

use anyhow::Result;
use omega_proto::v1::GetStatusRequest;
use omega_views::status;

use crate::context::Context;

/// Show the cell's health: its members, nodes, jobs and schedulers, and what needs looking into
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega status
  omega status -o json | jq -e .healthy")]
pub(crate) struct Status {}

impl Status {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let status = context.client()?.get_status(GetStatusRequest::default()).await?;
        context.output.show(&status, status::details(&status))
    }
}
