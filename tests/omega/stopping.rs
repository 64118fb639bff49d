//! Stopping a job stops every process of its tasks.

use serde_json::json;

use crate::harness::{Rows, Sandbox, until};

/// A parent, a child that leaves at SIGTERM, and a daemon in another session that ignores it.
const FAMILY: &str = r#"
    echo the family is here
    sh -c 'trap "echo the child heard SIGTERM; exit" TERM; echo $$ > child.pid; sleep 86400 & wait' &
    (setsid sh -c 'trap "" TERM; echo $$ > daemon.pid; exec sleep 86400' &)
    echo $$ > parent.pid
    wait
"#;

#[test]
fn cancel_sends_a_whole_tree_sigterm_and_then_sigkill_and_keeps_the_logs() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.write("family.sh", FAMILY);
    cell.apply("{job: family, workdir: ., stop_grace: 5s, command: [sh, family.sh]}");
    let family = ["parent.pid", "child.pid", "daemon.pid"].map(|file| cell.process_in(file));

    assert_eq!(cell.omega("cancel family").json()["state"], "cancelled");
    until("the family has gone", || !family.iter().any(|process| process.is_alive()));

    cell.omega("wait family").exits(1).says("cancelled");
    assert_eq!(cell.get("tasks").column("state"), json!(["cancelled"]));
    let logs = cell.omega("logs family -f").succeeds();
    logs.prints("the family is here").prints("the child heard SIGTERM");
}

#[test]
fn delete_stops_a_job_and_forgets_it() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    let task = cell.start_sleeper("web");

    cell.omega("delete web").succeeds();

    assert_eq!(cell.get("jobs"), json!([]));
    until("the task has gone", || !task.is_alive());
}

#[test]
fn killing_up_leaves_no_task_or_supervisor() {
    let cell = Sandbox::new();
    let mut up = cell.up(2, 1);
    let task = cell.start_sleeper("web");
    assert!(cell.processes().contains(&task));

    up.kill();

    until("nothing is left", || cell.processes().is_empty());
}
