//! The service scheduler spreads replicas and follows a job's rules.

use omega_proto::v1::NodeSpec;

use crate::{cell, counts};

const NODE: &str = "cpu=4,memory=8Gi";

#[test]
fn replicas_spread_over_zones_and_then_over_nodes() {
    let mut cell = cell();
    cell.add_nodes(6, NODE, "zone=a");
    cell.add_nodes(2, NODE, "zone=b");
    cell.add_nodes(2, NODE, "zone=c");
    cell.submit("web", "type: service, tasks: 6");
    cell.settle();
    assert_eq!(counts(&cell, "web", "zone"), [2, 2, 2]);
    assert_eq!(counts(&cell, "web", ""), [1; 6]);
}

#[test]
fn a_lost_replica_returns_to_the_zone_that_lacks_one() {
    let mut cell = cell();
    ["zone=a", "zone=b", "zone=c"].into_iter().for_each(|zone| cell.add_nodes(2, NODE, zone));
    cell.submit("web", "type: service, tasks: 3");
    cell.settle();
    cell.lose_node(&cell.nodes_of("web")[0]);
    cell.settle();
    assert_eq!(counts(&cell, "web", "zone"), [1, 1, 1]);
}

#[test]
fn a_preference_outweighs_spreading_and_gives_way_when_there_is_no_room() {
    let mut cell = cell();
    cell.add_node("fast", NODE, "disk=ssd");
    cell.add_node("slow", NODE, "");
    cell.submit("db", "type: service, tasks: 5, resources: {cpu: 1}, prefer: {disk: ssd}");
    cell.settle();
    assert_eq!(cell.nodes_of("db"), ["fast", "fast", "fast", "fast", "slow"]);
}

#[test]
fn soft_rules_draw_jobs_together_and_apart() {
    let mut cell = cell();
    cell.add_nodes(3, NODE, "row=a");
    cell.add_nodes(3, NODE, "row=b");
    cell.submit("db", "type: service, selector: {row: a}");
    cell.settle();
    cell.submit("cache", "type: service, near: [{job: db, soft: true}]");
    cell.submit("copy", "type: service, tasks: 4, avoid: [{job: db, label: row, soft: true}]");
    cell.submit("even", "tasks: 4, spread: [{label: row, soft: true}]");
    cell.settle();
    assert_eq!(cell.nodes_of("cache"), cell.nodes_of("db"));
    assert!(cell.nodes_of("copy").iter().all(|node| node.as_str() >= "n4"));
    assert_eq!(counts(&cell, "even", "row"), [2, 2]);
}

#[test]
fn a_hard_spread_waits_for_the_domain_that_is_full() {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=1,memory=8Gi", "zone=a");
    cell.add_nodes(4, NODE, "zone=b");
    cell.submit("web", "type: service, tasks: 6, resources: {cpu: 1}, spread: zone");
    cell.settle();
    assert_eq!(counts(&cell, "web", "zone"), [1, 2]);

    cell.add_nodes(1, NODE, "zone=a");
    cell.settle();
    assert_eq!(counts(&cell, "web", "zone"), [3, 3]);
}

#[test]
fn only_a_job_that_tolerates_a_taint_uses_the_node() {
    let mut cell = cell();
    cell.register_node(NodeSpec {
        name: "spot".into(),
        taints: [("spot".into(), "yes".into())].into(),
        capacity: omega_jobfile::parse::resources(NODE).ok(),
        ..Default::default()
    });
    cell.submit("shy", "type: service");
    cell.submit("bold", "type: service, tolerate: [spot]");
    cell.settle();
    assert_eq!((cell.live("shy").len(), cell.live("bold").len()), (0, 1));
}

#[test]
fn a_system_job_runs_on_each_matching_node_even_a_full_or_a_new_one() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "os=linux");
    cell.add_nodes(1, NODE, "");
    cell.submit("filler", "tasks: 12, resources: {cpu: 1}");
    cell.settle();
    cell.submit("logs", "type: system, selector: {os: linux}");
    cell.settle();
    assert_eq!(cell.nodes_of("logs"), ["n1", "n2"]);
    assert_eq!(cell.totals("service").evictions, 2);

    cell.add_nodes(1, NODE, "os=linux");
    cell.settle();
    assert_eq!(cell.nodes_of("logs"), ["n1", "n2", "n4"]);
}

#[test]
fn an_update_by_surge_leaves_the_replicas_as_spread_as_they_were() {
    for rule in ["", "spread: zone", "max_per_node: 1"] {
        let mut cell = cell();
        ["zone=a", "zone=b", "zone=c"].into_iter().for_each(|zone| cell.add_nodes(2, NODE, zone));
        for release in ["one", "two"] {
            cell.submit("web", &format!("type: service, tasks: 3, env: {{V: {release}}}, {rule}"));
            for _ in 0..3 {
                cell.settle();
                cell.make_healthy("web");
            }
        }
        assert!(cell.live("web").iter().all(|attempt| attempt.spec().version() == 2));
        assert_eq!(counts(&cell, "web", "zone"), [1, 1, 1], "with {rule:?}");
    }
}
