//! Why a job's tasks are not placed.

use omega_proto::v1::{Explanation, NodeCount, Obstacle};
use serde_json::{Value, json};

use super::{cell, given};
use crate::form::{Json, Row, fields, joined, now_ms, span, table, timestamp, word};

pub fn details(explanation: &Explanation) -> String {
    let is_held_back = explanation.obstacle() != Obstacle::None;
    let hopeless = is_held_back && !explanation.fits_empty_cell;
    let outlook = if hopeless { "it would not fit even if the nodes ran nothing else" } else { "" };
    let verdict = fields([
        ("Summary", explanation.summary.clone()),
        ("Unplaced tasks", cell(&explanation.unplaced)),
        ("Outlook", outlook.into()),
        (
            "Expected start",
            joined(
                "",
                explanation.expected_start_at_ms.map(|at_ms| expected_start(at_ms, now_ms())),
            ),
        ),
        ("Its scheduler", explanation.scheduler_reason.clone()),
    ]);
    if is_held_back && !explanation.nodes.is_empty() {
        format!("{verdict}\n\n{}", table(&explanation.nodes))
    } else {
        verdict
    }
}

fn expected_start(at_ms: u64, now_ms: u64) -> String {
    match at_ms.saturating_sub(now_ms) {
        0 => "as soon as the tasks in its way have ended; room is reserved for it".into(),
        wait_ms => format!("{}, in {}; room is reserved for it", timestamp(at_ms), span(wait_ms)),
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
            "expected_start_at_ms": self.expected_start_at_ms,
            "scheduler_reason": self.scheduler_reason,
        })
    }
}

impl Json for NodeCount {
    fn json(&self) -> Value {
        json!({
            "misfit": word(self.misfit()),
            "subject": given(&self.subject),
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

#[test]
fn an_expected_start_is_a_time_only_until_that_has_passed() {
    assert!(expected_start(90_000, 0).starts_with("1970-01-01T00:01:30Z, in 1m30s"));
    assert!(expected_start(90_000, 90_001).starts_with("as soon as"));
}
