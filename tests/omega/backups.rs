//! A cell is restored from a backup while its agents and clients keep running.

use std::fs;

use omega_client::Mirror;
use serde_json::json;

use crate::harness::{Rows, Sandbox, block_on, eventually, until};

#[test]
fn a_restored_cell_is_paused_lists_how_its_agents_differ_and_then_takes_over() {
    let cell = Sandbox::new();
    cell.init(1);
    let mut server = cell.server("cell/member-1 --node-timeout 1h");
    cell.agent("node-1", "");
    let [kept, missing] = ["kept", "missing"].map(|name| cell.start_sleeper(name));
    cell.omega("backup monday.backup").succeeds();

    cell.omega("cancel missing").succeeds();
    until("the cancelled task has gone", || !missing.is_alive());
    let unknown = cell.start_sleeper("unknown");
    let ids = cell.get("jobs").column("id");
    let mut mirror = block_on(Mirror::start(cell.client())).unwrap();
    let old_incarnation = mirror.snapshot().info().incarnation.clone();

    server.kill();
    cell.omega("restore monday.backup restored --keys cell/member-1").succeeds();
    cell.server("restored/member-1 --node-timeout 1h");

    let paused = eventually("the agent attaches", || {
        Some(cell.omega("resume --dry-run").json()).filter(|it| it["nodes"][0]["attached"] == true)
    });
    assert_eq!(paused["paused"], true);
    assert_eq!(paused["nodes"][0]["missing"].column("job_id"), json!([ids[1]]));
    assert_eq!(paused["nodes"][0]["unknown"].column("job_id"), json!([ids[2]]));
    assert_eq!(cell.get("jobs").column("name"), json!(["kept", "missing"]));
    assert!(unknown.is_alive());

    assert_eq!(cell.omega("resume").json()["resumed"], true);
    assert_eq!(cell.omega("run --name fresh --wait -- echo fresh").succeeds().stdout, "fresh\n");
    until("the unknown task is stopped", || !unknown.is_alive());
    until("the missing task runs again", || cell.process_in("missing.pid").is_alive());
    assert!(kept.is_alive());

    let seen = block_on(mirror.until(|cell| cell.job_named("default", "fresh").is_some())).unwrap();
    assert_ne!(seen.info().incarnation, old_incarnation);
    assert!(seen.job_named("default", "unknown").is_none());
}

#[test]
fn a_backup_that_was_cut_short_is_refused() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    cell.omega("backup whole.backup").succeeds();
    cell.omega("backup whole.backup").exits(2).says("--force");
    cell.omega("backup whole.backup --force").succeeds();
    let whole = fs::read(cell.path("whole.backup")).unwrap();
    cell.write("short.backup", &whole[..whole.len() - 1]);

    cell.omega("restore short.backup restored").exits(2).says("short.backup");

    assert!(!cell.path("restored").exists());
}
