//! A job that has waited too long gets room reserved, and shorter work backfills around it.

use omega_proto::v1::Reservation;
use omega_schedulers::{built_in, kit::TestCell};

use crate::cell;

const NODE: &str = "cpu=4,memory=8Gi";
const GANG: &str = "gang: true, tasks: 12, resources: {cpu: 1}";
const MINUTE: u64 = 60_000;

fn reservation(cell: &TestCell, job: &str) -> Option<Reservation> {
    cell.cell().reservation(cell.job(job).id()).cloned()
}

fn reserved_nodes(cell: &TestCell, job: &str) -> Vec<u32> {
    reservation(cell, job).into_iter().flat_map(|it| it.rooms).map(|room| room.node_id).collect()
}

fn wait(cell: &mut TestCell, ms: u64) {
    cell.advance(ms);
    cell.settle();
}

/// `long` fills `n1` for an hour and `short` half of `n2` for ten minutes. `big` needs a whole node.
fn big_waits() -> TestCell {
    let mut cell = cell();
    cell.add_node("n1", NODE, "name=n1");
    cell.add_node("n2", NODE, "name=n2");
    cell.submit("long", "selector: {name: n1}, time_limit: 1h, resources: {cpu: 4}");
    cell.submit("short", "selector: {name: n2}, time_limit: 10m, resources: {cpu: 2}");
    cell.settle();
    cell.submit("big", "resources: {cpu: 4}");
    cell.settle();
    cell
}

#[test]
fn after_a_minute_room_is_reserved_where_it_comes_soonest() {
    let mut cell = big_waits();
    wait(&mut cell, MINUTE - 1);
    assert_eq!(reservation(&cell, "big"), None);
    wait(&mut cell, 1);
    assert_eq!(reserved_nodes(&cell, "big"), [2]);
    let end_ms = cell.cell().latest_end_ms(&cell.live("short")[0]);
    assert_eq!(reservation(&cell, "big").map(|it| it.starts_at_ms), end_ms);
    assert_eq!(cell.reason("big").unwrap(), "room is reserved for it on 1 node");
}

#[test]
fn only_work_that_ends_in_time_backfills() {
    let mut cell = big_waits();
    wait(&mut cell, MINUTE);
    cell.submit("endless", "resources: {cpu: 1}");
    cell.submit("slow", "time_limit: 10m, resources: {cpu: 1}");
    cell.submit("quick", "time_limit: 5m, tasks: 3, resources: {cpu: 1}");
    cell.settle();
    assert_eq!(["endless", "slow", "quick"].map(|job| cell.live(job).len()), [0, 0, 2]);

    cell.finish("quick", 2);
    wait(&mut cell, 5 * MINUTE);
    assert!(cell.live("quick").is_empty(), "five minutes no longer fit");
    cell.finish("short", 1);
    cell.settle();
    assert_eq!((cell.nodes_of("big"), reservation(&cell, "big")), (vec!["n2".into()], None));
}

#[test]
fn a_parked_job_backfills_though_one_of_its_size_ahead_of_it_cannot() {
    let mut cell = big_waits();
    wait(&mut cell, MINUTE);
    cell.submit("first", "time_limit: 1m, resources: {cpu: 2}");
    cell.submit("endless", "resources: {cpu: 2}");
    cell.submit("second", "time_limit: 1m, resources: {cpu: 2}");
    cell.settle();
    cell.finish("first", 1);
    cell.settle();
    assert_eq!(cell.nodes_of("second"), ["n2"]);
}

#[test]
fn the_end_of_a_reservation_wakes_the_jobs_of_other_schedulers() {
    let mut cell = big_waits();
    wait(&mut cell, MINUTE);
    cell.submit("other", "scheduler: service, selector: {name: n2}, resources: {cpu: 1}");
    cell.settle();
    assert!(cell.live("other").is_empty());
    cell.finish("long", 1);
    cell.settle();
    assert_eq!((cell.live("big").len(), cell.live("other").len()), (1, 1));
}

#[test]
fn a_reservation_moves_to_where_room_now_comes_sooner() {
    let mut cell = big_waits();
    wait(&mut cell, MINUTE);
    cell.add_node("n3", NODE, "name=n3");
    let brief = "priority: 150, selector: {name: n3}, time_limit: 2m, resources: {cpu: 1}";
    cell.submit("brief", brief);
    wait(&mut cell, 5000);
    assert_eq!(reserved_nodes(&cell, "big"), [3]);
}

