//! What a user declared for a job.

mod container;
pub mod processes;
mod rollout;

use omega_cell::{
    priority, show_bytes, show_millis,
    spec::{show_requirement, show_selectors},
};
use omega_proto::v1::{
    Affinity, CutOff, JobSpec, Limits, MapReduceSpec, Placement, Port, Requirement, Schedule,
    Spread, TaskSpec, Toleration,
};
use serde_json::{Value, json};

use super::{cell, given, resources::amounts};
use crate::form::{Json, dashed_word, fields, joined, pairs, span, word};

/// Every setting that is in force, under the key that job files use for it.
pub fn details(spec: &JobSpec) -> String {
    let task = spec.task.clone().unwrap_or_default();
    let work = spec.mapreduce.clone().unwrap_or_default();
    let rules = spec.placement.clone().unwrap_or_default();
    let times = spec.schedule.clone().unwrap_or_default();
    let band = priority::band_name(priority::band(spec.priority()));
    let time = |millis: u64| joined("", given(&millis).copied().map(span));
    let what = [
        ("type", word(spec.r#type())),
        ("labels", pairs(&spec.labels)),
        ("annotations", pairs(&spec.annotations)),
        ("tasks", joined("", spec.tasks)),
        ("priority", format!("{} ({band})", spec.priority())),
        ("scheduler", spec.scheduler.clone()),
        ("parameters", pairs(&spec.parameters)),
        ("after", spec.after.join(", ")),
        ("schedule", times.cron.clone()),
        ("time_zone", times.time_zone.clone()),
        ("overlap", joined("", given(&times.overlap()).map(word))),
        ("command", command(&task.command)),
        ("env", pairs(&task.env)),
    ];
    let needs = [
        ("workdir", task.workdir.clone()),
        ("resources", amounts(&task.resources).to_string()),
        ("limits", limits(task.limits.unwrap_or_default())),
        ("ports", joined(", ", task.ports.iter().map(port))),
        ("expose", pairs(&spec.expose)),
    ];
    let rest = [
        ("stop_delay", time(task.stop_delay_ms())),
        ("stop_grace", span(task.stop_grace_ms())),
        ("rollout", joined("", spec.rollout.as_ref().map(rollout::settings))),
        ("disruption_budget", joined("", spec.disruption_budget.as_ref().map(rollout::portion))),
        ("on_cut_off", joined("", given(&spec.on_cut_off()).map(dashed_word))),
        ("retries", cell(&spec.retries)),
        ("max_failures", joined("", spec.max_failures)),
        ("time_limit", time(spec.time_limit_ms)),
        ("deadline", time(spec.deadline_ms)),
        ("parallelism", cell(&spec.parallelism)),
        ("gang", cell(&spec.gang)),
        ("input", work.input.join(", ")),
        ("map", command(&work.map)),
        ("combine", command(&work.combine)),
        ("reduce", command(&work.reduce)),
        ("split_size", joined("", given(&work.split_size_bytes).copied().map(show_bytes))),
        ("reducers", cell(&work.reducers)),
        ("workers", cell(&work.workers)),
        ("output", work.output.clone()),
        ("overwrite", cell(&work.overwrite)),
        ("selector", joined(",", rules.selector.iter().map(show_requirement))),
        ("any_of", show_selectors(&rules.any_of)),
        ("prefer", joined(",", rules.prefer.iter().map(show_requirement))),
        ("tolerate", joined(", ", rules.tolerations.iter().map(toleration))),
        ("spread", joined(", ", rules.spread.iter().map(spread))),
        ("near", joined(", ", rules.near.iter().map(affinity))),
        ("avoid", joined(", ", rules.avoid.iter().map(affinity))),
        ("max_per_node", cell(&rules.max_per_node)),
        ("gpu_models", rules.gpu_models.join(", ")),
    ];
    let (imports, checks) = (processes::imports(&task.imports), processes::checks(&task.health));
    let container = container::lines(task.container.as_deref())
        .chain(container::sandbox(task.sandbox.as_deref()));
    fields(what.into_iter().chain(container).chain(imports).chain(needs).chain(checks).chain(rest))
}

/// As a job file has it: a string for the shell, or else a list.
fn command(words: &[String]) -> String {
    match words {
        [] => String::new(),
        [shell, flag, script] if shell == "sh" && flag == "-c" => script.trim_end().into(),
        _ => format!("{words:?}"),
    }
}

fn limits(limits: Limits) -> String {
    let cpu = limits.cpu_millis.map(|millis| format!("cpu={}", show_millis(millis)));
    let memory = limits.memory_bytes.map(|bytes| format!("memory={}", show_bytes(bytes)));
    let processes = limits.processes.map(|count| format!("processes={count}"));
    joined(",", [cpu, memory, processes].into_iter().flatten())
}

fn port(port: &Port) -> String {
    match (port.container_port, port.number) {
        (0, 0) => port.name.clone(),
        (number, 0) | (0, number) => format!("{}={number}", port.name),
        (inner, host) => format!("{}={inner} ({host} on the node)", port.name),
    }
}

fn toleration(rule: &Toleration) -> String {
    joined("=", [&rule.taint].into_iter().chain(&rule.value))
}

fn spread(rule: &Spread) -> String {
    format!("{} within {}{}", rule.label, rule.max_skew, softness(rule.soft))
}

fn affinity(rule: &Affinity) -> String {
    let domain = given(&rule.label).map_or("node", String::as_str);
    format!("{} by {domain}{}", rule.job, softness(rule.soft))
}

fn softness(soft: bool) -> &'static str {
    if soft { " (soft)" } else { "" }
}

impl Json for JobSpec {
    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "namespace": self.namespace,
            "labels": self.labels,
            "annotations": self.annotations,
            "type": word(self.r#type()),
            "scheduler": self.scheduler,
            "parameters": self.parameters,
            "tasks": self.tasks,
            "priority": self.priority,
            "task": self.task.json(),
            "placement": self.placement.json(),
            "after": self.after,
            "retries": self.retries,
            "max_failures": self.max_failures,
            "time_limit_ms": given(&self.time_limit_ms),
            "deadline_ms": given(&self.deadline_ms),
            "parallelism": given(&self.parallelism),
            "gang": self.gang,
            "mapreduce": self.mapreduce.json(),
            "schedule": self.schedule.json(),
            "rollout": self.rollout.json(),
            "disruption_budget": self.disruption_budget.json(),
            "on_cut_off": dashed_word(given(&self.on_cut_off()).unwrap_or(&CutOff::Replace)),
            "expose": self.expose,
        })
    }
}

