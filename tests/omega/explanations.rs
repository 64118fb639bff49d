//! `omega explain` always has an answer.

use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox, eventually};

/// A new job has nothing to explain until the controllers have seen it.
#[track_caller]
fn explained(cell: &Sandbox, job: &str, obstacle: &str) -> Value {
    eventually(&format!("{job} is held back by {obstacle}"), || {
        Some(cell.omega("explain").arg(job).json()).filter(|it| it["obstacle"] == obstacle)
    })
}

#[test]
fn every_node_is_counted_under_its_reason_now_and_in_the_past() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    cell.add_node("busy", "cpu=4,memory=8Gi");
    cell.add_node("small-1", "cpu=1,memory=8Gi");
    cell.add_node("small-2", "cpu=1,memory=8Gi");
    cell.apply("{job: wide, tasks: 2, resources: {cpu: 3}, command: 'true'}");

    let then = explained(&cell, "wide", "no_fit");
    assert_eq!(then["unplaced"], 1);
    assert_eq!(then["nodes"].row("misfit", "too_small")["nodes"], 2);
    assert_eq!(then["nodes"].row("misfit", "full")["subject"], "cpu");
    assert_eq!(then["nodes"].sum("nodes"), 3);

    cell.add_node("spare", "cpu=4,memory=8Gi");
    assert_eq!(explained(&cell, "wide", "none")["unplaced"], 0);
    let past = cell.omega(&format!("explain wide --at {}", then["revision"])).json();
    assert_eq!(json!([past["obstacle"], past["nodes"]]), json!(["no_fit", then["nodes"]]));
}

#[test]
fn an_absent_scheduler_and_a_dependency_are_named() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.write(
        "jobs.yaml",
        "
        - {job: first, scheduler: nobody, command: 'true'}
        - {job: second, after: [first], command: 'true'}
        - {job: huge, resources: {memory: 1Ti}, command: 'true'}
        ",
    );

    cell.omega("apply -f jobs.yaml").succeeds().says("nobody").says("huge");

    explained(&cell, "first", "no_scheduler");
    cell.omega("explain first").succeeds().prints("nobody");
    explained(&cell, "second", "dependency");
    cell.omega("explain second").succeeds().prints("first");
    assert_eq!(explained(&cell, "huge", "no_fit")["fits_empty_cell"], false);
}
