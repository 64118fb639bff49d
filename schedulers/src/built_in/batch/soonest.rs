//! Finds the nodes on which room for a job comes soonest, by the time limits of what runs there.

use std::collections::BTreeMap;

use omega_cell::{Attempt, Cell, Fit, Job, Node, NodeId, Spec, priority::may_evict};
use omega_proto::v1::{Affinity, ReservedRoom};

use crate::Draft;

/// The nodes that are compared, beyond two for each task.
const SPARE_NODES: usize = 64;

/// The end of a task that has no time limit.
const UNKNOWN: u64 = u64::MAX;

pub(super) struct Opening {
    pub(super) rooms: Vec<ReservedRoom>,
    /// The present, if it is not known.
    pub(super) starts_at_ms: u64,
}

/// Room for one task, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    free_at_ms: u64,
    /// How much of it is in use, in thousandths of a task.
    lacking: u64,
    /// Its place among the nodes that were found, which begin with those already reserved.
    order: usize,
    node: NodeId,
}

/// Whether room is all that a job needs of a node. If it depends on where other tasks run, room
/// could be kept for it where it may never start.
pub(super) fn is_plannable(spec: &Spec) -> bool {
    let rules = spec.placement();
    let near = rules.near.iter().filter(|rule| !rule.soft).count();
    !spec.is_system()
        && near == usize::from(togetherness(spec).is_some())
        && rules.avoid.iter().all(|rule| rule.soft)
        && rules.spread.iter().all(|rule| rule.soft)
}

/// Nothing, if the job would not fit beside the services and reservations that there are.
pub(super) fn opening(draft: &mut Draft, job: &Job, now_ms: u64) -> Option<Opening> {
    let tasks = job.tasks_at_once() as usize;
    let nodes = draft.reservable_nodes(job, 2 * tasks + SPARE_NODES);
    let cell = draft.cell();
    let mut domains = BTreeMap::<&str, Vec<Slot>>::new();
    for (order, node) in nodes.into_iter().filter_map(|id| cell.node(id)).enumerate() {
        if let Some(domain) = domain(job.spec(), node) {
            domains.entry(domain).or_default().extend(slots(cell, job, node, order, now_ms));
        }
    }
    let best_of = |mut slots: Vec<Slot>| {
        slots.sort_unstable();
        slots.truncate(tasks);
        (slots.len() == tasks).then_some(slots)
    };
    let slots = domains.into_values().filter_map(best_of).min_by(|a, b| a.last().cmp(&b.last()))?;

    let mut counts = BTreeMap::new();
    slots.iter().for_each(|slot| *counts.entry(slot.node.0).or_default() += 1);
    let rooms = counts.into_iter().map(|(node_id, tasks)| ReservedRoom { node_id, tasks });
    let starts_at_ms = Some(slots.last()?.free_at_ms).filter(|&at_ms| at_ms != UNKNOWN);
    Some(Opening { rooms: rooms.collect(), starts_at_ms: starts_at_ms.unwrap_or(now_ms) })
}

/// The rule that keeps a gang in one domain.
fn togetherness(spec: &Spec) -> Option<&Affinity> {
    let mut rules = spec.placement().near.iter();
    rules.find(|rule| spec.is_gang() && !rule.soft && rule.job == spec.name())
}

fn domain<'a>(spec: &Spec, node: &'a Node) -> Option<&'a str> {
    match togetherness(spec).map(|rule| rule.label.as_str()) {
        None => Some(""),
        Some("") => Some(node.name()),
        Some(label) => node.labels().get(label).map(String::as_str),
    }
}

/// A node's slots, as one task after another ends.
fn slots(cell: &Cell, job: &Job, node: &Node, order: usize, now_ms: u64) -> Vec<Slot> {
    let spec = job.spec();
    let live = cell.attempts_on(node.id()).filter(|attempt| attempt.is_live());
    let mut ends: Vec<_> = live.filter_map(|it| Some((end_ms(cell, spec, it)?, it))).collect();
    ends.sort_by_key(|&(end_ms, _)| end_ms);
    let (mut ends, mut free_at_ms) = (ends.into_iter(), now_ms);

    let mut free: Vec<_> =
        spec.needs().iter().map(|(resource, need)| (resource, need, node.free(resource))).collect();
    let mut slots = Vec::new();
    for tasks in 1..=most_tasks(job, node) {
        if Fit::check_reservable(cell, job, node, tasks).is_err() {
            break;
        }
        let wanted =
            |resource, need: u64| need * u64::from(tasks) + promised(cell, job, node, resource);
        while free.iter().any(|&(resource, need, free)| free < wanted(resource, need)) {
            let Some((end_ms, attempt)) = ends.next() else { return slots };
            free_at_ms = free_at_ms.max(end_ms);
            free.iter_mut().for_each(|(it, _, free)| *free += attempt.spec().needs().get(it));
        }
        let lacking = free.iter().map(|&(resource, need, _)| {
            wanted(resource, need).saturating_sub(node.free(resource)).saturating_mul(1000)
                / need.max(1)
        });
        slots.push(Slot {
            free_at_ms,
            lacking: lacking.max().unwrap_or(0),
            order,
            node: node.id(),
        });
    }
    slots
}

/// When an attempt's room comes to a job. A service's never does, and the job's own is no gain.
fn end_ms(cell: &Cell, spec: &Spec, attempt: &Attempt) -> Option<u64> {
    if attempt.spec().job() == spec.job() {
        None
    } else if may_evict(spec.priority(), attempt.priority()) {
        Some(0)
    } else {
        attempt.spec().is_finite().then(|| cell.latest_end_ms(attempt).unwrap_or(UNKNOWN))
    }
}

/// What other jobs have reserved of a resource on a node.
fn promised(cell: &Cell, job: &Job, node: &Node, resource: &str) -> u64 {
    let others = cell.reserved_on(node.id()).filter(|(holder, ..)| holder.id() != job.id());
    others.map(|(holder, _, tasks)| holder.spec().needs().get(resource) * u64::from(tasks)).sum()
}

/// The bounds on a job's tasks on one node that sums of resources do not show.
fn most_tasks(job: &Job, node: &Node) -> u32 {
    let spec = job.spec();
    let by_rule = Some(spec.placement().max_per_node).filter(|&most| most > 0);
    let by_port = spec.ports().iter().any(|port| port.number > 0).then_some(1);
    let (devices, share) = (node.capacity().gpu_shape().0 as u32, spec.needs().gpu_shape().1);
    let by_device = 1000u32.checked_div(share).map(|each| each * devices);
    [by_rule, by_port, by_device].into_iter().flatten().fold(job.tasks_at_once(), u32::min)
}
