//! Small runs whose results can be worked out by hand from the model.

use std::{fs, iter};

use clap::Parser;
use omega_schedulers::{Draft, Round, Scheduler};
use omega_sim::{
    Input, Lab, Report, Settings,
    workload::{
        Amounts, Class, FOREVER, Format, Job, MapReduce, Node, NodeEvent, Preset, SECOND, Workload,
    },
};

const ONE_CPU: &str = "--nodes 1 --node-resources cpu=1";
const PLAIN: &str = "--placement random --alternates 0 --t-task 0s";

/// Its tasks need one CPU each.
fn job(submit_s: u64, class: Class, tasks: u32, seconds: u64) -> Job {
    let needs = Amounts::new(1000, 0, 0);
    Job::new(submit_s * SECOND, class, tasks, needs, seconds.saturating_mul(SECOND))
}

fn list(jobs: impl IntoIterator<Item = Job>) -> Input {
    Workload::new(Format::JobList, jobs.into_iter().collect()).into()
}

pub(crate) fn settings(flags: &str) -> Settings {
    Settings::parse_from(["run", "--check"].into_iter().chain(flags.split_whitespace()))
}

fn run(input: &Input, flags: &str) -> Report {
    Lab::default().run(input, &settings(flags)).unwrap()
}

fn starts_s(report: &Report) -> Vec<f64> {
    let starts = report.seeds[0].outcomes.iter().filter_map(|job| job.start_us);
    starts.map(|at_us| at_us as f64 / SECOND as f64).collect()
}

/// A slow service decision, and a batch job that arrives during it.
fn race() -> Input {
    list([job(0, Class::Service, 1, 5), job(1, Class::Batch, 1, 12)])
}

#[test]
fn a_decision_takes_its_time_and_the_next_job_waits_for_it() {
    let jobs = list([job(0, Class::Batch, 20, 1), job(0, Class::Batch, 1, 1)]);
    let report = run(&jobs, "--nodes 10 --placement random --horizon 10s");
    assert_eq!(starts_s(&report), [0.2, 0.305]);
    let batch = report.mean.workloads["batch"];
    assert_eq!((batch.busyness, batch.wait_first_s, batch.tasks_placed), (0.0305, 0.1, 21.0));
}

#[test]
fn the_slow_scheduler_loses_the_race_and_tries_again_a_second_later() {
    let report = run(&race(), &format!("{ONE_CPU} {PLAIN} --service-t-job 10s --horizon 100s"));
    // It loses at 10 s, finds no room from 11 s to 21 s, and plans again at 22 s.
    assert_eq!(starts_s(&report), [32.0, 1.1]);
    let service = report.mean.workloads["service"];
    assert_eq!((service.conflict_fraction, service.busyness), (1.0, 0.2));
    assert_eq!((service.transactions, service.claims, service.refusals), (2.0, 2.0, 1.0));
}

#[test]
fn each_architecture_treats_the_same_race_in_its_own_way() {
    let starts = |architecture| {
        let cell = "--nodes 1 --node-resources cpu=2 --service-t-job 10s";
        starts_s(&run(&race(), &format!("{cell} {PLAIN} --architecture {architecture}")))
    };
    assert_eq!(starts("shared"), [10.0, 1.1]);
    assert_eq!(starts("mono-single"), [10.0, 20.0]);
    assert_eq!(starts("mono-multi"), [10.0, 10.1]);
    assert_eq!(starts("offers"), [10.0, 10.1]);
}

#[test]
fn room_that_is_freed_during_an_offer_goes_to_another_scheduler_and_no_more() {
    let (early, late) = (job(0, Class::Batch, 1, 3), job(2, Class::Batch, 2, 50));
    let jobs = list([early, job(1, Class::Service, 2, 50), late]);
    let cell = "--nodes 1 --node-resources cpu=3 --service-t-job 10s --horizon 20s";
    let report = run(&jobs, &format!("{cell} {PLAIN} --architecture offers"));
    assert_eq!(starts_s(&report), [0.1, 11.0, 3.2]);
    let [batch, service] = ["batch", "service"].map(|name| report.mean.workloads[name]);
    assert_eq!((batch.tasks_placed, service.tasks_placed, service.refusals), (2.0, 2.0, 0.0));
}

