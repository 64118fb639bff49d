//! Who gets the room: preemption and quotas.

use omega_cell::Cell;
use serde_json::json;

use crate::harness::{Auditor, Rows, Sandbox};

/// Eight tasks of one CPU, with no retries, that run until the file `go` appears.
const BACKLOG: &str = "
    job: backlog
    tasks: 8
    resources: {cpu: 1}
    workdir: .
    command: until [ -e go ]; do sleep 0.2; done
";
const SERVICE: &str = "{job: web, type: service, resources: {cpu: 2}, command: sleep 86400}";

/// Two nodes of three CPUs, so two tasks of the backlog wait.
fn full_cell() -> Sandbox {
    let cell = Sandbox::new();
    cell.up(2, 3);
    cell.apply(BACKLOG);
    cell.until_listed("jobs", |job| job["stages"][0]["running"] == 6);
    cell
}

#[test]
fn a_service_evicts_only_what_it_needs_and_the_victims_finish_without_a_retry() {
    let cell = full_cell();
    let auditor = Auditor::start(cell.client());

    cell.apply(SERVICE);
    cell.wait("web");
    cell.write("go", "");
    cell.wait("backlog");

    let history = auditor.finish();
    let placed = history.iter().position(|cell| live(cell, "web") == 1).unwrap();
    assert!(
        history[..placed].iter().all(|cell| live(cell, "backlog") == 6),
        "room was freed early"
    );
    assert_eq!(live(&history[placed], "backlog"), 4);
    assert!(history[placed..].iter().all(|cell| live(cell, "web") == 1));
    assert_eq!(cell.get("schedulers").sum("evictions"), 2);
    assert_eq!(cell.get("tasks backlog").sum("attempt"), 8 + 2);
}

#[test]
fn a_dry_run_shows_placements_and_evictions_and_changes_nothing() {
    let cell = full_cell();
    cell.write("web.yaml", SERVICE);
    cell.write("urgent.yaml", format!("{BACKLOG}    priority: 150"));

    let web = &cell.omega("apply --dry-run -f web.yaml").json()[0];
    assert_eq!(web["effect"], "created");
    assert_eq!(web["placements"].column("tasks"), json!([1]));
    assert_eq!(web["placements"][0]["evicts"].rows().len(), 2);
    let update = cell.omega("apply --dry-run -f urgent.yaml").succeeds();
    update.prints("would be updated").prints("priority");

    assert_eq!(cell.get("jobs").column("priority"), json!([100]));
    assert_eq!(cell.get("schedulers").sum("evictions"), 0);
}

#[test]
fn a_quota_caps_a_namespace_until_it_is_lifted() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    cell.add_node("roomy", "cpu=100,memory=100Gi");
    cell.apply("{quota: default, max_priority: batch, limits: {batch: {cpu: 3}}}");
    let mut auditor = Auditor::start(cell.client());

    cell.omega("run --priority production -- true").exits(1).says("highest priority");
    cell.apply(BACKLOG);
    auditor.until("the quota is used", |cell| live(cell, "backlog") == 3);
    assert_eq!(cell.omega("explain backlog").json()["obstacle"], "quota");
    assert_eq!(cell.get("quotas")[0]["used"][0]["resources"]["cpu_millis"], 3000);

    cell.omega("delete quota default").succeeds();
    auditor.until("the rest are placed", |cell| live(cell, "backlog") == 8);
    for cell in auditor.finish().iter().filter(|cell| cell.quota("default").is_some()) {
        assert!(live(cell, "backlog") <= 3, "at revision {}", cell.revision());
    }
}

/// How many of a job's tasks hold room.
fn live(cell: &Cell, job: &str) -> u32 {
    cell.job_named("default", job).map_or(0, |job| job.counts().live)
}
