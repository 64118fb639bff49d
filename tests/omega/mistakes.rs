//! A user's mistake gets a clear message and its exit code, and changes nothing.

use std::net::TcpListener;

use serde_json::json;

use crate::harness::{Rows, Sandbox};

#[test]
fn a_bad_job_file_is_located_and_none_of_it_is_applied() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    let good = "job: good\ncommand: 'true'\n---\n";
    cell.write("typo.yaml", format!("{good}job: bad\nretires: 2\ncommand: 'true'\n"));
    cell.write("orphan.yaml", format!("{good}job: bad\nafter: [nobody]\ncommand: 'true'\n"));

    for command in ["validate -f", "apply -f", "up --once"] {
        let refused = cell.omega(command).arg("typo.yaml").exits(2);
        assert_eq!(refused.says("typo.yaml:5:1").says("did you mean `retries`").stdout, "");
    }
    cell.omega("apply -f absent.yaml").exits(2).says("absent.yaml");
    // Only the cell can know of this one.
    cell.omega("apply -f orphan.yaml").exits(1).says("orphan.yaml:5:").says("nobody");
    assert_eq!(cell.get("jobs"), json!([]));
}

#[test]
fn a_missing_program_fails_its_job_and_is_named() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.apply("{job: typo, command: [no-such-program, --all]}");

    cell.omega("wait typo").exits(1).says("no-such-program");
    cell.omega("logs typo").succeeds().prints("no-such-program");
    assert_eq!(cell.get("nodes").column("tasks"), json!([0]));
}

#[test]
fn a_port_in_use_is_named_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = occupant.local_addr().unwrap().to_string();

    sandbox.omega("up --data cell --listen").arg(&address).exits(1).says(&address).says("in use");
    assert!(!sandbox.path("cell").exists());
    sandbox.omega("init cell --members").arg(&address).succeeds();
    sandbox.omega("server cell/member-1").exits(1).says(&address).says("in use");
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_cell_that_is_not_running_exits_4() {
    let cell = Sandbox::new();
    cell.omega("get jobs").env("OMEGA_CONFIG", "").exits(4).says("omega up");

    let address = &cell.init(1)[0];
    let refused = cell.omega("run -- true").exits(4);
    assert!(!refused.says("cannot reach").says(address).stderr.contains("may or may not"));
    cell.server("cell/member-1");
    assert_eq!(cell.get("jobs"), json!([]));
}

#[test]
fn a_folder_in_use_is_refused_to_a_second_process() {
    let cell = Sandbox::new();
    cell.up(0, 1);

    cell.omega("up --data cell --listen 127.0.0.1:0").exits(1).says("already running");
    cell.omega("server cell/cell/member-1 --listen 127.0.0.1:0").exits(1).says("member-1");
    assert_eq!(cell.get("members").column("leader"), json!([true]));
}

#[test]
fn up_once_gives_up_on_a_job_that_can_never_be_placed() {
    let sandbox = Sandbox::new();
    sandbox.write("huge.yaml", "{job: huge, resources: {cpu: 64}, command: 'true'}");

    let stuck = sandbox.omega("up --once --node-resources cpu=1,memory=1Gi huge.yaml").exits(1);
    stuck.prints("stuck").says("job/huge").says("cpu");
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_member_cannot_run_both_no_scheduler_and_some() {
    Sandbox::new().omega("server member --schedulers none,batch").exits(2).says("not both");
}