impl Json for TaskSpec {
    fn json(&self) -> Value {
        let port = |port: &Port| json!({"name": port.name, "number": given(&port.number), "container_port": given(&port.container_port)});
        json!({
            "command": self.command,
            "env": self.env,
            "workdir": given(&self.workdir),
            "resources": amounts(&self.resources).json(),
            "limits": self.limits.json(),
            "ports": Value::from_iter(self.ports.iter().map(port)),
            "stop_grace_ms": self.stop_grace_ms,
            "stop_delay_ms": self.stop_delay_ms,
            "health": self.health.json(),
            "imports": self.imports.json(),
            "processes": self.processes.json(),
            "container": self.container.as_deref().map(Json::json),
            "sandbox": self.sandbox.as_deref().map(Json::json),
        })
    }
}

impl Json for Limits {
    fn json(&self) -> Value {
        json!({
            "cpu_millis": self.cpu_millis,
            "memory_bytes": self.memory_bytes,
            "processes": self.processes,
        })
    }
}

impl Json for Schedule {
    fn json(&self) -> Value {
        json!({"cron": self.cron, "time_zone": self.time_zone, "overlap": word(self.overlap())})
    }
}

impl Json for MapReduceSpec {
    fn json(&self) -> Value {
        json!({
            "input": self.input,
            "map": self.map,
            "combine": given(&self.combine),
            "reduce": self.reduce,
            "split_size_bytes": self.split_size_bytes,
            "reducers": self.reducers,
            "workers": given(&self.workers),
            "output": self.output,
            "overwrite": self.overwrite,
        })
    }
}

impl Json for Placement {
    fn json(&self) -> Value {
        let toleration = |rule: &Toleration| json!({"taint": rule.taint, "value": rule.value});
        json!({
            "selector": self.selector.json(),
            "any_of": Value::from_iter(self.any_of.iter().map(|it| it.requirements.json())),
            "prefer": self.prefer.json(),
            "tolerations": Value::from_iter(self.tolerations.iter().map(toleration)),
            "spread": self.spread.json(),
            "near": self.near.json(),
            "avoid": self.avoid.json(),
            "max_per_node": given(&self.max_per_node),
            "gpu_models": self.gpu_models,
        })
    }
}

impl Json for Requirement {
    fn json(&self) -> Value {
        json!({"label": self.label, "operator": word(self.operator()), "values": self.values})
    }
}

impl Json for Spread {
    fn json(&self) -> Value {
        json!({"label": self.label, "max_skew": self.max_skew, "soft": self.soft})
    }
}

impl Json for Affinity {
    fn json(&self) -> Value {
        json!({"job": self.job, "label": given(&self.label), "soft": self.soft})
    }
}

#[test]
fn json_spells_a_choice_as_a_job_file_does() {
    let spec = JobSpec { on_cut_off: CutOff::StopFirst.into(), ..Default::default() };
    assert_eq!(spec.json()["on_cut_off"], "stop-first");
}
