//! Taking nodes away.

use serde_json::json;

use crate::harness::{Rows, Sandbox, until};

#[test]
fn a_drain_waits_for_a_disruption_budget_and_leaves_system_tasks() {
    let cell = Sandbox::new();
    cell.up(2, 1);
    cell.omega("cordon node-2").succeeds();
    cell.apply(
        "- {job: db, type: service, disruption_budget: 0, command: exec sleep 86400}
- {job: monitor, type: system, command: exec sleep 86400}",
    );
    cell.wait("db");
    cell.omega("drain node-1 nod-2").exits(1).says("nod-2");
    assert_eq!(cell.get("nodes node-1")[0]["cordon"], json!(null));

    until("the drain says what it waits for", || {
        let held = cell.omega("drain node-1 --timeout 300ms").exits(3);
        held.stderr.contains("node/node-1 waits for task/db/0: its successor is not placed")
    });
    cell.omega("get nodes").succeeds().prints("draining");
    assert_eq!(cell.omega("endpoints db").json().column("node"), json!(["node-1"]));

    cell.omega("uncordon node-2").succeeds();
    assert_eq!(cell.omega("drain node-1").json()[0]["drained"], true);
    assert_eq!(cell.omega("endpoints db").json().column("node"), json!(["node-2"]));
    cell.wait("monitor");
    assert_eq!(cell.get("tasks monitor").row("node", "node-1")["attempt"], 1);
}

#[test]
fn a_node_that_has_left_can_be_deleted_and_its_logs_say_why_they_are_gone() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --node-timeout 1h");
    let mut agent = cell.agent("node-1", "--stop-tasks");
    cell.omega("run --name hello --wait -- echo hello").succeeds();
    cell.omega("delete node node-1").exits(1);

    assert_eq!(cell.omega("drain node-1 --no-wait").json()[0]["drained"], false);
    agent.stop();
    cell.until_listed("nodes", |node| node["state"] == "lost");
    cell.omega("logs hello").exits(1).says("node-1");
    cell.omega("delete node node-1").succeeds();

    assert_eq!(cell.get("nodes"), json!([]));
}
