//! A sweep checks everything first, loses nothing, and gives the same bytes each time.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use clap::Parser;
use omega_schedulers::{Draft, Round, Scheduler};
use omega_sim::{Error, Input, Lab, Settings, SweepArgs, Swept};
use tempfile::TempDir;

const JOBS: &str = "submit_s,workload,tasks,duration_s,cpus_per_task,mem_per_task\n\
                    0,service,4,100,2,1\n1,batch,5,50,2,1\n2,batch,2,50,1,1\n";
const EXPERIMENT: &str = "\
title: Fit <b>& proper
input: jobs.csv
seeds: 2
settings: {nodes: 6, horizon: 5m, placement: random, alternates: 0}
grid:
  service-t-job: [500ms, 10s]
  mode:
    fit, <i>: {conflict: fit}
    node: {conflict: node, commit: atomic}
";

#[derive(Parser)]
struct Sweep {
    #[command(flatten)]
    args: SweepArgs,
}

/// A folder with an experiment and its input.
struct Bench(TempDir);

impl Bench {
    fn new(experiment: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("jobs.csv"), JOBS).unwrap();
        fs::write(folder.path().join("e.yaml"), experiment).unwrap();
        Self(folder)
    }

    fn sweep(&self, lab: &Lab, flags: &[&str]) -> Result<Swept, Error> {
        let [experiment, out] = ["e.yaml", "out"].map(|name| self.0.path().join(name));
        let words = ["sweep", experiment.to_str().unwrap(), "--out", out.to_str().unwrap()];
        Sweep::parse_from(words.iter().chain(flags)).args.run(lab)
    }

    fn files(&self) -> BTreeMap<String, String> {
        let entries = fs::read_dir(self.0.path().join("out")).unwrap().map(Result::unwrap);
        entries
            .map(|it| {
                (it.file_name().into_string().unwrap(), fs::read_to_string(it.path()).unwrap())
            })
            .collect()
    }
}

#[test]
fn a_sweep_records_what_single_runs_measure() {
    let (bench, lab) = (Bench::new(EXPERIMENT), Lab::default());
    let swept = bench.sweep(&lab, &[]).unwrap();
    assert_eq!((swept.points, swept.runs), (4, 8));

    let flags = "run --nodes 6 --horizon 5m --placement random --alternates 0 --service-t-job 10s";
    let input = Input::read(&[bench.0.path().join("jobs.csv")]).unwrap();
    let run = lab.run_seed(&input, &Settings::parse_from(flags.split(' ')), 2).unwrap();
    let busyness = run.metrics.workloads["service"].busyness;
    let files = bench.files();
    assert!(busyness > 0.0);
    assert!(files["results.csv"].starts_with("service_t_job_s,mode,seed,workload,metric,value\n"));
    assert!(
        files["results.csv"]
            .contains(&format!("\n10,\"fit, <i>\",2,service,busyness,{busyness}\n"))
    );
    assert!(files["summary.csv"].contains("\n0.5,node,batch,jobs_submitted,2,2,2,2\n"));
}

