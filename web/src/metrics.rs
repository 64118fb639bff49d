//! Prometheus metrics: what a process measures of itself, and from a member the cell's totals too.

use std::{io, net::TcpListener};

use axum::{Router, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use omega_proto::v1::{Error, GetStatusRequest, GetStatusResponse, Reason, SchedulerLoad};
use omega_views::resources::amounts;
use prometheus::{
    TEXT_FORMAT, TextEncoder,
    proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType},
};

use crate::{
    answer::Answer,
    call::{Call, LOCAL},
};

/// Serves `/metrics` for a process that is no member, to anyone who reaches the listener.
pub async fn serve_metrics(listener: TcpListener) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let routes = Router::new().route("/metrics", get(async || expose(Vec::new())));
    axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await
}

/// It asks no leader, since metrics matter most when there is none.
pub(crate) async fn of_member(call: Call) -> Answer {
    let status = call.cells()?.get_status(GetStatusRequest { consistency: LOCAL }).await?;
    expose([of_cell(status.get_ref()), of_schedulers(&status.get_ref().schedulers)].concat())
}

fn expose(mut families: Vec<MetricFamily>) -> Answer {
    families.extend(prometheus::gather());
    families.retain(|family| !family.get_metric().is_empty());
    let text = TextEncoder::new().encode_to_string(&families);
    let text = text.map_err(|error| Error::new(Reason::Internal, error.to_string()))?;
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}

fn of_cell(status: &GetStatusResponse) -> Vec<MetricFamily> {
    let (store, nodes) =
        (status.store.clone().unwrap_or_default(), status.nodes.clone().unwrap_or_default());
    let (jobs, paused) = (status.jobs.unwrap_or_default(), store.cell.is_some_and(|it| it.paused));
    let one = |name, help, value: u64| family(name, help, "", [("", value as f64)]);
    let by_state = |name, help, counts: &[(&str, u32)]| {
        family(name, help, "state", counts.iter().map(|&(state, count)| (state, count.into())))
    };
    let (capacity, reserved) = (amounts(&nodes.capacity), amounts(&nodes.reserved));
    let resource = |name, help, resource, unit: f64| {
        let amounts = [("capacity", &capacity), ("reserved", &reserved)];
        family(name, help, "of", amounts.map(|(of, it)| (of, it.get(resource) as f64 / unit)))
    };
    vec![
        one("omega_store_revision", "The revision that this member has.", status.revision),
        one("omega_store_term", "Raft's term, which each election raises.", store.term),
        one("omega_store_leader", "The id of the leader, or 0 if there is none.", store.leader_id),
        one("omega_store_members", "The members.", store.members.len() as u64),
        one(
            "omega_store_silent_members",
            "Those that do not answer.",
            store.silent_ids.len() as u64,
        ),
        one("omega_cell_paused", "Whether the cell is paused after a restore.", paused.into()),
        by_state(
            "omega_cell_nodes",
            "The nodes.",
            &[("ready", nodes.ready), ("cordoned", nodes.cordoned), ("lost", nodes.lost)],
        ),
        by_state(
            "omega_cell_jobs",
            "The runs that the cell keeps.",
            &[
                ("pending", jobs.pending),
                ("running", jobs.running),
                ("succeeded", jobs.succeeded),
                ("failed", jobs.failed),
                ("cancelled", jobs.cancelled),
            ],
        ),
        resource("omega_cell_cpus", "The CPUs of the nodes that are not lost.", "cpu", 1000.0),
        resource("omega_cell_memory_bytes", "Their memory.", "memory", 1.0),
        resource("omega_cell_gpus", "Their GPUs.", "gpu", 1000.0),
    ]
}

fn of_schedulers(loads: &[SchedulerLoad]) -> Vec<MetricFamily> {
    let each = |name, help, value: fn(&SchedulerLoad, &omega_proto::v1::Scheduler) -> u64| {
        let named = loads.iter().filter_map(|load| Some((load, load.scheduler.as_ref()?)));
        let values = named.map(|(load, it)| (it.name.as_str(), value(load, it) as f64));
        family(&format!("omega_scheduler_{name}"), help, "scheduler", values)
    };
    vec![
        each("instances", "Its instances that hold a lease.", |_, it| it.instances.len() as u64),
        each("unplaced_jobs", "Its jobs with a task that waits.", |load, _| load.unplaced_jobs),
        each("unplaced_tasks", "Its tasks that wait for a node.", |load, _| load.unplaced_tasks),
        each("placed_tasks", "Its attempts that hold room.", |load, _| load.placed_tasks),
        each("commits_total", "Its transactions that were accepted whole.", |_, it| it.commits),
        each("conflicts_total", "Its transactions that lost a race.", |_, it| it.conflicts),
        each("invalid_total", "Its transactions with an invalid claim.", |_, it| it.invalid),
        each("claims_accepted_total", "Its claims that were accepted.", |_, it| it.claims_accepted),
        each("claims_refused_total", "Its claims that were refused.", |_, it| it.claims_refused),
        each("rescues_total", "Its claims that an alternate node took.", |_, it| it.rescues),
        each("evictions_total", "The attempts that its claims evicted.", |_, it| it.evictions),
    ]
}

/// A counter if its name says so, and else a gauge. An empty `label` is none.
fn family<'a>(
    name: &str,
    help: &str,
    label: &str,
    values: impl IntoIterator<Item = (&'a str, f64)>,
) -> MetricFamily {
    let is_counter = name.ends_with("_total");
    let metric = |(labelled, value): (&str, f64)| {
        let (mut metric, mut pair) = (Metric::default(), LabelPair::default());
        pair.set_name(label.into());
        pair.set_value(labelled.into());
        metric.set_label(Vec::from_iter((!label.is_empty()).then_some(pair)));
        // The encoder reads the one that the family's type names.
        let (mut counter, mut gauge) = (Counter::default(), Gauge::default());
        counter.set_value(value);
        gauge.set_value(value);
        metric.set_counter(counter);
        metric.set_gauge(gauge);
        metric
    };
    let mut family = MetricFamily::default();
    family.set_name(name.into());
    family.set_help(help.into());
    family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_metric(values.into_iter().map(metric).collect());
    family
}