#[test]
fn conflict_and_commit_modes_decide_what_is_refused() {
    let jobs = list([job(0, Class::Service, 3, 50), job(1, Class::Batch, 1, 50)]);
    let placed = |cpus, modes| {
        let cell = format!("--nodes 1 --node-resources cpu={cpus} --service-t-job 10s");
        let report = run(&jobs, &format!("{cell} {PLAIN} --horizon 11s {modes}"));
        report.mean.workloads["service"].tasks_placed
    };
    assert_eq!([placed(4, "--conflict fit"), placed(4, "--conflict node")], [3.0, 0.0]);
    assert_eq!([placed(3, "--commit incremental"), placed(3, "--commit atomic")], [2.0, 0.0]);
}

#[test]
fn an_alternate_rescues_a_claim_whose_node_was_taken() {
    let flags = "--nodes 2 --node-resources cpu=1 --placement first-fit --service-t-job 10s";
    let service = run(&race(), flags).mean.workloads["service"];
    assert_eq!((service.rescues, service.conflict_fraction), (1.0, 0.0));
}

#[test]
fn a_job_is_abandoned_after_101_decisions_or_1001_if_it_has_placed_a_task() {
    let flags = format!("{ONE_CPU} {PLAIN} --batch-t-job 1s");
    let (hog, wide) = (job(0, Class::Service, 1, FOREVER), job(0, Class::Batch, 2, FOREVER));
    for (jobs, end_s) in [(list([hog, job(1, Class::Batch, 1, 1)]), 202.0), (list([wide]), 2001.0)]
    {
        let report = run(&jobs, &flags);
        assert_eq!(report.mean.workloads["batch"].jobs_abandoned, 1.0);
        assert!(report.mean.cell.horizon_s >= end_s);
        let early = run(&jobs, &format!("{flags} --horizon {}s", end_s - 0.5));
        assert_eq!(early.mean.workloads["batch"].jobs_abandoned, 0.0);
        let on_time = run(&jobs, &format!("{flags} --horizon {end_s}s"));
        assert_eq!(on_time.mean.workloads["batch"].jobs_abandoned, 1.0);
    }
}

#[test]
fn packing_tells_a_tight_placement_from_a_loose_one() {
    let jobs = list([job(0, Class::Batch, 4, 10)]);
    let cell = |placement| run(&jobs, &format!("--nodes 8 --placement {placement}")).mean.cell;
    assert_eq!(["first-fit", "best-fit", "spread"].map(|it| cell(it).packing), [1.0, 1.0, 0.25]);
}

#[test]
fn a_stale_view_delays_decisions_and_makes_them_lose() {
    let jobs = list([job(0, Class::Service, 1, 50), job(1, Class::Batch, 1, 1)]);
    for queueing in ["paper", "live"] {
        let flags = format!("{ONE_CPU} {PLAIN} --queueing {queueing} --horizon 20s");
        assert_eq!(run(&jobs, &flags).mean.workloads["batch"].refusals, 0.0);
        let stale = run(&jobs, &format!("{flags} --staleness 5s"));
        assert_eq!(starts_s(&stale), [5.1]);
        assert_eq!(stale.mean.workloads["batch"].refusals, 1.0);
    }
}

#[test]
fn load_fullness_and_gang_size_reshape_the_work() {
    let jobs = list([job(100, Class::Batch, 10, 10)]);
    let flags = format!("--nodes 4 {PLAIN} --batch-t-job 0s --queueing live");
    assert_eq!(starts_s(&run(&jobs, &format!("{flags} --load 4"))), [25.0]);
    let half_full = run(&jobs, &format!("{flags} --fullness 0.5 --horizon 50s"));
    assert_eq!(half_full.mean.cell.cpu_allocated, 0.5);
    let gangs = run(&jobs, &format!("{flags} --fullness 0.5 --gang-size 5"));
    assert_eq!(starts_s(&gangs), [100.0, 110.0]);
}

