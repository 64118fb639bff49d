//! A task and its latest attempt.

use omega_proto::v1::Task;
use serde_json::{Value, json};

use super::{cell, given};
use crate::output::{Json, Row, elapsed, pairs, word};

/// How messages name a task: `render/7`, or for a job of several stages `wordcount/map/7`.
pub(crate) fn title(job: &str, stage: &str, index: u32) -> String {
    if stage == "main" { format!("{job}/{index}") } else { format!("{job}/{stage}/{index}") }
}

impl Json for Task {
    fn json(&self) -> Value {
        json!({
            "job": self.job,
            "job_id": self.job_id,
            "namespace": self.namespace,
            "stage": self.stage,
            "index": self.index,
            "attempt": self.attempt,
            "node": given(&self.node),
            "state": word(self.state()),
            "reason": self.reason,
            "exit_code": self.exit_code,
            "signal": self.signal,
            "failures": self.failures,
            "ports": self.ports,
            "gpus": self.gpus,
            "started_at_ms": given(&self.started_at_ms),
            "ended_at_ms": given(&self.ended_at_ms),
        })
    }
}

impl Row for Task {
    const HEADINGS: &[&str] = &["TASK", "ATTEMPT", "NODE", "STATE", "TIME", "PORTS", "REASON"];

    fn cells(&self) -> Vec<String> {
        vec![
            title(&self.job, &self.stage, self.index),
            cell(&self.attempt),
            self.node.clone(),
            word(self.state()),
            elapsed(self.started_at_ms, self.ended_at_ms),
            pairs(&self.ports),
            self.reason.clone(),
        ]
    }
}
