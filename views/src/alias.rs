//! An alias and where it leads.

use std::sync::LazyLock;

use omega_proto::v1::{AliasPort, AliasReach, AliasSpec, alias_port::Target};
use serde_json::{Value, json};

use super::cell;
use crate::form::{Json, Row, fields, joined, pairs};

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

/// Spells `80=http`.
fn route(port: &AliasPort) -> String {
    format!("{}={}", port.port, target(port).to_string().trim_matches('"'))
}

pub fn details(reach: &AliasReach) -> String {
    let spec = spec(reach);
    let on_nodes = |port: &AliasPort| {
        Some(format!("{} on port {} of every node", port.port, exposed(reach, port)?))
    };
    let jobs = if reach.jobs.is_empty() { "none".into() } else { reach.jobs.join(", ") };
    fields([
        ("Name", spec.name.clone()),
        ("Namespace", spec.namespace.clone()),
        ("Labels", pairs(&spec.labels)),
        ("Annotations", pairs(&spec.annotations)),
        ("Selector", pairs(&spec.selector)),
        ("Ports", joined(", ", spec.ports.iter().map(route))),
        ("Exposed", joined(", ", spec.ports.iter().filter_map(on_nodes))),
        ("Names tasks", cell(&spec.names_tasks)),
        ("Jobs", jobs),
        ("Endpoints", reach.endpoints.to_string()),
    ])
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
        vec![
            spec.name.clone(),
            joined(",", spec.ports.iter().map(route)),
            joined(",", spec.ports.iter().filter_map(|port| exposed(self, port))),
            pairs(&spec.selector),
            self.jobs.join(","),
            self.endpoints.to_string(),
        ]
    }
}

#[test]
fn details_say_where_each_port_leads() {
    let named =
        AliasPort { port: 80, target: Some(Target::TargetName("http".into())), expose: Some(0) };
    let spec = AliasSpec {
        name: "shop".into(),
        selector: [("app".into(), "shop".into())].into(),
        ports: vec![named, AliasPort { port: 81, ..Default::default() }],
        ..Default::default()
    };
    let alias =
        omega_proto::v1::Alias { spec: Some(spec), revision: 1, exposed: [(80, 30080)].into() };
    let reach = AliasReach { alias: Some(alias), jobs: vec!["blue".into()], endpoints: 3 };
    let expected = [
        "Name:       shop",
        "Selector:   app=shop",
        "Ports:      80=http, 81=81",
        "Exposed:    80 on port 30080 of every node",
        "Jobs:       blue",
        "Endpoints:  3",
    ];
    assert_eq!(details(&reach), expected.join("\n"));
}
