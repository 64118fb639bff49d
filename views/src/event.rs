//! Who made a change.

use omega_proto::v1::Event;
use serde_json::{Value, json};

use super::given;
use crate::form::{Json, Row, timestamp};

impl Json for Event {
    fn json(&self) -> Value {
        json!({
            "revision": self.revision,
            "occurred_at_ms": self.occurred_at_ms,
            "actor": self.actor,
            "action": self.action,
            "object": self.object,
            "namespace": given(&self.namespace),
            "detail": given(&self.detail),
        })
    }
}

impl Row for Event {
    const HEADINGS: &[&str] =
        &["REVISION", "TIME", "ACTOR", "ACTION", "OBJECT", "NAMESPACE", "DETAIL"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.revision.to_string(),
            timestamp(self.occurred_at_ms),
            self.actor.clone(),
            self.action.clone(),
            self.object.clone(),
            self.namespace.clone(),
            self.detail.clone(),
        ]
    }
}
