//! How a node's agent differs from a restored cell.

use omega_proto::v1::{AttemptId, NodeDifference};
use serde_json::{Value, json};

use crate::form::{Json, Row, joined};

/// How many attempts a table names. JSON has them all.
const ATTEMPTS_NAMED: usize = 4;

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
            "stage_index": self.stage,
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
