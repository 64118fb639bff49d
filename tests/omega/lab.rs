//! `omega sim`, on generated jobs and on the backup of a live cell.

use serde_json::json;

use crate::harness::{Rows, Sandbox, binary};

#[test]
fn a_generated_list_is_run_and_the_same_seeds_give_the_same_bytes() {
    let lab = Sandbox::new();
    lab.omega("sim generate --nodes 40 --horizon 30m --out jobs.csv").succeeds();
    let run = "sim run jobs.csv --nodes 40 --node-resources cpu=4,memory=16Gi --horizon 30m \
               --architecture shared --conflict node --commit atomic --placement random \
               --alternates 0 --service-t-job 10s --batch-t-job 0.1s --t-task 5ms \
               --batch-schedulers 2 --seeds 2";

    let text = lab.omega(run).succeeds().stdout;
    assert!(text.contains("conflict_fraction") && text.contains("packing"), "{text}");
    assert_eq!(lab.omega(run).succeeds().stdout, text);
    let report = lab.omega(run).json();
    for workload in ["service", "batch"] {
        for key in ["busyness", "conflict_fraction", "wait_first_s", "tasks_placed"] {
            assert!(report["workloads"][workload][key].is_number(), "{workload} {key}");
        }
    }
    assert!(report["workloads"]["batch"]["tasks_placed"].as_f64().unwrap() > 0.0);
    assert_eq!(report["seeds"].column("seed"), json!([1, 2]));
    assert_eq!(report["settings"]["queueing"], "paper");
}

#[test]
fn generate_replaces_a_file_only_with_force() {
    let (lab, generate) = (Sandbox::new(), "sim generate --nodes 40 --horizon 30m");
    lab.write("jobs.csv", "mine");
    lab.omega(generate).words("--out jobs.csv").exits(2).says("jobs.csv exists").says("--force");
    assert_eq!(lab.read("jobs.csv"), "mine");

    let saved = lab.omega(generate).words("--out jobs.csv --force").json();
    let list = lab.read("jobs.csv");
    assert_eq!(list, lab.omega(generate).succeeds().stdout);
    assert_eq!(saved, json!({"file": "jobs.csv", "jobs": list.lines().count() - 1}));
}

#[test]
fn bad_arguments_and_files_exit_with_2() {
    let lab = Sandbox::new();
    lab.write("notes.txt", "nothing to run\n");
    lab.omega("sim run missing.csv").exits(2).says("missing.csv");
    lab.omega("sim run notes.txt").exits(2).says("notes.txt");
    lab.omega("sim run --from notes.txt").exits(2).says("not a whole backup");
    lab.omega("sim run --service-t-job 10").exits(2).says("has no unit");
    lab.omega("sim generate -o json").exits(2).says("--out");
    lab.omega("sim run --batch-schedulers 0").exits(2).says("--batch-schedulers is 0");
}

#[test]
fn the_example_simulates_its_own_scheduler() {
    let (lab, program) = (Sandbox::new(), binary().with_file_name("examples/simulate"));
    assert!(program.exists(), "build it first: cargo build --workspace --example simulate");

    let report = lab.command(&program).words("run --nodes 40 --horizon 30m --check").json();
    assert_eq!(report["settings"]["placement"], "own");
    assert!(report["workloads"]["batch"]["tasks_placed"].as_f64().unwrap() > 0.0);

    // Only `frugal` itself knows this parameter.
    let job = "{job: vague, scheduler: frugal, parameters: {max_price: low}, command: [work]}";
    lab.write("vague.yaml", job);
    let report = lab.command(&program).words("run vague.yaml --nodes 1").json();
    let reason = report["outcomes"][0]["waits_because"].to_string();
    assert!(reason.contains("max_price"), "{report:#}");
}

#[test]
fn a_backup_tells_how_much_sooner_a_job_would_start_with_another_node() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply("{job: hog, command: [sleep, '600'], resources: {cpu: 1}}");
    cell.until_listed("jobs", |job| job["state"] == "running");
    cell.omega("backup now.backup").succeeds();
    cell.write("more.yaml", "{job: more, command: [work], resources: {cpu: 1}}");

    let starts_us = |flags: &str| {
        let run = format!("sim run --from now.backup more.yaml --check --task-duration 1h {flags}");
        let outcomes = &cell.omega(&run).json()["outcomes"];
        assert_eq!(outcomes.column("name"), json!(["hog", "more"]));
        outcomes.column("start_us")
    };
    assert_eq!(starts_us(""), json!([0, 3_600_000_000u64]));
    assert_eq!(starts_us("--add-nodes 1"), json!([0, 0]));
    cell.omega("sim run --from now.backup --nodes 5").exits(2).says("--add-nodes");
}
