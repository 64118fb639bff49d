//! What a batch user relies on: holds, reruns, gangs, schedules, huge arrays and broken nodes.

use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox, until};

/// The lines that tasks added to a file, in no order of their own.
fn sorted_lines(cell: &Sandbox, file: &str) -> Vec<String> {
    let mut lines: Vec<_> = cell.read(file).lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn a_held_job_finishes_what_runs_and_starts_no_more_until_it_is_released() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply(
        "
        job: steps
        tasks: 3
        parallelism: 1
        workdir: .
        command: echo $OMEGA_TASK_INDEX >> ran; until [ -e gate ]; do sleep 0.05; done
        ",
    );
    until("a task runs", || !cell.read("ran").is_empty());

    cell.omega("hold steps").succeeds().prints("job/steps held");
    cell.write("gate", "");
    cell.until_listed("jobs steps", |job| job["stages"][0]["succeeded"] == 1);
    cell.omega("run --name last --after steps -- true").succeeds();
    cell.omega("run --wait -- true").succeeds();

    assert_eq!(cell.read("ran").lines().count(), 1);
    assert_eq!(cell.get("jobs steps")[0]["held"], true);
    assert_eq!(cell.omega("explain steps").json()["obstacle"], "held");
    assert_eq!(cell.omega("explain last").json()["obstacle"], "dependency");
    cell.omega("get jobs").succeeds().prints("held");

    cell.omega("release steps").succeeds().prints("job/steps released");
    cell.wait("last");
    assert_eq!(sorted_lines(&cell, "ran"), ["0", "1", "2"]);
    cell.omega("hold steps").exits(1).says("has ended");
}

#[test]
fn a_rerun_of_what_failed_runs_only_those_indexes() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    let first = cell.apply(
        "
        job: sums
        tasks: 6
        workdir: .
        command: echo $OMEGA_TASK_INDEX >> ran; [ -e mended ] || [ $((OMEGA_TASK_INDEX % 3)) != 1 ]
        ",
    );
    cell.omega("wait sums").exits(1).says("2 of 6");
    cell.write("mended", "");
    cell.write("ran", "");

    let second = cell.omega("rerun sums --failed --wait").json();

    assert_eq!(second["stages"][0]["succeeded"], 6);
    assert_eq!(sorted_lines(&cell, "ran"), ["1", "4"]);
    cell.omega("rerun sums --failed").exits(1).says("no task of its last run failed");
    cell.omega(&format!("rerun @{} --failed", first[0]["id"])).exits(1).says("latest run");
}

/// A gang of three. In each of its first attempts, rank 1 fails once all have begun.
fn gang(bad_attempts: u32) -> String {
    format!(
        "
        job: solver
        tasks: 3
        gang: true
        retries: 1
        workdir: .
        command: |
          echo $OMEGA_RANK $OMEGA_PEERS >> attempt-$OMEGA_ATTEMPT
          [ $OMEGA_ATTEMPT -gt {bad_attempts} ] && exit 0
          [ $OMEGA_RANK = 1 ] || exec sleep 86400
          until [ $(wc -l < attempt-$OMEGA_ATTEMPT) = 3 ]; do sleep 0.05; done
          echo diverged in attempt $OMEGA_ATTEMPT
          exit 7
        "
    )
}

#[test]
fn a_gang_learns_its_ranks_and_peers_and_retries_as_one() {
    let cell = Sandbox::new();
    cell.up(2, 1);
    cell.apply(&gang(1));
    cell.wait("solver");

    let told = [0, 1, 2].map(|rank| format!("{rank} 127.0.0.1,127.0.0.1,127.0.0.1"));
    assert_eq!(sorted_lines(&cell, "attempt-1"), told);
    assert_eq!(sorted_lines(&cell, "attempt-2"), told);
    assert_eq!(cell.get("tasks solver").column("attempt"), json!([2, 2, 2]));
}

#[test]
fn a_gang_that_fails_shows_the_task_at_fault_and_not_its_peers() {
    let cell = Sandbox::new();
    cell.up(2, 1);
    cell.apply(&gang(2));

    cell.omega("wait solver")
        .exits(1)
        .says("solver/1")
        .says("code 7")
        .says("diverged in attempt 2");
    let failed = &cell.omega("wait solver -o json").exits(1).json()["failed_tasks"];
    assert_eq!(failed.column("index"), json!([1]));
}

