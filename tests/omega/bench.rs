//! Each driver of `omega bench`, at a tiny size. They assert counts, and never a time.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox, binary, until};

/// Its JSON, once it has left nothing behind.
#[track_caller]
fn bench(arguments: &str) -> Value {
    let sandbox = Sandbox::new();
    let report = sandbox.omega("bench").words(arguments).json();
    assert_clean(&sandbox);
    report
}

#[track_caller]
fn assert_clean(sandbox: &Sandbox) {
    until("its processes have gone", || sandbox.processes().is_empty());
    assert!(!sandbox.list("").iter().any(|name| name.starts_with("omega-bench-")));
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn racers_on_stale_snapshots_conflict_and_overcommit_nothing() {
    let report = bench(
        "conflicts --schedulers 3 --placement first-fit --alternates 0 --staleness 500ms \
         --nodes 20 --fullness 0.3 --horizon 2s",
    );
    assert!(report["conflict_fraction"].as_f64() > Some(0.0), "{report:#}");
    assert!(report["placements_per_s"].as_f64() > Some(0.0));
    assert_eq!((&report["overcommitted_nodes"], &report["rescues"]), (&json!(0), &json!(0)));
    assert!(count(&report["revisions_checked"]) > 20);
    let racers = report["schedulers"].as_object().unwrap();
    assert_eq!(Vec::from_iter(racers.keys()), ["racer-1", "racer-2", "racer-3"]);
    assert_eq!(racers.values().map(|it| count(&it["claims"])).sum::<u64>(), report["claims"]);
    assert!(report["rivalries"].rows().iter().all(|pair| pair["loser"] != pair["winner"]));
    assert_eq!(report["settings"]["staleness"], "500ms");
}

#[test]
fn an_external_scheduler_gets_a_share_of_the_jobs() {
    let (sandbox, example) = (Sandbox::new(), binary().with_file_name("examples/scheduler"));
    let command = format!("frugal=sleep 86400 & exec '{}'", example.display());
    let arguments = "bench conflicts --schedulers 1 --nodes 20 --load 0.2 --horizon 2s --external";
    let report = sandbox.omega(arguments).arg(command).json();
    assert!(count(&report["schedulers"]["frugal"]["tasks_placed"]) > 0, "{report:#}");
    assert_clean(&sandbox);
}

#[test]
fn an_external_scheduler_that_exits_or_never_registers_is_named() {
    let sandbox = Sandbox::new();
    let race = |flags| sandbox.omega("bench conflicts --nodes 1").words(flags).arg("--external");
    race("").arg("rash=echo oops; exit 7").exits(1).says("rash ended").says("7").says("oops");
    race("--start-timeout 200ms").arg("shy=sleep 86400").exits(1).says("shy must register");
    race("").arg("racer-2=true").exits(2).says("racer-2 is taken");
    assert_clean(&sandbox);
}

#[test]
fn a_benchmark_that_is_interrupted_or_killed_leaves_no_process() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let sandbox = Sandbox::new();
        let race = sandbox.omega("bench conflicts --nodes 2 --load 0.1 --horizon 1h").start();
        let mut race = race.once_it_says("racing for");
        race.signal(signal);
        assert!(!race.wait().success());
        until("its processes have gone", || sandbox.processes().is_empty());
        if signal == Signal::SIGINT {
            assert_clean(&sandbox);
        }
    }
}

#[test]
fn place_places_every_task_that_fits() {
    let report = bench(
        "place --nodes 30 --jobs 10 --tasks-per-job 5 --instances 2 --fullness 0.8 --mixed \
         --unfit-jobs 4 --agents --restart",
    );
    assert_eq!((&report["placed"], &report["overcommitted_nodes"]), (&json!(50), &json!(0)));
    assert!(report["store_bytes_per_task"].as_f64() > Some(0.0) && report["restart_s"].is_number());
    Sandbox::new().omega("bench place --nodes 1").exits(2).says("need 39 nodes");
}

#[test]
fn commit_goes_on_until_the_nodes_are_full() {
    let report = bench("commit --members 3 --clients 8 --nodes 1 --duration 1h");
    assert_eq!(report["transactions"], 262);
    assert!(["txn_per_s", "p50_ms", "p99_ms"].iter().all(|&key| report[key].is_number()));
}

#[test]
fn launch_runs_real_processes() {
    let report = bench("launch --tasks 20 --samples 2");
    assert_eq!(report["succeeded"], 20);
    assert!(report["start_p99_ms"].is_number());
}

#[test]
fn failover_writes_again_after_the_kill() {
    let report = bench("failover --kills 1 --busy 100ms");
    assert_eq!(report["failover_ms"].rows().len(), 1);
    assert!(count(&report["writes_while_busy"]) > 0);
}

#[test]
fn idle_nodes_keep_their_leases_and_a_dead_one_does_not() {
    let report = bench("idle --nodes 10 --settle 0s --duration 200ms --node-timeout 4s");
    assert_eq!(report["ready_nodes"], 10);
    // The one entry that may come is the mark at which members compare their states.
    assert!(count(&report["log_writes"]) <= 1);
}