#[test]
fn a_reservation_with_no_known_start_is_renewed() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "");
    cell.submit("endless", "resources: {cpu: 1}");
    cell.submit("big", "parameters: {reserve_after: 0s}, resources: {cpu: 4}");
    cell.settle();
    for _ in 0..20 {
        cell.advance(MINUTE);
        assert_eq!(reserved_nodes(&cell, "big"), [1]);
        cell.settle();
    }
}

#[test]
fn a_higher_priority_takes_the_one_reservation_over() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "");
    cell.submit("endless", "priority: 150, resources: {cpu: 1}");
    cell.submit("plain", "resources: {cpu: 4}");
    wait(&mut cell, MINUTE);
    assert_eq!(reserved_nodes(&cell, "plain"), [1]);
    cell.submit("urgent", "priority: 150, resources: {cpu: 4}");
    wait(&mut cell, MINUTE);
    assert_eq!((reserved_nodes(&cell, "urgent"), reservation(&cell, "plain")), (vec![1], None));
}

#[test]
fn a_job_that_can_never_fit_gets_none_and_holds_back_no_other() {
    let mut cell = cell();
    cell.add_nodes(3, NODE, "");
    cell.submit("endless", "resources: {cpu: 1}");
    cell.submit("huge", "gang: true, tasks: 13, resources: {cpu: 1}");
    cell.submit("large", GANG);
    wait(&mut cell, MINUTE);
    assert_eq!(reservation(&cell, "huge"), None);
    assert_eq!(reserved_nodes(&cell, "large"), [1, 2, 3]);
    assert!(cell.reason("huge").unwrap().starts_with("it gets no reservation"));
}

#[test]
fn a_bad_reserve_after_is_pointed_out() {
    let mut cell = cell();
    cell.submit("big", "parameters: {reserve_after: soon}");
    cell.settle();
    assert!(cell.reason("big").unwrap().contains("reserve_after must be a duration"));
}

#[test]
fn a_gang_that_must_share_a_rack_reserves_in_one() {
    let mut cell = cell();
    cell.add_nodes(2, NODE, "rack=small");
    cell.add_nodes(3, NODE, "rack=large");
    cell.submit("endless", "selector: {rack: large}, resources: {cpu: 1}");
    cell.submit("mpi", &format!("{GANG}, near: [{{job: mpi, label: rack}}]"));
    wait(&mut cell, MINUTE);
    assert_eq!(reserved_nodes(&cell, "mpi"), [3, 4, 5]);
}

#[test]
fn two_gangs_from_two_schedulers_run_one_after_the_other() {
    let mut cell = cell();
    cell.start("other", built_in("batch").unwrap());
    cell.add_nodes(5, NODE, "");
    cell.submit("filler", "tasks: 20, resources: {cpu: 1}");
    cell.settle();
    cell.submit("one", GANG);
    cell.submit("two", &format!("scheduler: other, {GANG}"));
    let mut history = Vec::new();
    for _ in 0..30 {
        cell.finish("filler", 1);
        wait(&mut cell, MINUTE);
        history.push(["one", "two"].map(|gang| cell.live(gang).len()));
        ["one", "two"].into_iter().for_each(|gang| cell.finish(gang, 12));
    }
    history.retain(|&live| live != [0, 0]);
    history.sort();
    assert_eq!(history, [[0, 12], [12, 0]]);
}

#[test]
fn an_endless_stream_of_small_jobs_does_not_starve_a_gang() {
    for (scheduler, nodes) in [("batch", 5), ("service", 5), ("batch", 100)] {
        let mut cell = cell();
        cell.add_nodes(nodes, "cpu=2,memory=8Gi", "");
        let small = format!("scheduler: {scheduler}, tasks: {}, resources: {{cpu: 1}}", nodes / 5);
        (0..12).for_each(|n| cell.submit(&format!("small-{n}"), &small));
        cell.settle();
        cell.submit(
            "gang",
            &format!("gang: true, tasks: {}, resources: {{cpu: 2}}", nodes * 3 / 5),
        );
        let started = (12..60).any(|n| {
            let mut jobs = (0..n).map(|n| format!("small-{n}"));
            let oldest = jobs.find(|job| !cell.live(job).is_empty()).unwrap();
            cell.finish(&oldest, nodes);
            cell.submit(&format!("small-{n}"), &small);
            wait(&mut cell, 10_000);
            !cell.live("gang").is_empty()
        });
        assert!(started, "starved by {scheduler} on {nodes} nodes");
    }
}
