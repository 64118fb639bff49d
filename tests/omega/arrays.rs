//! Batch jobs: each index once, and what a failure shows.

use serde_json::json;

use crate::harness::{Rows, Sandbox};

#[test]
fn an_array_of_500_runs_each_index_once() {
    let cell = Sandbox::new();
    cell.up(4, 2);
    cell.apply("{job: array, tasks: 500, workdir: ., command: echo $OMEGA_TASK_INDEX >> ran}");
    assert_eq!(cell.wait("array")["stages"][0]["succeeded"], 500);

    let mut ran: Vec<u32> = cell.read("ran").lines().map(|line| line.parse().unwrap()).collect();
    ran.sort_unstable();
    assert_eq!(ran, Vec::from_iter(0..500));
    assert_eq!(cell.get("tasks --job array").column("index"), json!(ran));
}

#[test]
fn a_failed_task_fails_the_wait_and_shows_its_exit_code_and_last_output() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply(
        "
        - job: sums
          tasks: 3
          retries: 1
          command: if [ $OMEGA_TASK_INDEX = 1 ]; then echo try $OMEGA_ATTEMPT broke >&2; exit 42; fi
        - {job: report, after: [sums], command: 'true'}
        ",
    );

    cell.omega("wait sums").exits(1).says("sums/1").says("code 42").says("try 2 broke");
    let failed = &cell.omega("wait sums -o json").exits(1).json()["failed_tasks"];
    assert_eq!(failed.column("exit_code"), json!([42]));
    assert_eq!(cell.get("tasks sums").column("state"), json!(["succeeded", "failed", "succeeded"]));
    cell.omega("wait report").exits(1).says("sums");
    assert_eq!(cell.get("jobs report")[0]["started_at_ms"], json!(null));
}

#[test]
fn a_name_runs_again_only_when_it_is_changed_or_told_to() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    let apply = |word: &str| {
        let applied =
            cell.apply(&format!("{{job: note, workdir: ., command: echo {word} >> ran}}"));
        cell.wait("note");
        applied[0]["effect"].clone()
    };

    assert_eq!(apply("one"), "created");
    assert_eq!(apply("one"), "unchanged");
    assert_eq!(apply("two"), "created");
    cell.omega("rerun note --wait").succeeds();
    assert_eq!(cell.read("ran"), "one\ntwo\ntwo\n");
}
