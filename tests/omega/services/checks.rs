//! Checks, tasks of several processes, and what `describe`, `logs` and `top` show of them.

use std::fs;

use serde_json::json;

use crate::harness::{Rows, Sandbox, checkout, until};

#[test]
fn a_failing_readiness_check_only_hides_a_task_and_a_failing_liveness_check_restarts_it() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.deploy(
        "
        job: web
        type: service
        workdir: .
        command: echo attempt $OMEGA_ATTEMPT; rm -f hung; touch started; exec sleep 86400
        startup: {command: test -e started, interval: 1s, timeout: 30s}
        health: {command: 'test ! -e busy', interval: 100ms, timeout: 30s, failures: 1}
        liveness: {command: 'test ! -e hung', interval: 100ms, timeout: 30s, failures: 1}
        ",
    )
    .succeeds();
    let attempts = || cell.omega("endpoints web").json().column("attempt");
    cell.omega("logs web --previous").exits(1).says("no earlier attempt");

    cell.write("busy", "");
    until("the task leaves the endpoints", || attempts() == json!([]));
    cell.omega("describe web").succeeds().prints("`test ! -e busy`").prints("readiness");
    fs::remove_file(cell.path("busy")).unwrap();
    until("the same attempt is back", || attempts() == json!([1]));

    fs::remove_file(cell.path("started")).unwrap();
    cell.write("hung", "");
    until("another attempt is healthy", || attempts() == json!([2]));
    cell.omega("logs web --previous").succeeds().prints("attempt 1").prints("liveness");
    cell.omega("logs web --attempt 2").succeeds().prints("attempt 2");
}

#[test]
fn describe_says_why_a_task_is_down_and_when_it_starts_again() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply("{job: web, type: service, command: exit 7, rollout: {max_failures: 0}}");

    until("a back-off shows", || {
        let shown = cell.omega("describe web").succeeds().stdout;
        shown.lines().any(|line| line.contains("code 7") && line.contains("starts again in"))
    });
}

#[test]
fn init_steps_sidecars_and_main_processes_share_a_scratch_folder() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.deploy(
        "
        job: pod
        init: {first: echo one > steps, second: echo two >> steps}
        sidecars:
          helper:
            command: echo $WORD >> steps; exec sleep 86400
            env: {WORD: three}
            startup: {command: grep -q three steps, timeout: 30s}
        command: until [ -e more ]; do sleep 0.1; done; cat steps more | xargs
        processes: {other: echo four > next; mv next more}
        ",
    )
    .succeeds();

    cell.omega("logs pod").succeeds().prints("one two three four");
    cell.omega("describe pod").succeeds().prints("second (init)").prints("helper (sidecar)");
    let failed = cell.deploy("{job: early, init: exit 5, command: touch ran, workdir: .}").exits(1);
    failed.says("init step init exited with code 5");
    assert!(!cell.path("ran").exists());
}

#[test]
fn top_shows_what_tasks_really_use() {
    let cell = Sandbox::new();
    cell.up(2, 1);
    cell.deploy("{job: web, type: service, command: sleep 86400 & sleep 86400 & wait}").succeeds();

    let tasks = cell.omega("top web").json();
    assert_eq!(tasks[0]["usage"]["processes"], 3);
    let memory = tasks[0]["usage"]["memory_bytes"].as_u64().unwrap();
    assert!((1..64 << 20).contains(&memory), "{tasks}");
    assert_eq!(tasks[0]["reserved"]["memory_bytes"], 128 << 20);
    cell.omega("top tasks -A").succeeds().prints("NAMESPACE").prints("web/0");
    let nodes = cell.omega("top").json();
    assert_eq!(nodes.column("name"), json!(["node-1", "node-2"]));
    assert_eq!(nodes.column("usage").sum("processes"), 3);
    cell.omega("top nobody").exits(1).says("nobody");
}

#[test]
fn the_example_service_is_valid_and_only_its_job_is_listed() {
    let sandbox = Sandbox::new();
    let jobs = sandbox.omega("validate -f").arg(checkout("examples/service.yaml")).json();
    assert_eq!(jobs.column("name"), json!(["site"]));
}
