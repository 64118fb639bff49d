//! Looking at a cell from a terminal, and what the binary prints with no cell.

use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox, binary, until};

#[test]
fn status_sums_up_the_cell_and_names_a_scheduler_that_is_missing() {
    let cell = Sandbox::new();
    let _up = cell.up(2, 4);
    cell.start_sleeper("web");
    cell.omega("status").succeeds().prints("healthy").prints("100m of 8 reserved (1%)");

    cell.omega("cordon node-2").succeeds();
    cell.apply("{job: odd, scheduler: absent, tasks: 5, command: 'true'}");
    until("the job waits", || cell.omega("status").json()["healthy"] == false);
    let status = cell.omega("status").json();
    assert_eq!(
        status["problems"],
        json!(["scheduler absent is not running, and has 1 job to place"])
    );
    assert_eq!([&status["nodes"]["ready"], &status["nodes"]["cordoned"]], [1, 1]);
    assert_eq!(status["schedulers"].column("unplaced_tasks"), json!([5, 0, 0, 0]));
    assert_eq!(status["schedulers"].column("placed_tasks"), json!([0, 0, 0, 1]));
}

#[test]
fn a_watch_prints_a_list_again_only_when_it_has_changed() {
    let cell = Sandbox::new();
    let _up = cell.up(0, 1);
    let watch = cell.omega("get configs --watch -o json").start().once_it_says("[]");
    cell.apply("{config: colours, data: {sky: blue}}");
    let output = watch.once_it_says("colours").output();
    assert_eq!(output.lines().count(), 2, "{output}");
}

#[test]
fn logs_can_be_json() {
    let cell = Sandbox::new();
    cell.init(1);
    let member = cell.omega("server cell/member-1").env("OMEGA_LOG", "info");
    let mut member = member.env("OMEGA_LOG_FORMAT", "json").start().once_it_says("\"INFO\"");
    member.stop();
    for line in member.output().lines().filter(|line| !line.contains("is up at")) {
        assert!(serde_json::from_str::<Value>(line).unwrap()["message"].is_string(), "{line}");
    }
    cell.omega("status").env("OMEGA_LOG_FORMAT", "xml").exits(2).says("text or json");
}

#[test]
fn the_printed_tour_runs_outside_the_checkout() {
    let cell = Sandbox::new();
    cell.write("tour.yaml", cell.omega("example tour").succeeds().stdout);
    cell.omega("up --once --node-resources cpu=2,memory=1Gi tour.yaml").succeeds();
    assert_eq!(cell.list("tour-output/verses").len(), 12);
}

#[test]
fn bash_completes_a_command() {
    let cell = Sandbox::new();
    cell.write("omega.bash", cell.omega("completions bash").succeeds().stdout);
    let tab = ". ./omega.bash; COMP_WORDS=(omega desc) COMP_CWORD=1; _omega omega desc omega; echo $COMPREPLY";
    cell.command("bash").arg("-c").arg(tab).succeeds().prints("describe");
}

#[test]
fn a_watch_of_a_quiet_cell_ends_when_its_reader_leaves() {
    let cell = Sandbox::new();
    let _up = cell.up(0, 1);
    let pipeline = "$OMEGA get members --watch | head -3";
    cell.command("sh").env("OMEGA", binary()).arg("-c").arg(pipeline).succeeds();
}
