//! What nodes and tasks really use, beside what is reserved.

use omega_cell::{Resources, show_bytes};
use omega_proto::v1::{NodeUsage, TaskUsage, Usage};
use serde_json::{Value, json};

use super::{given, node, resources::amounts, task};
use crate::form::{Json, Row, joined};

fn cpu(millis: u64) -> String {
    format!("{millis}m")
}

/// A measured size is no round number, and its last digits are noise.
fn memory(bytes: u64) -> String {
    match bytes {
        0..0x10_0000 => show_bytes(bytes.next_multiple_of(1 << 10)),
        _ => format!("{}Mi", bytes >> 20),
    }
}

/// Spells `250m (12%)`.
fn share(amount: u64, of: u64, show: fn(u64) -> String) -> String {
    match (u128::from(amount) * 100).checked_div(of.into()) {
        Some(percent) => format!("{} ({percent}%)", show(amount)),
        None => show(amount),
    }
}

/// CPU and memory as shares of `of`, or two empty cells if they are not known.
fn shares(usage: Option<Usage>, of: &Resources) -> [String; 2] {
    let cells = |usage: Usage| {
        [
            share(usage.cpu_millis, of.cpu_millis, cpu),
            share(usage.memory_bytes, of.memory_bytes, memory),
        ]
    };
    usage.map(cells).unwrap_or_default()
}

fn capacity(usage: &NodeUsage) -> Resources {
    let spec = usage.node.as_ref().and_then(|node| node.spec.as_ref());
    spec.map(|spec| amounts(&spec.capacity)).unwrap_or_default()
}

impl Json for Usage {
    fn json(&self) -> Value {
        json!({
            "cpu_millis": self.cpu_millis,
            "memory_bytes": self.memory_bytes,
            "processes": self.processes,
        })
    }
}

impl Json for NodeUsage {
    fn json(&self) -> Value {
        let node = self.node.clone().unwrap_or_default();
        json!({
            "name": node::name(&node),
            "tasks": node.tasks,
            "usage": self.tasks.json(),
            "machine": self.machine.json(),
            "reserved": amounts(&node.reserved).json(),
            "capacity": capacity(self).json(),
            "unavailable": given(&self.unavailable),
        })
    }
}

impl Row for NodeUsage {
    const HEADINGS: &[&str] =
        &["NAME", "TASKS", "CPU", "MEMORY", "RESERVED", "MACHINE-CPU", "MACHINE-MEMORY"];

    fn cells(&self) -> Vec<String> {
        let node = self.node.clone().unwrap_or_default();
        let [tasks_cpu, tasks_memory] = shares(self.tasks, &capacity(self));
        vec![
            node::name(&node).into(),
            node.tasks.to_string(),
            tasks_cpu,
            tasks_memory,
            amounts(&node.reserved).to_string(),
            joined("", self.machine.map(|it| cpu(it.cpu_millis))),
            joined("", self.machine.map(|it| memory(it.memory_bytes))),
        ]
    }
}

impl Json for TaskUsage {
    fn json(&self) -> Value {
        let task = self.task.clone().unwrap_or_default();
        json!({
            "job": task.job,
            "namespace": task.namespace,
            "stage": task.stage,
            "index": task.index,
            "attempt": task.attempt,
            "node": task.node,
            "usage": self.usage.json(),
            "reserved": amounts(&self.reserved).json(),
        })
    }
}

impl Row for TaskUsage {
    const HEADINGS: &[&str] =
        &["TASK", "ATTEMPT", "NODE", "CPU", "MEMORY", "PROCESSES", "RESERVED"];

    fn cells(&self) -> Vec<String> {
        let (task, reserved) = (self.task.clone().unwrap_or_default(), amounts(&self.reserved));
        let [cpu, memory] = shares(self.usage, &reserved);
        vec![
            task::title(&task.job, &task.stage, task.index),
            task.attempt.to_string(),
            task.node,
            cpu,
            memory,
            joined("", self.usage.map(|it| it.processes)),
            reserved.to_string(),
        ]
    }
}
