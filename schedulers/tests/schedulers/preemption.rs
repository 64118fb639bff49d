//! Higher priorities evict only when they must, and no more than they need.

use omega_schedulers::forecast;

use crate::cell;

const NODE: &str = "cpu=4,memory=8Gi";

#[test]
fn a_service_takes_what_it_needs_from_a_full_cell_and_then_evictions_stop() {
    let mut cell = cell();
    cell.add_nodes(4, NODE, "");
    cell.submit("array", "tasks: 30, resources: {cpu: 1}");
    cell.settle();
    cell.submit("web", "type: service, tasks: 2, resources: {cpu: 2}");
    cell.settle();
    assert_eq!((cell.live("web").len(), cell.live("array").len()), (2, 12));

    while cell.job("array").is_active() {
        cell.finish("array", 5);
        cell.settle();
    }
    assert_eq!(cell.job("array").counts().succeeded, 30);
    assert_eq!(cell.totals("service").evictions, 4);
}

#[test]
fn nothing_is_evicted_while_a_node_has_room() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "disk=ssd");
    cell.submit("array", "tasks: 4, resources: {cpu: 1}");
    cell.settle();
    cell.add_nodes(1, NODE, "");
    cell.submit("web", "type: service, tasks: 3, prefer: {disk: ssd}");
    cell.settle();
    assert_eq!(cell.nodes_of("web"), ["n2"; 3]);
}

#[test]
fn one_large_victim_goes_before_several_small_ones() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=9,memory=8Gi", "");
    cell.submit("small", "tasks: 4, resources: {cpu: 500m}");
    cell.submit("large", "resources: {cpu: 2}");
    cell.submit("huge", "resources: {cpu: 5}");
    cell.settle();
    cell.submit("web", "type: service, resources: {cpu: 2}");
    cell.settle();
    assert_eq!(["small", "large", "huge"].map(|job| cell.live(job).len()), [4, 0, 1]);
}

#[test]
fn the_lowest_priority_goes_first_unless_it_would_not_help() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "");
    cell.submit("spare", "priority: best-effort, tasks: 2, resources: {cpu: 500m}");
    cell.submit("work", "resources: {cpu: 3}");
    cell.settle();
    cell.submit("small", "type: service, resources: {cpu: 500m}");
    cell.settle();
    assert_eq!(["spare", "work"].map(|job| cell.live(job).len()), [1, 1]);

    cell.submit("large", "type: service, resources: {cpu: 3}");
    cell.settle();
    assert_eq!(["spare", "work"].map(|job| cell.live(job).len()), [1, 0]);
    assert_eq!(cell.totals("service").evictions, 2);
}

#[test]
fn a_gang_costs_all_its_tasks() {
    let mut cell = cell();
    cell.add_nodes(4, NODE, "");
    cell.submit("gang", "gang: true, tasks: 3, resources: {cpu: 4}");
    cell.submit("pair", "tasks: 2, resources: {cpu: 2}");
    cell.settle();
    cell.submit("web", "type: service, resources: {cpu: 4}");
    cell.settle();
    assert_eq!(["gang", "pair"].map(|job| cell.live(job).len()), [3, 0]);
}

#[test]
fn the_room_of_an_evicted_gang_goes_to_jobs_that_wait() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "");
    cell.submit("gang", "gang: true, tasks: 2, resources: {cpu: 4}");
    cell.submit("waiting", "resources: {cpu: 4}");
    cell.settle();
    cell.submit("urgent", "priority: 150, resources: {cpu: 4}");
    cell.settle();
    assert_eq!(["gang", "waiting", "urgent"].map(|job| cell.live(job).len()), [0, 1, 1]);
}

#[test]
fn a_gang_that_cannot_be_whole_evicts_nobody() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "");
    cell.submit("spare", "priority: best-effort, tasks: 8, resources: {cpu: 1}");
    cell.settle();
    cell.submit("gang", "gang: true, tasks: 3, ports: {mpi: 7000}, resources: {cpu: 1}");
    cell.settle();
    assert_eq!((cell.live("spare").len(), cell.totals("batch").evictions), (8, 0));
}

#[test]
fn production_never_evicts_production() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "");
    cell.submit("old", "type: service, resources: {cpu: 4}");
    cell.settle();
    cell.submit("new", "type: service, priority: 250");
    cell.settle();
    let reason = "no node can take a task of cpu=100m,memory=128Mi, even by evicting";
    assert_eq!(cell.reason("new").unwrap(), reason);
}

#[test]
fn the_holder_of_a_port_is_the_victim() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "");
    cell.submit("holder", "ports: {http: 8080}");
    cell.submit("others", "tasks: 5");
    cell.settle();
    cell.submit("web", "type: service, ports: {http: 8080}");
    cell.settle();
    assert_eq!(["holder", "others", "web"].map(|job| cell.live(job).len()), [0, 5, 1]);
}

#[test]
fn a_forecast_shows_placements_and_evictions_of_the_named_jobs_only() {
    let mut cell = cell();
    cell.add_nodes(20, NODE, "");
    cell.submit("array", "tasks: 800");
    cell.settle();
    cell.submit("web", "type: service, tasks: 600");
    cell.submit("other", "type: service");

    let after = forecast(cell.cell(), &[cell.job("web").id()]);
    let live = |job| after.job(cell.job(job).id()).unwrap().counts().live;
    assert_eq!(["web", "array", "other"].map(live), [600, 200, 0]);
}
