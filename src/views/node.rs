//! A node and what is in use on it.

use omega_cell::{show_bytes, show_millis};
use omega_proto::v1::Node;
use serde_json::{Value, json};

use super::{given, resources::amounts};
use crate::output::{Json, Row, fields, pairs, word};

pub(crate) fn name(node: &Node) -> &str {
    node.spec.as_ref().map_or("", |spec| &spec.name)
}

pub(crate) fn details(node: &Node) -> String {
    let spec = node.spec.clone().unwrap_or_default();
    fields([
        ("Name", spec.name),
        ("Id", node.id.to_string()),
        ("State", word(node.state())),
        ("Address", spec.address),
        ("Labels", pairs(&spec.labels)),
        ("Taints", pairs(&spec.taints)),
        ("GPU model", spec.gpu_model),
        ("Capacity", amounts(&spec.capacity).to_string()),
        ("Reserved", amounts(&node.used).to_string()),
        ("Tasks", format!("{} of at most {}", node.tasks, spec.max_tasks)),
    ])
}

impl Json for Node {
    fn json(&self) -> Value {
        let spec = self.spec.clone().unwrap_or_default();
        json!({
            "name": spec.name,
            "id": self.id,
            "state": word(self.state()),
            "address": spec.address,
            "labels": spec.labels,
            "taints": spec.taints,
            "gpu_model": given(&spec.gpu_model),
            "capacity": amounts(&spec.capacity).json(),
            "used": amounts(&self.used).json(),
            "tasks": self.tasks,
            "max_tasks": spec.max_tasks,
        })
    }
}

impl Row for Node {
    const HEADINGS: &[&str] =
        &["NAME", "STATE", "TASKS", "CPU", "MEMORY", "GPU", "ADDRESS", "LABELS"];

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.clone().unwrap_or_default();
        let (used, capacity) = (amounts(&self.used), amounts(&spec.capacity));
        let share = |resource, show: fn(u64) -> String| match capacity.get(resource) {
            0 => String::new(),
            all => format!("{}/{}", show(used.get(resource)), show(all)),
        };
        vec![
            spec.name,
            word(self.state()),
            self.tasks.to_string(),
            share("cpu", show_millis),
            share("memory", show_bytes),
            share("gpu", show_millis),
            spec.address,
            pairs(&spec.labels),
        ]
    }
}
