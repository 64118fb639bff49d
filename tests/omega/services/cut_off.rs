//! A node that is cut off from the store, and the task that must never run twice.

use serde_json::json;

use crate::harness::{Auditor, Daemon, Relay, Rows, Sandbox, until};

/// Holds a lock for as long as it lives, and ignores SIGTERM so that it lives to the last moment.
const PRIMARY: &str = r#"
job: db
type: service
on_cut_off: stop-first
stop_grace: 1s
workdir: .
command: |
  exec 9> lock
  flock --nonblock 9 || echo "attempt $OMEGA_ATTEMPT" >> overlaps
  trap '' TERM
  echo $$ > $OMEGA_NODE.pid
  exec sleep 86400
"#;

/// Starts a node that reaches the cell only through a relay.
fn far_node(cell: &Sandbox) -> (Relay, Daemon) {
    let relay = Relay::to(&cell.init(1)[0]);
    cell.server("cell/member-1 --node-timeout 5s");
    let mut config = omega_client::Config::read(&cell.path("cell/agent.toml")).unwrap();
    config.members = vec![relay.address.clone()];
    config.write(&cell.path("far.toml")).unwrap();
    (relay, cell.agent_with("far.toml", "far", ""))
}

#[test]
fn a_stop_first_task_never_runs_twice_and_the_cell_converges_when_its_node_returns() {
    let cell = Sandbox::new();
    let (relay, _agent) = far_node(&cell);
    let auditor = Auditor::start(cell.client());
    cell.deploy(PRIMARY).succeeds();
    let (first, ordinary) = (cell.process_in("far.pid"), cell.start_sleeper("web"));
    cell.agent("near", "");

    relay.cut();
    cell.process_in("near.pid");
    assert!(!first.is_alive());
    assert!(ordinary.is_alive(), "a task under the other policy runs on");

    relay.mend();
    cell.until_listed("nodes far", |node| node["state"] == "ready");
    until("the task that was replaced is stopped", || !ordinary.is_alive());
    cell.wait("web");
    cell.wait("db");
    assert_eq!(cell.get("tasks").column("node"), json!(["near", "near"]));

    // Nor do two overlap when the task is moved on purpose.
    cell.omega("drain near").succeeds();
    cell.wait("db");
    assert_eq!(cell.get("tasks db").column("node"), json!(["far"]));
    assert_eq!(cell.read("overlaps"), "");
    auditor.finish();
}

#[test]
fn a_stop_first_task_stops_in_time_even_if_its_agent_is_dead() {
    let cell = Sandbox::new();
    let (_relay, mut agent) = far_node(&cell);
    cell.deploy(PRIMARY).succeeds();
    let first = cell.process_in("far.pid");
    cell.agent("near", "");

    agent.kill();
    cell.process_in("near.pid");

    assert!(!first.is_alive());
    assert_eq!(cell.read("overlaps"), "");
}
