//! `omega resume`: ends the pause that follows a restore.

use anyhow::Result;
use omega_proto::v1::{AttemptId, CompareAgentsRequest, NodeDifference, ResumeRequest};
use serde_json::{Value, json};

use crate::{
    context::Context,
    output::{Json, Row, joined, table},
};

/// How many attempts a table names. JSON has them all.
const ATTEMPTS_NAMED: usize = 4;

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

impl Json for NodeDifference {
    fn json(&self) -> Value {
        json!({
            "node": self.node,
            "attached": self.attached,
            "unknown": self.unknown.json(),
            "missing": self.missing.json(),
        })
    }
}

impl Json for AttemptId {
    fn json(&self) -> Value {
        json!({
            "job_id": self.job_id,
            "stage": self.stage,
            "index": self.index,
            "attempt": self.number,
        })
    }
}

impl Row for NodeDifference {
    const HEADINGS: &[&str] = &["NODE", "AGENT", "UNKNOWN, TO STOP", "MISSING, TO RUN AGAIN"];

    fn cells(&self) -> Vec<String> {
        let agent = if self.attached { "attached" } else { "not heard from" };
        vec![self.node.clone(), agent.into(), first_few(&self.unknown), first_few(&self.missing)]
    }
}

fn first_few(attempts: &[AttemptId]) -> String {
    let named =
        attempts.iter().take(ATTEMPTS_NAMED).map(|it| format!("@{}/{}", it.job_id, it.index));
    let rest = attempts.len().saturating_sub(ATTEMPTS_NAMED);
    joined(" ", named.chain((rest > 0).then(|| format!("and {rest} more"))))
}