#[test]
fn a_broken_node_eats_no_task_and_is_out_of_service_until_it_is_put_back() {
    let cell = Sandbox::new();
    cell.up(3, 2);
    cell.apply(
        "{job: array, tasks: 60, resources: {cpu: 1}, command: '[ $OMEGA_NODE != node-1 ]'}",
    );

    assert_eq!(cell.wait("array")["stages"][0]["succeeded"], 60);
    let nodes = cell.get("nodes");
    assert_eq!(nodes.row("name", "node-1")["cordon"]["automatic"], true);
    assert_eq!(nodes.row("name", "node-2")["cordon"], Value::Null);
    cell.omega("get nodes").succeeds().prints("out-of-service").prints("failed at once");
    cell.omega("describe node node-1").succeeds().prints("omega uncordon node-1");

    cell.apply("{job: everywhere, tasks: 3, gang: true, max_per_node: 1, command: 'true'}");
    assert_eq!(
        cell.omega("explain everywhere").json()["nodes"].row("misfit", "cordoned")["nodes"],
        1
    );
    cell.omega("uncordon node-1").succeeds();
    cell.wait("everywhere");
    assert_eq!(cell.get("nodes").column("cordon"), json!([null, null, null]));
}

#[test]
fn an_array_whose_tasks_all_fail_blames_no_node() {
    let cell = Sandbox::new();
    cell.up(2, 2);
    cell.apply("{job: doomed, tasks: 30, resources: {cpu: 1}, command: exit 1}");

    cell.omega("wait doomed").exits(1).says("30 of 30");
    assert_eq!(cell.get("tasks doomed").column("attempt"), json!(vec![1; 30]));
    assert_eq!(cell.get("nodes").column("cordon"), json!([null, null]));
}

#[test]
fn an_array_of_ten_million_is_accepted_listed_in_part_and_cancelled() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply("{job: huge, tasks: 10M, parallelism: 2, command: exec sleep 86400}");

    let job = cell.until_listed("jobs", |job| job["stages"][0]["running"] == 2);
    assert_eq!(job["stages"][0]["pending"], 9_999_998);
    let first = cell.get("tasks huge --limit 3");
    assert_eq!(first.column("state"), json!(["running", "running", "pending"]));
    cell.omega("describe huge").succeeds().prints("0/10000000 done").prints("huge/1");

    cell.omega("cancel huge").succeeds();
    let ended = cell.omega("wait huge -o json").exits(1).json();
    assert_eq!(ended["stages"][0]["cancelled"], 10_000_000);
}

#[test]
fn a_schedule_shows_its_next_run_unless_it_is_held() {
    const DAY_MS: u64 = 24 * 3600 * 1000;
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply("{job: leap, schedule: '0 9 29 2 *', time_zone: Asia/Tokyo, command: date}");

    let job = cell.wait("leap");
    assert_eq!(
        job["schedule"],
        json!({"cron": "0 9 29 2 *", "time_zone": "Asia/Tokyo", "overlap": "skip"})
    );
    assert_eq!(job["next_run_at_ms"].as_u64().unwrap() % DAY_MS, 0);
    for command in ["get jobs", "describe leap", "wait leap"] {
        cell.omega(command).succeeds().prints("-02-29T00:00:00Z");
    }
    assert_eq!(cell.get("tasks leap"), json!([]));

    cell.omega("hold leap").succeeds();
    assert_eq!(cell.get("jobs leap")[0]["next_run_at_ms"], Value::Null);
}

#[test]
fn up_once_waits_for_no_schedule_no_held_job_and_no_node_that_is_out_of_service() {
    let cell = Sandbox::new();
    let mut up = cell.up(1, 1);
    cell.omega("cordon node-1").succeeds().prints("out of service");
    cell.apply(
        "
        - {job: yearly, schedule: '@yearly', command: date}
        - {job: paused, command: date}
        - {job: homeless, command: date}
        ",
    );
    cell.omega("hold paused").succeeds();
    up.stop();

    let once =
        cell.omega("up --once jobs.yaml --data cell --node-resources cpu=1,memory=8Gi").exits(1);

    once.prints("scheduled").prints("2 of 3 jobs went wrong");
    once.says("job/paused is held").says("job/homeless can never be placed").says("out of service");
}

#[test]
fn limits_and_weights_are_shown() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    cell.apply(
        "
        - {quota: film, weight: 3}
        - {quota: news}
        - {job: capped, limits: {cpu: 0.5, memory: 256Mi}, command: date}
        ",
    );

    assert_eq!(cell.get("quotas").column("weight"), json!([3, 1]));
    let limits = &cell.omega("describe capped").json()["spec"]["task"]["limits"];
    assert_eq!(*limits, json!({"cpu_millis": 500, "memory_bytes": 256 << 20, "processes": 4096}));
    cell.omega("describe capped").succeeds().prints("memory=256Mi");
}
