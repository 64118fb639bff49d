//! An alias and where it leads.

use std::sync::LazyLock;

use omega_proto::v1::{AliasPort, AliasReach, AliasSpec, alias_port::Target};
use serde_json::{Value, json};

use crate::form::{Json, Row, joined, pairs};

pub fn spec(reach: &AliasReach) -> &AliasSpec {
    static NONE: LazyLock<AliasSpec> = LazyLock::new(AliasSpec::default);
    reach.alias.as_ref().and_then(|alias| alias.spec.as_ref()).unwrap_or(&NONE)
}

fn target(port: &AliasPort) -> Value {
    match &port.target {
        Some(Target::TargetName(name)) => name.as_str().into(),
        Some(Target::TargetNumber(number)) => (*number).into(),
        None => port.port.into(),
    }
}

fn exposed(reach: &AliasReach, port: &AliasPort) -> Option<u32> {
    reach.alias.as_ref()?.exposed.get(&port.port).copied()
}

impl Json for AliasReach {
    fn json(&self) -> Value {
        let spec = spec(self);
        let port = |it: &AliasPort| json!({"port": it.port, "to": target(it), "exposed": exposed(self, it)});
        json!({
            "name": spec.name,
            "namespace": spec.namespace,
            "labels": spec.labels,
            "annotations": spec.annotations,
            "selector": spec.selector,
            "ports": Value::from_iter(spec.ports.iter().map(port)),
            "names_tasks": spec.names_tasks,
            "jobs": self.jobs,
            "endpoints": self.endpoints,
            "revision": self.alias.as_ref().map(|alias| alias.revision),
        })
    }
}

impl Row for AliasReach {
    const HEADINGS: &[&str] = &["NAME", "PORTS", "EXPOSED", "SELECTOR", "JOBS", "ENDPOINTS"];

    fn cells(&self) -> Vec<String> {
        let spec = spec(self);
        let port =
            |it: &AliasPort| format!("{}={}", it.port, target(it).to_string().trim_matches('"'));
        vec![
            spec.name.clone(),
            joined(",", spec.ports.iter().map(port)),
            joined(",", spec.ports.iter().filter_map(|port| exposed(self, port))),
            pairs(&spec.selector),
            self.jobs.join(","),
            self.endpoints.to_string(),
        ]
    }
}
