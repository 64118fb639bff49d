//! The schedulers in `examples`, against a live cell.

use std::{env, fs};

use serde_json::json;

use crate::harness::{Daemon, Rows, Sandbox, binary, checkout, until};

/// Runs the example's own test. Cargo builds an example either as a test or as a program, and the
/// test below needs the program.
#[allow(dead_code)]
#[path = "../../examples/scheduler.rs"]
mod frugal;

#[test]
fn the_rust_example_places_tasks_on_the_cheapest_nodes() {
    let program = binary().with_file_name("examples/scheduler");
    assert!(program.exists(), "build it first: cargo build --workspace --example scheduler");
    let cell = market();

    check_frugal(&cell, cell.command(program).start());
}

#[test]
#[ignore = "needs Python with grpcio"]
fn the_python_example_places_tasks_on_the_cheapest_nodes() {
    let python = env::var_os("OMEGA_TEST_PYTHON").expect("set OMEGA_TEST_PYTHON");
    let cell = market();
    cell.write("scheduler.py", fs::read(checkout("examples/python/scheduler.py")).unwrap());
    let mut protoc = cell.command(&python).words("-m grpc_tools.protoc --python_out=.");
    for file in fs::read_dir(checkout("proto/omega/v1")).unwrap() {
        protoc = protoc.arg(file.unwrap().path());
    }
    protoc.arg("--proto_path").arg(checkout("proto")).succeeds();

    check_frugal(&cell, cell.command(&python).arg("scheduler.py").start());
}

/// Three nodes of four CPUs, of which one costs more than the example's job will pay.
fn market() -> Sandbox {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --schedulers none --node-timeout 1h");
    for (name, price) in [("dear", 9), ("fair", 2), ("cheap", 1)] {
        cell.agent(name, &format!("--label price={price}"));
    }
    cell
}

fn check_frugal(cell: &Sandbox, mut scheduler: Daemon) {
    cell.omega("apply --wait -f").arg(checkout("examples/frugal.yaml")).succeeds();
    assert_eq!(cell.get("tasks bargain").column("node"), json!(vec!["cheap"; 4]));

    cell.apply(
        "
        - job: wide
          scheduler: frugal
          parameters: {max_price: 5}
          tasks: 3
          resources: {cpu: 4}
          command: sleep 86400
        - {job: vague, scheduler: frugal, parameters: {max_price: low}, command: 'true'}
        ",
    );
    cell.until_listed("jobs wide", |job| job["stages"][0]["running"] == 2);
    until("the scheduler gives its reason", || {
        cell.omega("explain vague").json()["scheduler_reason"].to_string().contains("max_price")
    });
    assert_eq!(cell.get("tasks wide").column("node"), json!(["cheap", "fair", null]));

    scheduler.stop();
    cell.until_listed("schedulers frugal", |frugal| frugal["instances"] == json!([]));
}
