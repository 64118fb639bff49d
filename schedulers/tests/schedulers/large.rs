//! In a cell too large to score every node, a search still finds the few that matter.

use omega_schedulers::kit::TestCell;

use crate::{cell, counts};

const NODE: &str = "cpu=4,memory=8Gi";

/// A thousand nodes, of which `n500` alone is in zone `b` and has an SSD.
fn large_cell() -> TestCell {
    let mut cell = cell();
    cell.add_nodes(499, NODE, "zone=a");
    cell.add_nodes(1, NODE, "zone=b,disk=ssd");
    cell.add_nodes(500, NODE, "zone=a");
    cell
}

#[test]
fn rules_find_one_node_in_a_thousand() {
    let mut cell = large_cell();
    cell.submit("selects", "type: service, selector: {disk: ssd}");
    cell.submit("excludes", "type: service, selector: zone!=a");
    cell.submit("prefers", "prefer: {disk: ssd}");
    cell.submit("near", "near: selects");
    cell.settle();
    cell.submit("drawn", "type: service, near: [{job: selects, soft: true}]");
    cell.submit("spreads", "type: service, tasks: 2");
    cell.settle();
    for job in ["selects", "excludes", "prefers", "near", "drawn"] {
        assert_eq!(cell.nodes_of(job), ["n500"], "{job}");
    }
    assert_eq!(counts(&cell, "spreads", "zone"), [1, 1]);
}

#[test]
fn the_last_holes_are_found_among_nodes_that_lack_cpu_or_memory() {
    let mut cell = large_cell();
    cell.submit("cpu", "type: service, tasks: 500, resources: {cpu: 4, memory: 1Gi}");
    cell.submit("memory", "type: service, tasks: 497, resources: {cpu: 1, memory: 8Gi}");
    cell.settle();
    cell.submit("web", "type: service, tasks: 2, resources: {cpu: 3, memory: 2Gi}");
    cell.submit("array", "tasks: 5, resources: {cpu: 3, memory: 2Gi}");
    cell.settle();
    assert_eq!((cell.live("web").len(), cell.live("array").len()), (2, 1));
}

#[test]
fn the_one_best_effort_task_is_the_victim() {
    let mut cell = large_cell();
    cell.submit("array", "tasks: 999, resources: {cpu: 4}");
    cell.submit("spare", "priority: best-effort, resources: {cpu: 4}");
    cell.settle();
    assert_eq!(cell.live("spare").len(), 1);
    cell.submit("web", "type: service");
    cell.settle();
    assert_eq!((cell.live("spare").len(), cell.totals("service").evictions), (0, 1));
}

#[test]
fn an_array_is_packed_as_tightly_as_in_a_small_cell() {
    let mut cell = large_cell();
    cell.submit("array", "tasks: 1200, resources: {cpu: 1}");
    cell.settle();
    assert_eq!(counts(&cell, "array", ""), [4; 300]);
}
