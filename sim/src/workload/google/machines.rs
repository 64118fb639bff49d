//! Turns machine events into nodes, and what happens to them.

use std::collections::HashMap;

use super::{Origin, Remarks, amounts, cells, time};
use crate::workload::{Amounts, Node, NodeEvent};

pub(super) struct Event {
    pub(super) at_us: u64,
    origin: Origin,
    machine: u64,
    /// Otherwise it is added or updated.
    removed: bool,
    capacity: Option<Amounts>,
}

impl Event {
    pub(super) fn parse(line: &str, origin: Origin) -> Option<Self> {
        let [at, machine, kind, _platform, cpu, memory] = cells(line)?;
        let removed = match kind {
            "0" | "2" => false,
            "1" => true,
            _ => return None,
        };
        let (machine, capacity) = (machine.parse().ok()?, amounts(cpu, memory)?);
        Some(Self { at_us: time(at)?, origin, machine, removed, capacity })
    }
}

/// Events up to `start` make the cell that the run begins with.
pub(super) fn nodes(
    events: &[Event],
    start: u64,
    remarks: &mut Remarks,
) -> (Vec<Node>, Vec<NodeEvent>) {
    let (mut nodes, mut indexes) = (Vec::new(), HashMap::new());
    for event in events {
        let Some(capacity) = event.capacity else { continue };
        indexes.entry(event.machine).or_insert_with(|| {
            let name = format!("machine-{}", event.machine);
            nodes.push(Node { present: false, ..Node::new(name, capacity) });
            nodes.len() - 1
        });
    }
    let mut sizes: Vec<_> = nodes.iter().map(|node| node.capacity).collect();
    let mut changes = Vec::new();
    for event in events {
        let Some(&index) = indexes.get(&event.machine) else {
            remarks.skip(event.origin, "events of machines whose size is never given");
            continue;
        };
        if event.capacity.is_none() && !event.removed {
            remarks.repair(event.origin, "machines added with no size take it from another event");
        }
        sizes[index] = event.capacity.unwrap_or(sizes[index]);
        if event.at_us <= start {
            (nodes[index].present, nodes[index].capacity) = (!event.removed, sizes[index]);
        } else {
            let capacity = (!event.removed).then_some(sizes[index]);
            changes.push(NodeEvent::new(event.at_us - start, index as u32, capacity));
        }
    }
    (nodes, changes)
}
