//! Sums up a cell.

use std::collections::BTreeMap;

use omega_cell::{Cell, Node};
use omega_proto::v1::{JobTotals, NodeTotals, Resources, Scheduler, SchedulerLoad, State};

pub(super) fn nodes(cell: &Cell) -> NodeTotals {
    let mut totals = NodeTotals::default();
    for node in cell.nodes() {
        if !node.is_ready() {
            totals.lost += 1;
            continue;
        }
        *if node.cordon().is_some() { &mut totals.cordoned } else { &mut totals.ready } += 1;
        add(totals.capacity.get_or_insert_default(), node.capacity());
        add(totals.reserved.get_or_insert_default(), node.used().resources());
    }
    totals
}

fn add(total: &mut Resources, more: &omega_cell::Resources) {
    for (name, amount) in more.iter() {
        let sum = match name {
            "cpu" => total.cpu_millis.get_or_insert(0),
            "memory" => total.memory_bytes.get_or_insert(0),
            "gpu" => total.gpu_millis.get_or_insert(0),
            custom => total.custom.entry(custom.into()).or_default(),
        };
        *sum = sum.saturating_add(amount);
    }
}

pub(super) fn jobs(cell: &Cell) -> JobTotals {
    let mut totals = JobTotals::default();
    for job in cell.jobs() {
        *match job.state() {
            State::Unspecified | State::Pending => &mut totals.pending,
            State::Running => &mut totals.running,
            State::Succeeded => &mut totals.succeeded,
            State::Failed => &mut totals.failed,
            State::Cancelled => &mut totals.cancelled,
        } += 1;
    }
    totals
}

pub(super) fn schedulers(cell: &Cell) -> Vec<SchedulerLoad> {
    let idle = |scheduler| SchedulerLoad { scheduler: Some(scheduler), ..Default::default() };
    let mut loads: BTreeMap<_, _> =
        cell.schedulers().map(|it| (it.name.as_str(), idle(it.clone()))).collect();
    for job in cell.jobs().filter(|job| job.is_active()) {
        let (name, counts) = (job.spec().scheduler(), job.counts());
        let absent = || idle(Scheduler { name: name.into(), ..Default::default() });
        let load = loads.entry(name).or_insert_with(absent);
        load.unplaced_jobs += u64::from(counts.demand > 0);
        load.unplaced_tasks += u64::from(counts.demand);
        load.placed_tasks += u64::from(counts.live);
    }
    loads.into_values().collect()
}

pub(super) fn tasks_by_scheduler(cell: &Cell, node: &Node) -> BTreeMap<String, u32> {
    let mut tasks = BTreeMap::<_, u32>::new();
    for attempt in cell.attempts_on(node.id()).filter(|attempt| attempt.is_live()) {
        *tasks.entry(attempt.spec().scheduler()).or_default() += 1;
    }
    tasks.into_iter().map(|(name, count)| (name.into(), count)).collect()
}
