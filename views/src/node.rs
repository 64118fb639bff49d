//! A node and what is in use on it.

use omega_cell::{Abilities, show_bytes, show_millis};
use omega_proto::v1::{ContainerDriver, Cordon, Error, Node, NodeSpec, NodeState, Reason};
use serde_json::{Value, json};

use super::{given, resources::amounts};
use crate::form::{Json, Row, dashed_word, fields, joined, pairs, word};

pub fn name(node: &Node) -> &str {
    node.spec.as_ref().map_or("", |spec| &spec.name)
}

pub fn named<'a>(nodes: &'a [Node], wanted: &str) -> Result<&'a Node, Error> {
    let missing = || format!("there is no node {wanted:?}; `omega get nodes` lists them");
    (nodes.iter().find(|node| name(node) == wanted))
        .ok_or_else(|| Error::new(Reason::NotFound, missing()))
}

/// In one word. That a node is lost matters more than that it is out of service.
pub fn standing(node: &Node) -> String {
    match (node.state(), &node.cordon) {
        (NodeState::Ready, Some(cordon)) if cordon.drain => "draining".into(),
        (NodeState::Ready, Some(_)) => "out-of-service".into(),
        (state, _) => word(state),
    }
}

fn drivers(spec: &NodeSpec) -> Vec<&'static str> {
    ["process"]
        .into_iter()
        .chain(Abilities::of_node(spec).has_containers().then_some("container"))
        .collect()
}

fn allows(driver: &ContainerDriver) -> Vec<String> {
    driver.allows().map(dashed_word).collect()
}

pub fn details(node: &Node) -> String {
    let spec = node.spec.clone().unwrap_or_default();
    let way_back = |cordon: &Cordon| {
        format!("{}; `omega uncordon {}` puts it back", cordon.reason, name(node))
    };
    let (drivers, driver) = (drivers(&spec), spec.containers.unwrap_or_default());
    fields([
        ("Name", spec.name),
        ("Id", node.id.to_string()),
        ("State", standing(node)),
        ("Reason", node.cordon.as_ref().map(way_back).unwrap_or_default()),
        ("Address", spec.address),
        ("Drivers", drivers.join(", ")),
        ("Engine", given(&driver.unavailable).unwrap_or(&driver.engine).clone()),
        ("Allows", joined(", ", allows(&driver))),
        ("Labels", pairs(&spec.labels)),
        ("Taints", pairs(&spec.taints)),
        ("GPU model", spec.gpu_model),
        ("Capacity", amounts(&spec.capacity).to_string()),
        ("Reserved", amounts(&node.reserved).to_string()),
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
            "cordon": self.cordon.json(),
            "address": spec.address,
            "drivers": drivers(&spec),
            "containers": spec.containers.as_deref().map(Json::json),
            "labels": spec.labels,
            "taints": spec.taints,
            "gpu_model": given(&spec.gpu_model),
            "capacity": amounts(&spec.capacity).json(),
            "reserved": amounts(&self.reserved).json(),
            "tasks": self.tasks,
            "max_tasks": spec.max_tasks,
        })
    }
}

impl Json for ContainerDriver {
    fn json(&self) -> Value {
        json!({"engine": given(&self.engine), "unavailable": given(&self.unavailable), "allows": allows(self)})
    }
}

impl Json for Cordon {
    fn json(&self) -> Value {
        json!({"reason": self.reason, "automatic": self.automatic, "drain": self.drain})
    }
}

impl Row for Node {
    const HEADINGS: &[&str] = &[
        "NAME", "STATE", "TASKS", "CPU", "MEMORY", "GPU", "ADDRESS", "DRIVERS", "LABELS", "REASON",
    ];

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.clone().unwrap_or_default();
        let (reserved, capacity) = (amounts(&self.reserved), amounts(&spec.capacity));
        let share = |resource, show: fn(u64) -> String| match capacity.get(resource) {
            0 => String::new(),
            all => format!("{}/{}", show(reserved.get(resource)), show(all)),
        };
        let (drivers, mut labels) = (drivers(&spec), spec.labels);
        // Every node has these, and `describe` shows them.
        labels.retain(|label, _| !label.starts_with("kubernetes.io/"));
        vec![
            spec.name,
            standing(self),
            self.tasks.to_string(),
            share("cpu", show_millis),
            share("memory", show_bytes),
            share("gpu", show_millis),
            spec.address,
            drivers.join(","),
            pairs(&labels),
            self.cordon.clone().unwrap_or_default().reason,
        ]
    }
}
