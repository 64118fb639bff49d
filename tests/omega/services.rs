//! A service is kept running, whichever process dies.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Rows, Sandbox, until};

#[test]
fn a_task_that_dies_is_restarted() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    let first = cell.start_sleeper("web");

    first.signal(Signal::SIGKILL);
    let task =
        cell.until_listed("tasks", |task| task["attempt"] == 2 && task["state"] == "running");

    assert_eq!(task["failures"], 1);
    assert_eq!(cell.wait("web")["healthy"], true);
    until("the task has a new process", || cell.process_in("web.pid") != first);
}

#[test]
fn tasks_of_a_killed_agent_are_placed_elsewhere_and_stopped_when_it_is_back() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --node-timeout 8s");
    let mut doomed = cell.agent("doomed", "");
    let stranded = cell.start_sleeper("web");
    cell.agent("spare", "");

    doomed.kill();
    cell.until_listed("nodes doomed", |node| node["state"] == "lost");
    let moved = cell.until_listed("tasks", |task| task["node"] == "spare");
    assert_eq!(moved["failures"], 0);
    cell.wait("web");
    assert!(stranded.is_alive());

    cell.agent("doomed", "");
    until("the replaced task is stopped", || !stranded.is_alive());
}

#[test]
fn a_new_agent_adopts_the_tasks_of_the_last() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --node-timeout 1h");
    let mut agent = cell.agent("node-1", "");
    let task = cell.start_sleeper("web");

    agent.kill();
    cell.agent("node-1", "");
    cell.omega("run --name probe --wait -- true").succeeds();

    assert!(task.is_alive());
    assert_eq!(cell.get("tasks web").column("attempt"), json!([1]));
    cell.omega("cancel web").succeeds();
    until("the adopted task is stopped", || !task.is_alive());
}
