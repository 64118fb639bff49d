//! A task and its latest attempt.

use omega_proto::v1::Task;
use serde_json::{Value, json};

use super::{cell, given};
use crate::form::{Json, Row, elapsed, joined, now_ms, pairs, span, word};

/// How messages name a task: `render/7`, or for a job of several stages `wordcount/map/7`.
pub fn title(job: &str, stage: &str, index: u32) -> String {
    if stage == "main" { format!("{job}/{index}") } else { format!("{job}/{stage}/{index}") }
}

/// Why it is as it is, and when it starts again.
fn remark(task: &Task) -> String {
    let wait = task.restart_at_ms.saturating_sub(now_ms());
    let restart = given(&wait).map(|&wait| format!("starts again in {}", span(wait)));
    joined("; ", given(&task.reason).cloned().into_iter().chain(restart))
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
            "healthy": self.healthy,
            "spec_version": given(&self.spec_version),
            "restart_at_ms": given(&self.restart_at_ms),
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
            remark(self),
        ]
    }
}

/// A task of a service or a system job, which has a version, health and restarts to show.
pub struct KeptRunning(pub Task);

impl Row for KeptRunning {
    const HEADINGS: &[&str] =
        &["TASK", "ATTEMPT", "VERSION", "NODE", "STATE", "FAILURES", "TIME", "PORTS", "REASON"];

    fn cells(&self) -> Vec<String> {
        let task = &self.0;
        vec![
            title(&task.job, &task.stage, task.index),
            cell(&task.attempt),
            cell(&task.spec_version),
            task.node.clone(),
            if task.healthy { "healthy".into() } else { word(task.state()) },
            task.failures.to_string(),
            elapsed(task.started_at_ms, task.ended_at_ms),
            pairs(&task.ports),
            remark(task),
        ]
    }
}
