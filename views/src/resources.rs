//! Quantities of resources.

use omega_proto::v1;
use serde_json::{Value, json};

use crate::form::Json;

/// The quantities, with 0 for those that are left out. It prints as `cpu=250m,memory=128Mi`.
pub fn amounts(resources: &Option<v1::Resources>) -> omega_cell::Resources {
    resources.as_ref().map(Into::into).unwrap_or_default()
}

impl Json for omega_cell::Resources {
    fn json(&self) -> Value {
        v1::Resources::from(self).json()
    }
}

impl Json for v1::Resources {
    fn json(&self) -> Value {
        json!({
            "cpu_millis": self.cpu_millis,
            "memory_bytes": self.memory_bytes,
            "gpu_millis": self.gpu_millis,
            "custom": self.custom,
        })
    }
}
