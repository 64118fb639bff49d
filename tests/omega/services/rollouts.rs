//! Releases: rolling updates, rollbacks, and the commands that make new versions.

use serde_json::{Value, json};

use super::web::{self, BROKEN, Traffic};
use crate::harness::{Auditor, Rows, Sandbox, until};

const CAREFUL: &str = "rollout: {max_surge: 1, max_unavailable: 0}";
/// Only for a release that is meant to fail: on a busy machine a good one could miss it too.
const IMPATIENT: &str = "rollout: {max_surge: 1, max_unavailable: 0, progress_deadline: 2s}";

#[test]
fn no_request_fails_through_an_update_a_broken_release_and_a_drain() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --node-timeout 1h");
    cell.agent("front", "");
    let mut others = [("left", "127.0.0.2"), ("right", "127.0.0.3")]
        .map(|(node, host)| (node, cell.agent(node, &format!("--expose-on {host} --stop-tasks"))));
    let (address, expose) = web::exposed(&cell);
    let release = |name, rollout| web::job(name, &format!("tasks: 3\n{expose}\n{rollout}"));
    cell.deploy(&release("one", CAREFUL)).succeeds();
    let (auditor, traffic) = (Auditor::start(cell.client()), Traffic::to(&address));
    traffic.reaches_only("one");

    cell.deploy(&release("two", CAREFUL)).succeeds();
    traffic.reaches_only("two");

    let broken = cell.deploy(&release(BROKEN, IMPATIENT)).exits(1);
    broken.says("version 3 failed, and was rolled back to version 2");
    traffic.reaches_only("two");

    let nodes = || cell.omega("endpoints web").json().column("node");
    let serves = |node: &str| nodes().rows().contains(&node.into());
    let (node, agent) = others.iter_mut().find(|(node, _)| serves(node)).unwrap();
    cell.omega("drain").arg(*node).succeeds().prints("is drained");
    assert!(!serves(node));
    agent.stop();
    traffic.reaches_only("two");

    for cell in auditor.finish() {
        let counts = cell.job_named("default", "web").unwrap().counts();
        assert!(counts.ready >= 3 && counts.live <= 4, "{counts:?} at {}", cell.revision());
    }
}

#[test]
fn killing_the_leader_changes_nothing_about_how_a_rollout_ends() {
    let cell = Sandbox::new();
    cell.init(3);
    let start =
        |member| cell.server(&format!("cell/member-{member} --node-timeout 1h --schedulers none"));
    let mut servers = [1, 2, 3].map(start);
    cell.omega("scheduler service --config cell/scheduler.toml").start();
    cell.agent("node-1", "");
    // Each task of a release is healthy once the test says so, which holds a rollout half way.
    let release = |name: &str| {
        format!(
            "job: web
type: service
tasks: 3
workdir: .
command: until [ -e go-{name}-$OMEGA_TASK_INDEX ]; do sleep 0.1; done; . ./go-{name}-$OMEGA_TASK_INDEX; exec sleep 86400
health: {{command: test -e up-{name}-$OMEGA_TASK_INDEX, interval: 200ms, timeout: 30s}}
rollout: {{max_surge: 1, max_unavailable: 0, max_failures: 2}}"
        )
    };
    let let_start = |name, index, script: &str| {
        cell.write("next", script.replace("UP", &format!("up-{name}-{index}")));
        std::fs::rename(cell.path("next"), cell.path(&format!("go-{name}-{index}"))).unwrap();
    };
    (0..3).for_each(|index| let_start("one", index, "touch UP"));
    cell.deploy(&release("one")).succeeds();

    let mut interrupt = |name, rest_do| {
        let_start(name, 0, "touch UP");
        let mut waiting = cell.deploy(&release(name)).start();
        cell.until_listed("jobs", |job| job["stages"][0]["up_to_date"] == 1);
        let leader = cell.leader();
        servers[leader - 1].kill();
        (1..3).for_each(|index| let_start(name, index, rest_do));
        let ended = waiting.wait();
        servers[leader - 1] = start(leader);
        ended.code()
    };
    assert_eq!(interrupt("two", "touch UP"), Some(0));
    assert_eq!(cell.omega("endpoints web").json().column("attempt"), json!([2, 2, 2]));
    assert_eq!(interrupt("three", "exit 1"), Some(1));

    let job = cell.omega("describe web").json();
    assert_eq!(
        (&job["healthy"], &job["failed_rollout"]["rolled_back_to"]),
        (&json!(true), &json!(2))
    );
    assert!(job["spec"]["task"]["command"].to_string().contains("go-two"));
    assert_eq!(cell.omega("history web").json().column("spec_version"), json!([1, 2, 3, 4]));
}

