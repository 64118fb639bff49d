//! MapReduce jobs grow into idle room, give it back, and race their stragglers.

use omega_cell::Cell;
use serde_json::json;

use crate::harness::{Auditor, Rows, Sandbox, until};

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.2; done";

/// Two nodes of six CPUs, and one input file of one line for each split.
fn cell_with_splits(splits: u32) -> Sandbox {
    let cell = Sandbox::new();
    (0..splits).for_each(|split| cell.write(&format!("in/{split:02}"), format!("{split:02}\n")));
    cell.up(2, 6);
    cell
}

/// Submits a job that copies its input to a folder of its own name.
fn submit(cell: &Sandbox, job: &str, map: &str, keys: &str) {
    cell.write(&format!("{job}.sh"), map);
    cell.apply(&format!(
        "{{job: {job}, type: mapreduce, input: in, map: sh {job}.sh, reduce: cat, output: {job}, \
          resources: {{cpu: 1}}, retries: 0, {keys}}}"
    ));
}

#[track_caller]
fn assert_copied(cell: &Sandbox, job: &str, splits: u32) {
    cell.wait(job);
    let lines: String = (0..splits).map(|split| format!("{split:02}\n")).collect();
    assert_eq!(cell.list(job), ["part-00000"]);
    assert_eq!(cell.read(&format!("{job}/part-00000")), lines);
}

#[track_caller]
fn until_running(cell: &Sandbox, name: &str, stage: usize, tasks: u32) {
    cell.until_listed("jobs", |job| {
        job["name"] == name && job["stages"][stage]["running"] == tasks
    });
}

fn widest(history: &[Cell], job: &str) -> Option<u32> {
    history.iter().filter_map(|cell| Some(cell.job_named("default", job)?.counts().live)).max()
}

#[test]
fn a_job_of_two_workers_fills_an_idle_cell_and_yields_to_a_batch_job() {
    let cell = cell_with_splits(40);
    submit(&cell, "copy", &format!("{UNTIL_GO}; cat"), "workers: 2");
    until_running(&cell, "copy", 1, 12);

    cell.apply(&format!(
        "{{job: array, tasks: 10, resources: {{cpu: 1}}, workdir: ., command: '{UNTIL_GO}'}}"
    ));
    until_running(&cell, "array", 0, 10);
    until_running(&cell, "copy", 1, 2);

    cell.write("go", "");
    cell.wait("array");
    assert_copied(&cell, "copy", 40);
    assert_eq!(cell.get("schedulers").sum("evictions"), 10);
}

#[test]
fn relative_size_stops_at_four_times_the_workers_and_explain_predicts_the_finish() {
    let cell = cell_with_splits(40);
    let auditor = Auditor::start(cell.client());
    let map = format!("test $OMEGA_TASK_INDEX = 0 || {UNTIL_GO}; cat");
    submit(&cell, "copy", &map, "workers: 2, parameters: {widen: relative-size}");
    until("explain predicts the finish", || {
        let reason = cell.omega("explain copy").json()["scheduler_reason"].to_string();
        reason.contains("should finish in") && reason.contains("running 8 at once")
    });

    cell.write("go", "");
    assert_copied(&cell, "copy", 40);
    assert_eq!(widest(&auditor.finish(), "copy"), Some(8));
}

#[test]
fn a_backup_that_overtakes_its_original_leaves_the_output_identical() {
    let cell = cell_with_splits(4);
    // The original has written its line when it stalls, and that must not count.
    let map = format!("cat; test $OMEGA_TASK_INDEX/$OMEGA_ATTEMPT != 2/1 || {UNTIL_GO}");
    submit(&cell, "copy", &map, "");

    assert_copied(&cell, "copy", 4);
    let tasks = cell.get("tasks --job copy");
    let stalled = tasks.rows().iter().filter(|task| task["stage"] == "map" && task["index"] == 2);
    assert_eq!(stalled.map(|task| &task["attempt"]).collect::<Vec<_>>(), [&json!(2)]);
}

#[test]
fn a_backup_that_ends_together_with_its_original_leaves_the_output_identical() {
    let cell = cell_with_splits(4);
    let stall = format!("touch stalled-$OMEGA_ATTEMPT; {UNTIL_GO}");
    submit(&cell, "copy", &format!("cat; test $OMEGA_TASK_INDEX != 2 || {{ {stall}; }}"), "");
    until("both attempts wait", || {
        cell.path("stalled-1").exists() && cell.path("stalled-2").exists()
    });

    cell.write("go", "");
    assert_copied(&cell, "copy", 4);
}
