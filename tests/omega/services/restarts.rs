//! A service is kept running, whichever process dies.

use std::collections::HashSet;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Auditor, Rows, Sandbox, until};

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
fn a_new_agent_adopts_a_service_and_reports_once_a_task_that_ended_while_there_was_none() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --node-timeout 1h");
    let mut agent = cell.agent("node-1", "");
    let service = cell.start_sleeper("web");
    let script =
        "echo ran >> runs; echo $$ > once.pid; until [ -e go ]; do sleep 0.1; done; exit 42";
    cell.apply(&format!("{{job: once, workdir: ., command: '{script}'}}"));
    let batch = cell.process_in("once.pid");

    agent.kill();
    cell.write("go", "");
    until("the batch task ends", || !batch.is_alive());
    let auditor = Auditor::start(cell.client());
    cell.agent("node-1", "");
    cell.omega("wait once").exits(1).says("code 42");
    cell.omega("run --name probe --wait -- true").succeeds();

    assert_eq!(cell.wait("web")["healthy"], true);
    assert!(service.is_alive() && cell.process_in("web.pid") == service);
    assert_eq!(cell.get("tasks").column("attempt"), json!([1, 1, 1]));
    assert_eq!(cell.get("tasks once")[0]["exit_code"], 42);
    assert_eq!(cell.read("runs"), "ran\n");
    let endings = auditor.finish().into_iter().filter_map(|cell| {
        cell.attempts_of(cell.job_named("default", "once")?.id()).last()?.ending().cloned()
    });
    assert_eq!(HashSet::<_>::from_iter(endings).len(), 1);

    cell.omega("cancel web").succeeds();
    until("the adopted task is stopped", || !service.is_alive());
}