#[test]
fn tasks_that_are_lost_with_their_nodes_run_again() {
    let jobs = list([job(0, Class::Batch, 40, 300)]);
    for queueing in ["paper", "live"] {
        let flags = format!("--nodes 10 --node-mtbf 10m --node-repair 1m --queueing {queueing}");
        let mean = run(&jobs, &flags).mean;
        assert!(mean.cell.node_failures > 0.0 && mean.workloads["batch"].tasks_placed > 40.0);
        assert_eq!(mean.cell.jobs, 1.0);
    }
}

#[test]
fn a_workload_may_bring_its_own_nodes_and_resize_them() {
    let mut workload = Workload::new(Format::JobList, vec![job(0, Class::Batch, 1, 10)]);
    workload.nodes.push(Node::new("small", Amounts::new(500, 0, 0)));
    workload.node_events.push(NodeEvent::new(20 * SECOND, 0, Some(Amounts::new(1000, 0, 0))));
    let report = run(&workload.into(), "--queueing live --batch-t-job 0s --t-task 0s");
    assert_eq!(starts_s(&report), [20.0]);
}

#[test]
fn in_a_live_queue_a_service_evicts_a_batch_task_which_starts_again() {
    let jobs = list([job(0, Class::Batch, 1, 100), job(10, Class::Service, 1, 20)]);
    let times = "--service-t-job 0s --batch-t-job 0s --t-task 0s";
    let report = run(&jobs, &format!("{ONE_CPU} {times} --queueing live"));
    assert_eq!(
        (report.mean.workloads["service"].evictions, report.mean.cell.max_flow_s),
        (1.0, 130.0)
    );
}

#[test]
fn max_parallelism_finishes_a_wide_job_more_than_three_times_sooner() {
    let mut wide = job(0, Class::MapReduce, 200, 30);
    wide.mapreduce = Some(MapReduce::new(10, 10, 30 * SECOND).into());
    let flow_s = |policy| {
        let flags = format!("--nodes 50 --batch-t-job 0s --t-task 0s --widen {policy}");
        run(&list([wide.clone()]), &flags).mean.cell.mean_flow_s
    };
    assert_eq!(["none", "relative-size", "max-parallelism"].map(flow_s), [630.0, 180.0, 60.0]);
}

#[test]
fn a_seed_gives_the_same_bytes_alone_or_beside_others() {
    let (input, flags) = (Input::preset(Preset::Paper), "--nodes 80 --horizon 15m --node-mtbf 2h");
    let together = run(&input, &format!("{flags} --seeds 2")).seeds;
    let alone = run(&input, &format!("{flags} --first-seed 2")).seeds;
    assert_eq!(together[1], alone[0]);
    assert_ne!(together[0].metrics, together[1].metrics);
}

#[test]
fn an_authors_scheduler_sees_all_its_jobs_and_may_reorder_them() {
    struct NewestFirst;
    impl Scheduler for NewestFirst {
        fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
            let jobs: Vec<_> = iter::from_fn(|| round.next_job(draft)).collect();
            for job in jobs.iter().rev() {
                draft.place(job, omega_schedulers::Policy::pack(draft.cell(), job));
            }
        }
    }
    let jobs = list([job(0, Class::Batch, 1, 10), job(0, Class::Batch, 1, 10)]);
    let lab = Lab::with_scheduler("newest-first", || NewestFirst);
    let report = lab.run(&jobs, &settings(&format!("{ONE_CPU} --t-task 0s"))).unwrap();
    assert_eq!(starts_s(&report), [10.2, 0.1]);

    let measured = settings(&format!("{ONE_CPU} --batch-t-job 24h --decision-time measured"));
    assert!(lab.run(&jobs, &measured).unwrap().mean.cell.max_flow_s < 3600.0);
}

