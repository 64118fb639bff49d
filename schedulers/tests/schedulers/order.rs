//! The batch scheduler starts the least work first, and yet no job waits for ever.

use omega_schedulers::kit::TestCell;

use crate::cell;

const MINUTE: u64 = 60_000;
const GANG: &str = "gang: true, tasks: 3, resources: {cpu: 1}";

fn wait(cell: &mut TestCell, ms: u64) {
    cell.advance(ms);
    cell.settle();
}

/// Four CPUs, on which one job has run for ten minutes. So a job is late after an hour.
fn used_cell() -> TestCell {
    let mut cell = cell();
    cell.add_nodes(1, "cpu=4,memory=64Gi", "");
    cell.submit("earlier", "resources: {cpu: 1}");
    cell.settle();
    cell.run("earlier");
    cell.advance(10 * MINUTE);
    cell.finish("earlier", 1);
    cell
}

/// Keeps two jobs of ten minutes in the cell, and answers how many minutes another job waits.
fn minutes_behind_a_stream(stream: &str, keys: &str) -> Option<u64> {
    let mut cell = used_cell();
    let stream = format!("time_limit: 10m, {stream}");
    cell.submit("short-0", &stream);
    cell.settle();
    cell.submit("patient", keys);
    (0..12).find_map(|n| {
        cell.run(&format!("short-{n}"));
        cell.submit(&format!("short-{}", n + 1), &stream);
        cell.settle();
        (0..2).for_each(|_| wait(&mut cell, 5 * MINUTE - 1000));
        cell.finish(&format!("short-{n}"), 4);
        cell.settle();
        (!cell.live("patient").is_empty()).then_some(10 * (n + 1))
    })
}

#[test]
fn work_is_tasks_times_size_times_limit() {
    let mut cell = used_cell();
    cell.submit("blocker", "resources: {cpu: 4}");
    cell.settle();
    cell.submit("unlimited", "resources: {cpu: 3}");
    cell.submit("many", "tasks: 9, time_limit: 1h, resources: {cpu: 3}");
    cell.submit("long", "time_limit: 2h, resources: {cpu: 3}");
    cell.submit("wide", "time_limit: 1h, resources: {cpu: 4}");
    cell.submit("least", "time_limit: 1h, resources: {cpu: 3}");
    cell.settle();
    for [ending, next] in ["blocker", "least", "wide", "long", "many"].array_windows() {
        cell.finish(ending, 1);
        cell.settle();
        assert_eq!(cell.live(next).len(), 1, "{next} comes after {ending}");
    }
}

#[test]
fn less_work_takes_the_reservation_over_until_its_holder_is_late() {
    let holders = |head_start_ms| {
        let mut cell = used_cell();
        cell.submit("blocker", "time_limit: 1d, resources: {cpu: 3}");
        cell.settle();
        cell.submit("long", "time_limit: 5h, resources: {cpu: 4}");
        cell.settle();
        wait(&mut cell, head_start_ms);
        cell.submit("short", "time_limit: 1h, resources: {cpu: 4}");
        cell.settle();
        wait(&mut cell, MINUTE);
        ["long", "short"].map(|job| cell.cell().reservation(cell.job(job).id()).is_some())
    };
    assert_eq!(holders(50 * MINUTE), [false, true]);
    assert_eq!(holders(60 * MINUTE), [true, false]);
}

#[test]
fn a_stream_of_short_jobs_passes_a_long_one_for_six_mean_run_times() {
    for (stream, keys) in [
        (GANG, "resources: {cpu: 4}"),
        ("gang: true, tasks: 2, resources: {cpu: 2}", "resources: {cpu: 1}"),
        ("resources: {cpu: 4}", "tasks: 5, resources: {cpu: 4}"),
        ("resources: {cpu: 4}", "avoid: earlier, resources: {cpu: 4}"),
    ] {
        let minutes = minutes_behind_a_stream(stream, keys);
        assert!(matches!(minutes, Some(60..=80)), "{keys} waited {minutes:?} minutes");
    }
}

#[test]
fn a_job_that_names_its_own_wait_is_late_after_that() {
    let keys = "parameters: {reserve_after: 15m}, resources: {cpu: 4}";
    assert_eq!(minutes_behind_a_stream(GANG, keys), Some(20));
}
