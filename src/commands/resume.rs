//! `omega resume`: ends the pause that follows a restore.

use anyhow::Result;
use omega_proto::v1::{CompareAgentsRequest, ResumeRequest};
use serde_json::json;

use crate::{
    context::Context,
    output::{Json, table},
};

/// List how the agents differ from a restored cell, and end its pause
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega resume --dry-run
  omega resume

Resuming stops the tasks that the cell does not know, and runs again those that no agent has.")]
pub(crate) struct Resume {
    /// Only list the differences
    #[arg(long)]
    dry_run: bool,
}

impl Resume {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let comparison = client.compare_agents(CompareAgentsRequest {}).await?;
        let (paused, nodes) = (comparison.paused, comparison.nodes);
        if !nodes.is_empty() {
            context.output.preface(table(&nodes))?;
        } else if paused {
            context.output.preface("No agent differs from the cell.")?;
        }
        let resumed = paused && !self.dry_run;
        if resumed {
            client.resume(ResumeRequest::default()).await?;
        }
        let text = match (paused, resumed) {
            (false, _) => "The cell is not paused.",
            (true, false) => "The cell is still paused.",
            (true, true) => "The cell has resumed.",
        };
        let json = json!({"paused": paused && !resumed, "resumed": resumed, "nodes": nodes.json()});
        context.output.show(&json, text)
    }
}
