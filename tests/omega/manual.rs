//! The commands of the README and of the tutorial, as they are written.

use std::{env, fs, os::unix::fs::symlink, process::Command};

use serde_json::Value;

use crate::harness::{Ended, Rows, Sandbox, binary, checkout};

/// Cargo has built the programs and is running the tests. `beside` stands for a second terminal.
const PRELUDE: &str = r#"
ip link set lo up
unset OMEGA_CONFIG
cargo() { if [ "$1" = run ]; then omega "${@:4}"; fi; }
beside() { "$@" > ~/beside.log 2>&1 & disown; until grep -q 'Omega is up' ~/beside.log; do sleep 0.1; done; }
"#;

#[test]
#[ignore = "needs root, for a network in which the usual ports are free"]
fn the_readmes_commands_work() {
    let sandbox = Sandbox::new();
    let ended = follow(&sandbox, "README.md");
    ended.prints("3 jobs went well").prints("task 0 on node-1").prints("Hello from Omega");
}

#[test]
#[ignore = "needs root, for a network in which the usual ports are free"]
fn the_tutorials_commands_work() {
    let sandbox = Sandbox::new();
    let ended = follow(&sandbox, "docs/tutorial.md");
    ended.prints("release one").prints("release two").says("No module named http.sever");
    ended.prints("division by zero").prints("task 1 ran on").prints("task 3 ran on cheap");
    assert!(sandbox.read("target/tutorial/crowd/report.html").contains("<svg"));
    assert!(sandbox.read("target/tutorial/crowd/summary.csv").contains("conflict_fraction"));
}

/// With several, `cargo install --git URL` asks which one is meant.
#[test]
fn only_one_package_has_a_program_to_install() {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .current_dir(checkout(""))
        .output();
    let metadata: Value = serde_json::from_slice(&metadata.unwrap().stdout).unwrap();
    let targets = metadata["packages"].rows().iter().flat_map(|package| package["targets"].rows());
    let programs = targets.filter(|target| target["kind"][0] == "bin");
    assert_eq!(Vec::from_iter(programs.map(|program| &program["name"])), ["omega"]);
}

/// Runs a page's shell blocks as one script, in a copy of what they use of the checkout.
fn follow(sandbox: &Sandbox, page: &str) -> Ended {
    for file in ["frugal.yaml", "service.yaml", "tour.yaml"].map(|it| format!("examples/{it}")) {
        sandbox.write(&file, fs::read(checkout(&file)).unwrap());
    }
    let built = binary().parent().unwrap().to_owned();
    fs::create_dir(sandbox.path("target")).unwrap();
    symlink(&built, sandbox.path("target/debug")).unwrap();

    let text = fs::read_to_string(checkout(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script: String = blocks.flat_map(str::lines).map(|line| scripted(line) + "\n").collect();
    let path = format!("{}:{}", built.display(), env::var("PATH").unwrap());
    let shell = sandbox.command("unshare").env("PATH", path).words("--net bash -e -o pipefail -c");
    shell.arg(format!("{PRELUDE}{script}")).succeeds()
}

/// A line, with what its comment tells the reader.
fn scripted(line: &str) -> String {
    match line.split_once(" # ") {
        Some((command, "exits 1")) => format!("{{ {command} && exit 99; }} || test $? = 1"),
        Some((command, note)) if note.starts_with("in a terminal") => format!("beside {command}"),
        // Its images come from the internet. `containers::kubernetes` runs it with local ones.
        Some((_, "needs Docker")) => String::new(),
        _ => line.into(),
    }
}