#[test]
fn scale_restarts_nothing_restart_everything_and_rollback_brings_a_release_back() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    let release = |name| web::job(name, "stop_delay: 0s");
    let endpoints = || cell.omega("endpoints web").json();
    let answers = || -> Value {
        let call = |it: &Value| web::call(it["addresses"]["http"].as_str().unwrap()).unwrap();
        endpoints().rows().iter().map(call).collect()
    };
    cell.deploy(&release("one")).succeeds();
    let watch = cell.omega("endpoints web --watch -o json").start().once_it_says("\n");
    cell.omega("rollback web").exits(1).says("version");

    cell.omega("scale web 2 --wait").succeeds();
    assert_eq!(endpoints().column("attempt"), json!([1, 1]));
    cell.omega("restart web --wait").succeeds();
    assert_eq!(endpoints().column("attempt"), json!([2, 2]));
    cell.deploy(&release("two")).succeeds();
    assert_eq!(answers(), json!(["two", "two"]));
    assert_eq!(cell.omega("rollback web --wait").json()["healthy"], true);
    assert_eq!(answers(), json!(["one", "one"]));
    cell.omega("rollback web --to 4 --wait").succeeds();
    assert_eq!(answers(), json!(["two", "two"]));
    cell.omega("rollback web --to 99").exits(1).says("99");

    let history = cell.omega("history web").json();
    assert_eq!(history.column("spec_version"), json!([1, 2, 3, 4, 5, 6]));
    assert_eq!(history[3]["changed_fields"], json!(["task.env"]));
    assert_eq!(cell.omega("scale web --tasks 0").json()["effect"], "updated");
    until("the watch shows that none is left", || watch.output().ends_with("\n[]\n"));
    let first: Value = serde_json::from_str(watch.output().lines().next().unwrap()).unwrap();
    assert_eq!(first.column("attempt"), json!([1]));

    cell.omega("run --name batch -- sleep 86400").succeeds();
    cell.omega("scale batch 2").run().says("service");
    cell.omega("scale web").exits(2);
}

#[test]
fn a_wait_fails_only_for_the_update_that_it_waits_for() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.deploy(&web::job("one", "")).succeeds();
    let crash =
        "{job: web, type: service, command: 'echo no database; exit 3', rollout: {max_failures: 1";

    let undone = cell.deploy(&format!("{crash}}}}}")).exits(1);
    undone.says("rolled back to version 1").says("code 3").says("| no database");
    assert_eq!(cell.omega("logs web --previous").succeeds().stdout, "no database\n");
    cell.omega("wait web").succeeds().says("earlier, version 2 failed");
    cell.omega("scale web 2 --wait").succeeds();
    cell.omega("describe web").succeeds().prints("version 2 failed");

    let stopped = cell.deploy(&format!("{crash}, auto_rollback: false}}}}")).exits(1);
    stopped.says("its rollout has stopped").says("no database");
    cell.omega("wait web").exits(1).says("its rollout has stopped");
    cell.omega("rollback web --wait").succeeds();
}

#[test]
fn up_once_gives_up_on_a_service_that_is_never_healthy() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", web::job(BROKEN, IMPATIENT));

    sandbox.omega("up --once web.yaml").exits(1).says("job/web: version 1 failed");

    assert_eq!(sandbox.processes(), []);
}
