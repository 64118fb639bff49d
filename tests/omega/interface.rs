//! What scripts rely on: JSON keys, exit codes, and a task's environment.

use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox};

/// Checks the keys that are expected, and allows more.
#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(key), Some(value), "{key} in {actual}");
    }
}

#[test]
fn validate_lists_the_jobs_in_file_order_without_a_cell() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "jobs.yaml",
        "
        - {job: web, type: service, tasks: 3, resources: {cpu: 250m, memory: 1G}, command: serve}
        - {job: array, x-owner: ada, command: compute}
        ",
    );

    let jobs = sandbox.omega("validate -f jobs.yaml").json();

    assert_eq!(jobs.column("name"), json!(["web", "array"]));
    assert_eq!(jobs.column("type"), json!(["service", "batch"]));
    assert_eq!(jobs.column("tasks"), json!([3, 1]));
    assert_eq!(jobs.column("cpu_millis"), json!([250, 100]));
    assert_eq!(jobs.column("memory_bytes"), json!([1_000_000_000, 128 << 20]));
    assert_eq!(jobs.column("ignored"), json!([[], ["x-owner"]]));
}

#[test]
fn get_lists_each_kind_now_and_at_a_revision() {
    let cell = Sandbox::new();
    cell.up(1, 2);
    let applied = &cell.apply("{job: hello, labels: {team: ml}, command: 'true'}")[0];
    cell.apply("{job: other, namespace: lab, command: 'true'}");
    cell.wait("hello");

    let job = json!({"name": "hello", "id": applied["id"], "state": "succeeded"});
    assert_has(&cell.get("jobs")[0], job);
    let task =
        json!({"job": "hello", "index": 0, "attempt": 1, "node": "node-1", "state": "succeeded"});
    assert_has(&cell.get("tasks --job hello")[0], task);
    let member = json!({"address": cell.config().members[0], "leader": true});
    assert_has(&cell.get("members")[0], member);
    assert_has(&cell.get("nodes")[0], json!({"name": "node-1", "state": "ready"}));
    assert_eq!(cell.get("schedulers").column("name"), json!(["batch", "mapreduce", "service"]));
    assert_eq!(cell.omega("describe hello").json()["name"], "hello");

    let names = |flags: &str| cell.get(&format!("jobs {flags}")).column("name");
    assert_eq!(names(""), json!(["hello"]));
    assert_eq!(names("-n lab"), json!(["other"]));
    assert_eq!(names("-A"), json!(["hello", "other"]));
    assert_eq!(names("-A -l team=ml"), json!(["hello"]));
    let then = cell.get(&format!("jobs -A --at {}", applied["revision"]));
    assert_eq!(then.column("state"), json!(["pending"]));
}

#[test]
fn exit_codes_tell_failure_from_misuse_from_a_time_out() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply("{job: endless, command: sleep 86400}");

    cell.omega("run --wait -- true").exits(0);
    cell.omega("run --wait -- false").exits(1);
    cell.omega("wait nobody").exits(1).says("nobody");
    cell.omega("get gadgets").exits(2).says("gadgets");
    cell.omega("run --memory 512m -- true").exits(2).says("512Mi");
    cell.omega("wait endless --timeout 100ms").exits(3);
    assert_eq!(cell.get("jobs endless")[0]["ended_at_ms"], json!(null));
}

#[test]
fn run_starts_in_this_folder_and_passes_on_only_the_variables_asked_for() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.write("here", "this folder\n");

    let run = cell.omega("run --name show --wait --env GIVEN=1 --env PASSED -- sh -c");
    let shown = run.arg("cat here; env").env("PASSED", "2").env("PRIVATE", "3").succeeds();

    let lines: Vec<_> = shown.stdout.lines().collect();
    for line in [
        "this folder",
        "GIVEN=1",
        "PASSED=2",
        "OMEGA_JOB=show",
        "OMEGA_JOB_ID=1",
        "OMEGA_NAMESPACE=default",
        "OMEGA_TASK_INDEX=0",
        "OMEGA_TASK_COUNT=1",
        "OMEGA_ATTEMPT=1",
        "OMEGA_NODE=node-1",
    ] {
        assert!(lines.contains(&line), "{line} is missing: {shown}");
    }
    assert!(!shown.stdout.contains("PRIVATE") && !shown.stdout.contains("OMEGA_CONFIG"), "{shown}");
}

#[test]
fn nodes_on_one_machine_give_out_different_ports() {
    let cell = Sandbox::new();
    cell.up(2, 1);
    cell.apply("{job: web, tasks: 2, gang: true, max_per_node: 1, ports: [http], command: env}");
    cell.wait("web");

    let tasks = cell.get("tasks");
    let ports = [0, 1].map(|index| &tasks[index]["ports"]["http"]);
    assert_ne!(ports[0], ports[1]);
    cell.omega("logs web/1").succeeds().prints(&format!("OMEGA_PORT_HTTP={}\n", ports[1]));
}
