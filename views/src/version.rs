//! One version in a job's history.

use omega_proto::v1::{ConfigVersion, JobVersion};
use serde_json::{Value, json};

use super::{config::kind_name, given};
use crate::form::{Json, Row, timestamp};

impl Json for JobVersion {
    fn json(&self) -> Value {
        let version = self.version.clone().unwrap_or_default();
        json!({
            "spec_version": version.version,
            "created_at_ms": given(&version.created_at_ms),
            "actor": version.actor,
            "cause": version.cause,
            "changed_fields": self.changed_fields,
            "attempts": self.attempts,
            "pins": version.pins.json(),
            "unix_user": given(&version.unix_user),
            "spec": version.spec.json(),
        })
    }
}

impl Json for ConfigVersion {
    fn json(&self) -> Value {
        json!({"kind": kind_name(self.kind()), "name": self.name, "version": self.version})
    }
}

impl Row for JobVersion {
    const HEADINGS: &[&str] = &["VERSION", "CREATED", "BY", "RUNNING", "CHANGES", "CAUSE"];

    fn cells(&self) -> Vec<String> {
        let version = self.version.clone().unwrap_or_default();
        vec![
            version.version.to_string(),
            timestamp(version.created_at_ms),
            version.actor,
            self.attempts.to_string(),
            self.changed_fields.join(","),
            version.cause,
        ]
    }
}