#[test]
fn a_job_file_runs_by_its_limits_and_says_what_never_starts() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.yaml");
    let jobs = [
        "{job: first, command: [work], time_limit: 30s}",
        "{job: second, command: [work], after: [first]}",
        "{job: huge, command: [work], resources: {cpu: 64}}",
    ];
    fs::write(&path, jobs.join("\n---\n")).unwrap();
    let report = run(&Input::read(&[path]).unwrap(), "--nodes 2 --task-duration 1m");
    let [first, second, huge] = &report.seeds[0].outcomes[..] else { panic!("three jobs") };
    assert_eq!((first.end_us, second.end_us), (Some(30 * SECOND), Some(90 * SECOND)));
    assert_eq!((huge.start_us, huge.waits_because.is_some()), (None, true));
}

#[test]
fn settings_that_make_no_sense_are_refused_by_name() {
    for (flags, advice) in [
        ("--nodes 0", "--nodes is 0; give 1 to"),
        ("--load NaN", "--load is NaN"),
        ("--fullness 60", "--fullness is 60; give 0 to 1"),
        ("--alternates 9", "give 0 to 8"),
        ("--horizon 0s", "--horizon must be longer"),
        ("--placement own", "omega_sim::main"),
        ("--architecture offers --queueing live", "needs --architecture shared"),
        ("--node-resources gpu=500m", "a node has whole GPUs"),
    ] {
        let error = Lab::default().run(&race(), &settings(flags)).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(advice), "{flags}: {error}");
    }
}

#[test]
fn the_settings_in_force_can_be_read_back_and_run_again() {
    let report = run(&race(), "--nodes 2 --node-resources cpu=2,memory=10G --t-task 1500us");
    let read_back = serde_json::from_value(serde_json::json!(report.settings)).unwrap();
    assert_eq!(Lab::default().run(&race(), &read_back).unwrap(), report);
}

#[test]
fn a_panic_of_an_authors_scheduler_fails_the_run() {
    struct Brittle;
    impl Scheduler for Brittle {
        fn schedule(&mut self, _: &mut Round, _: &mut Draft) {
            panic!("no such node");
        }
    }
    let lab = Lab::with_scheduler("brittle", || Brittle);
    let failure = lab.run(&list([job(0, Class::Batch, 1, 10)]), &settings(ONE_CPU)).unwrap_err();
    assert_eq!(failure.to_string(), "the scheduler panicked: no such node");
}

#[test]
fn a_mean_over_no_jobs_is_missing_and_counts_in_no_mean_over_seeds() {
    let served = run(&list([job(0, Class::Service, 1, 10)]), ONE_CPU);
    let unserved = run(&list([job(0, Class::Batch, 1, 10)]), ONE_CPU);
    assert!(unserved.seeds[0].metrics.workloads["service"].wait_placed_s.is_nan());
    let wait_s = served.mean.workloads["service"].wait_placed_s;
    let both = Report::new(served.settings, [served.seeds, unserved.seeds].concat());
    assert_eq!((both.mean.workloads["service"].wait_placed_s, wait_s), (0.105, 0.105));
}

#[test]
fn jobs_that_fit_no_node_and_a_late_start_are_warned_of() {
    let warnings = |submit_s, flags: &str| {
        let jobs = list([job(submit_s, Class::Batch, 1, 10)]);
        jobs.warnings(&Lab::default().in_force(&jobs, &settings(flags)).unwrap()).concat()
    };
    assert_eq!(warnings(0, ONE_CPU), "");
    assert!(warnings(0, "--node-resources cpu=500m").starts_with("1 of 1 jobs fit no node"));
    assert!(warnings(9000, "--horizon 1h").starts_with("the first job arrives at 9000 s"));
}
