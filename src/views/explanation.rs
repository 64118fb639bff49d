//! Why a job's tasks are not placed.

use omega_proto::v1::{Explanation, NodeCount, Obstacle};
use serde_json::{Value, json};

use super::cell;
use crate::output::{Json, Row, fields, table, word};

pub(crate) fn details(explanation: &Explanation) -> String {
    let is_held_back = explanation.obstacle() != Obstacle::None;
    let hopeless = is_held_back && !explanation.fits_empty_cell;
    let outlook = if hopeless { "it would not fit even if the nodes ran nothing else" } else { "" };
    let verdict = fields([
        ("Summary", explanation.summary.clone()),
        ("Unplaced tasks", cell(&explanation.unplaced)),
        ("Outlook", outlook.into()),
        ("Its scheduler", explanation.scheduler_reason.clone()),
    ]);
    if is_held_back && !explanation.nodes.is_empty() {
        format!("{verdict}\n\n{}", table(&explanation.nodes))
    } else {
        verdict
    }
}

impl Json for Explanation {
    fn json(&self) -> Value {
        json!({
            "obstacle": word(self.obstacle()),
            "summary": self.summary,
            "unplaced": self.unplaced,
            "nodes": self.nodes.json(),
            "fits_empty_cell": self.fits_empty_cell,
            "scheduler_reason": self.scheduler_reason,
        })
    }
}

impl Json for NodeCount {
    fn json(&self) -> Value {
        json!({
            "misfit": word(self.misfit()),
            "subject": self.subject,
            "description": self.description,
            "nodes": self.nodes,
        })
    }
}

impl Row for NodeCount {
    const HEADINGS: &[&str] = &["NODES", "ANSWER TO ONE MORE TASK"];

    fn cells(&self) -> Vec<String> {
        vec![self.nodes.to_string(), self.description.clone()]
    }
}
