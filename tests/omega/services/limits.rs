//! A task that takes too much harms only itself. Each program here would stop by itself, too.

use std::{env, fs, thread};

use serde_json::json;

use crate::harness::{Daemon, PATIENCE, Process, Rows, Sandbox, eventually};

/// A node with a service, on which the harm would show.
fn node_with_neighbour(cell: &Sandbox) -> (Daemon, Process) {
    (cell.up(1, 2), cell.start_sleeper("neighbour"))
}

#[track_caller]
fn assert_unharmed(cell: &Sandbox, (mut up, neighbour): (Daemon, Process)) {
    cell.omega("run --wait -- sh -c").arg("true | true").succeeds();
    assert!(neighbour.is_alive());
    assert_eq!(cell.omega("endpoints neighbour").json().column("attempt"), json!([1]));
    up.stop();
}

#[test]
#[ignore = "needs root"]
fn a_task_that_passes_its_memory_limit_is_killed_and_told_why() {
    let cell = Sandbox::new();
    let node = node_with_neighbour(&cell);

    let hog =
        "{job: hog, limits: {memory: 32Mi}, command: dd if=/dev/zero of=/dev/null bs=96M count=1}";
    cell.deploy(hog).exits(1).says("memory limit of 32 MiB");

    assert_eq!(cell.get("tasks hog")[0]["signal"], 9);
    assert_unharmed(&cell, node);
}

#[test]
#[ignore = "needs root"]
fn a_task_cannot_pass_the_default_cap_on_processes() {
    const CAP: usize = 4096;
    // Threads count as processes do, and cost far less.
    if env::var_os("OMEGA_JOB").is_some() {
        let start =
            |_| thread::Builder::new().stack_size(64 << 10).spawn(|| thread::sleep(PATIENCE)).ok();
        fs::write("next", (0..CAP + 100).map_while(start).count().to_string()).unwrap();
        fs::rename("next", "started").unwrap();
        return thread::sleep(PATIENCE);
    }
    let cell = Sandbox::new();
    let node = node_with_neighbour(&cell);

    let (program, test) = (env::current_exe().unwrap(), thread::current());
    let command = format!("[{program:?}, --ignored, --exact, {:?}]", test.name().unwrap());
    cell.apply(&format!("{{job: spawner, workdir: ., command: {command}}}"));

    let started: usize = eventually("it can start no more", || cell.read("started").parse().ok());
    assert!((CAP - 10..CAP).contains(&started), "it started {started}");
    assert_unharmed(&cell, node);
}

#[test]
fn a_task_that_floods_its_log_keeps_only_the_end() {
    const FLOOD_MIB: u64 = 160;
    let cell = Sandbox::new();
    let node = node_with_neighbour(&cell);

    let flood = format!("yes $(seq -s - 300) | head -c {FLOOD_MIB}M; echo; echo the end");
    cell.deploy(&format!("{{job: flood, command: '{flood}'}}")).succeeds();

    assert_eq!(cell.omega("logs flood --tail 1").succeeds().stdout, "the end\n");
    let size = |file: &String| fs::metadata(cell.path(file)).map_or(0, |it| it.len());
    let kept: u64 = cell.files_in("cell/nodes").iter().map(size).sum();
    assert!(kept < (FLOOD_MIB / 2) << 20, "{kept} bytes were kept");
    assert_unharmed(&cell, node);
}