#[test]
fn the_report_stands_alone_and_shows_what_conflicts_cost() {
    let bench = Bench::new(EXPERIMENT);
    bench.sweep(&Lab::default(), &[]).unwrap();
    let files = bench.files();
    let (report, plot) = (&files["report.html"], &files["plot-service-jobs.svg"]);
    for label in
        ["conflict fraction", "wait", "busyness", "Packing", "service job (s)", "&lt;i&gt;"]
    {
        assert!(plot.contains(label), "{label}");
    }
    let hash = "jobs.csv, SHA-256 930056cce627e540";
    for fact in [plot, "Fit &lt;b&gt;&amp; proper", "omega sim sweep e.yaml", "seeds: 2", hash] {
        assert!(report.contains(fact), "{fact}");
    }
    for absent in ["<i>", "<script", "src=", "href=", "NaN"] {
        assert!(!report.contains(absent), "{absent}");
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_folder_or_the_threads() {
    let [one, many] = ["--threads=1", "--threads=3"].map(|threads| {
        let bench = Bench::new(EXPERIMENT);
        bench.sweep(&Lab::default(), &[threads]).unwrap();
        bench.files()
    });
    assert!(one == many);
}

#[test]
fn earlier_results_are_replaced_only_on_request_and_then_wholly() {
    let (bench, lab) = (Bench::new(&format!("{EXPERIMENT}plots: cpu_allocated")), Lab::default());
    bench.sweep(&lab, &[]).unwrap();
    assert!(bench.files().contains_key("plot-main.svg"));
    fs::write(bench.0.path().join("out/notes.txt"), "mine").unwrap();
    fs::write(bench.0.path().join("e.yaml"), EXPERIMENT).unwrap();

    assert!(bench.sweep(&lab, &[]).unwrap_err().to_string().contains("--force"));
    bench.sweep(&lab, &["--force"]).unwrap();
    assert!(!bench.files().contains_key("plot-main.svg"));
    assert_eq!(bench.files()["notes.txt"], "mine");
}

#[test]
fn a_mistake_is_refused_with_its_line_before_anything_runs() {
    for (right, wrong, message) in [
        ("seeds:", "seds:", "3:1: seds: unknown key; did you mean `seeds`?"),
        ("seeds:", "load:", "3:1: load: this is a setting; put it under `settings`"),
        ("nodes: 6", "node: 6", "4:12: settings.node: unknown setting; did you mean `nodes`?"),
        ("nodes: 6", "nodes: 0", "4:12: settings.nodes: --nodes is 0; give 1 to"),
        ("nodes: 6", "seeds: 6", "3:1: seeds: this is set twice"),
        ("10s]", "10]", "6:26: grid.service-t-job[1]: `10` is not allowed here: `10` has no unit"),
        ("10s]", "0.5s]", "6:3: grid.service-t-job: `0.5s` is there twice"),
        ("[500ms, 10s]", "[]", "6:3: grid.service-t-job: there are no values"),
        (
            "t: atomic",
            "t: all",
            "9:28: grid.mode.node.commit: `all` is not allowed here: use one of",
        ),
        ("commit: atomic", "service_t_job: 1s", "`service_t_job` varies this too"),
        ("seeds: 2", "preset: paper", "3:1: preset: there is an `input` too"),
        ("seeds: 2", "plots: [busyness]", "3:9: plots[0]: each workload has its own"),
        ("jobs.csv", "gone.csv", "gone.csv: No such file"),
    ] {
        let bench = Bench::new(&EXPERIMENT.replace(right, wrong));
        let error = bench.sweep(&Lab::default(), &[]).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(message), "{wrong}: {error}");
        assert!(!bench.0.path().join("out").exists());
    }
}

#[test]
fn a_run_in_which_an_authors_scheduler_cannot_start_loses_no_other() {
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    struct Idle;
    impl Scheduler for Idle {
        fn schedule(&mut self, _: &mut Round, _: &mut Draft) {}
    }
    let lab = Lab::with_scheduler("brittle", || {
        assert!(HAS_PANICKED.swap(true, Ordering::Relaxed), "the first time is the hardest");
        Idle
    });
    let bench = Bench::new(&EXPERIMENT.replace("placement: random", "placement: own"));
    let error = bench.sweep(&lab, &["--threads=1"]);

    assert!(error.unwrap_err().to_string().starts_with("1 of 8 runs failed"));
    let files = bench.files();
    assert!(files["failures.csv"].contains("\n0.5,\"fit, <i>\",1,"));
    assert!(files["report.html"].contains("the first time is the hardest"));
    assert_eq!(files["results.csv"].matches(",batch,jobs_submitted,").count(), 7);
}

#[test]
fn the_shipped_experiments_are_valid_and_one_runs_small() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/experiments");
    for entry in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
        let bench = Bench::new(&fs::read_to_string(entry.path()).unwrap());
        assert!(bench.sweep(&Lab::default(), &["--dry-run"]).unwrap().points > 1);
    }
    let text = fs::read_to_string(folder.join("architectures.yaml")).unwrap();
    let small = |line: &str| match line.split_once(':') {
        Some((key @ "seeds", _)) => format!("{key}: 1\n"),
        Some((key @ "  nodes", _)) => format!("{key}: 20\n"),
        Some((key @ "  horizon", _)) => format!("{key}: 30m\n"),
        _ => format!("{line}\n"),
    };
    let bench = Bench::new(&text.lines().map(small).collect::<String>());
    bench.sweep(&Lab::default(), &[]).unwrap();
    assert!(bench.files()["plot-batch-jobs.svg"].contains("mono-single"));
}
