//! One pool of processors under EASY, no backfilling, and the batch scheduler.

use std::path::PathBuf;

use omega_sim::{
    Backfill, Input, Lab, Run, Settings,
    workload::{self, SECOND, Workload},
};

const NO_LIMIT: i64 = -1;

fn run(workload: Workload, backfill: Option<Backfill>) -> Run {
    let mut settings = Settings::default();
    (settings.backfill, settings.check) = (backfill, true);
    Lab::default().run_seed(&Input::from(workload), &settings, 1).unwrap()
}

/// When jobs start on ten processors. Each is a submit time, processors, a run time and a limit.
fn starts(jobs: &[[i64; 4]], backfill: Option<Backfill>) -> Vec<u64> {
    let lines = jobs.iter().map(|[submit, processors, run, limit]| {
        format!(
            "1 {submit} -1 {run} {processors} -1 -1 {processors} {limit} -1 1 1 1 1 1 1 -1 -1\n"
        )
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("; MaxProcs: 10\n{}", lines.collect::<String>())).unwrap();
    let outcomes = run(workload::read(&[file.path()]).unwrap(), backfill).outcomes;
    outcomes.iter().map(|job| job.start_us.unwrap() / SECOND).collect()
}

#[test]
fn easy_starts_only_what_ends_in_time_or_uses_spare_processors() {
    let (running, first) = ([0, 5, 100, 100], [1, 8, 100, 100]);
    let (too_long, spare, none_spare) = ([2, 3, 10, 200], [3, 2, 500, 500], [4, 1, 10, 500]);
    let jobs = [running, first, too_long, spare, none_spare, [5, 3, 95, 95]];
    assert_eq!(starts(&jobs, Some(Backfill::Easy)), [0, 100, 200, 3, 200, 5]);
    assert_eq!(starts(&jobs, Some(Backfill::None)), [0, 100, 200, 200, 200, 200]);
}

#[test]
fn easy_keeps_no_limit_jobs_from_starving_the_first() {
    let mut jobs = vec![[0, 4, 100, NO_LIMIT], [1, 8, 10, NO_LIMIT]];
    jobs.extend((2..6).map(|submit| [submit, 1, 1000, NO_LIMIT]));
    assert_eq!(starts(&jobs, Some(Backfill::Easy)), [0, 100, 2, 3, 110, 110]);
}

#[test]
fn a_start_moves_up_when_a_job_ends_before_its_limit() {
    let jobs = [[0, 4, 100, 9000], [0, 4, 500, 500], [1, 10, 10, 10], [200, 2, 10, 1000]];
    for backfill in [Some(Backfill::Easy), None] {
        assert_eq!(starts(&jobs, backfill), [0, 0, 500, 510], "{backfill:?}");
    }
}

#[test]
fn the_batch_scheduler_goes_by_limits_and_not_by_true_run_times() {
    let jobs = [[0, 10, 100, 100], [1, 10, 1, 900], [2, 10, 50, 60]];
    assert_eq!(starts(&jobs, None), [0, 150, 100]);
}

/// The mean bounded slowdown under a policy, for the first jobs of a log.
fn slowdown(log: &str, jobs: usize, backfill: Option<Backfill>) -> f64 {
    let data = PathBuf::from(std::env::var_os("OMEGA_TEST_DATA").unwrap());
    let mut workload = workload::read(&[data.join("swf").join(log)]).unwrap();
    workload.jobs.truncate(jobs);
    let metrics = run(workload, backfill).metrics.cell;
    assert_eq!(metrics.jobs, jobs as f64, "every job must end");
    metrics.mean_bounded_slowdown
}

#[test]
#[ignore = "needs OMEGA_TEST_DATA"]
fn on_the_start_of_the_kth_log_the_batch_scheduler_beats_easy() {
    let log = "KTH-SP2-1996-filtered.swf";
    let [ours, easy] = [None, Some(Backfill::Easy)].map(|it| slowdown(log, 1000, it));
    assert!(ours < easy, "the slowdown is {ours}, and {easy} under EASY");
}

/// EASY is better here: the store lets nothing backfill beside tasks that have no limit.
#[test]
#[ignore = "needs OMEGA_TEST_DATA"]
fn on_a_log_with_no_limits_every_job_ends_and_the_order_still_helps() {
    let [ours, none] = [None, Some(Backfill::None)].map(|it| slowdown("lublin_256.swf", 300, it));
    assert!(ours < none, "the slowdown is {ours}, and {none} with no backfilling");
}
