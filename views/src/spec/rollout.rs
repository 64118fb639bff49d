//! The bounds on replacing and moving a job's tasks.

use omega_proto::v1::{Portion, Rollout, portion::Of};
use serde_json::{Value, json};

use crate::form::{Json, joined, span};

pub(super) fn portion(portion: &Portion) -> String {
    match portion.of {
        Some(Of::Tasks(tasks)) => tasks.to_string(),
        Some(Of::Percent(percent)) => format!("{percent}%"),
        None => String::new(),
    }
}

pub(super) fn settings(rollout: &Rollout) -> String {
    let settings = [
        ("max_surge", rollout.max_surge.as_ref().map(portion)),
        ("max_unavailable", rollout.max_unavailable.as_ref().map(portion)),
        ("progress_deadline", Some(span(rollout.progress_deadline_ms))),
        ("max_failures", rollout.max_failures.map(|it| it.to_string())),
        ("auto_rollback", rollout.auto_rollback.map(|it| it.to_string())),
    ];
    joined(",", settings.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?))))
}

impl Json for Portion {
    fn json(&self) -> Value {
        match self.of {
            Some(Of::Tasks(tasks)) => json!({"tasks": tasks}),
            Some(Of::Percent(percent)) => json!({"percent": percent}),
            None => Value::Null,
        }
    }
}

impl Json for Rollout {
    fn json(&self) -> Value {
        json!({
            "max_surge": self.max_surge.json(),
            "max_unavailable": self.max_unavailable.json(),
            "progress_deadline_ms": self.progress_deadline_ms,
            "max_failures": self.max_failures,
            "auto_rollback": self.auto_rollback,
        })
    }
}
