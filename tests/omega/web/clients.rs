//! The examples that submit a job and wait for it.

use std::{env, fs};

use crate::harness::{Sandbox, binary, checkout};

#[test]
fn the_rust_example_runs_its_array() {
    let cell = Sandbox::new();
    let _up = cell.up(1, 4);
    let output = cell.command(binary().with_file_name("examples/submit")).succeeds().stdout;
    let mut squares = Vec::from_iter(output.lines());
    squares.sort();
    assert_eq!(squares, ["0", "1", "4", "9"]);
}

#[test]
#[ignore = "needs Python with the client installed"]
fn the_python_example_runs_over_tls_with_a_member_down_and_tells_of_a_refusal() {
    let python = env::var_os("OMEGA_TEST_PYTHON").expect("set OMEGA_TEST_PYTHON");
    let cell = Sandbox::new();
    cell.init(3);
    let _members = [2, 3].map(|id| cell.server(&format!("cell/member-{id}")));
    let _agent = cell.agent("n1", "");
    cell.write("submit.py", fs::read(checkout("examples/python/submit.py")).unwrap());
    for _ in 0..2 {
        assert_eq!(cell.command(&python).arg("submit.py").succeeds().stdout, "0\n1\n4\n9\n");
    }
    let stranger = cell.command(&python).arg("submit.py").env("OMEGA_TOKEN", "stranger");
    stranger.exits(1).says("Refused");
}

#[test]
#[ignore = "needs Python with the client installed"]
fn the_python_client_ends_a_wait_on_time_and_names_what_is_wrong_with_its_file() {
    let python = env::var_os("OMEGA_TEST_PYTHON").expect("set OMEGA_TEST_PYTHON");
    let cell = Sandbox::new();
    let _up = cell.up(1, 4);
    let run = |code: &str| {
        cell.command(&python).arg("-c").arg(format!("from omega_client import Client\n{code}"))
    };
    cell.apply("[{job: slow, command: sleep 86400}, {job: quick, command: 'true'}]");
    run("Client().wait('slow', timeout_s=0.1)").exits(1).says("TimedOut");
    run("print(Client().wait('quick', timeout_s=600)['state'])").succeeds().prints("succeeded");

    for (keys, message) in [
        ("tokn = 'a'", "has the unknown key `tokn`"),
        ("token = 7", "need quotes"),
        ("authority = 'a'", "is no certificate"),
    ] {
        cell.write("bad.toml", format!("members = ['{}']\n{keys}", cell.config().members[0]));
        run("Client('bad.toml')").exits(1).says("OmegaError").says(message);
    }
}

#[test]
#[ignore = "needs grpcurl"]
fn the_manuals_commands_run_a_job_with_curl_and_with_grpcurl() {
    let cell = Sandbox::new();
    let _up = cell.up(1, 4);
    let folder = env::var("OMEGA_TEST_GRPCURL_DIR").expect("set OMEGA_TEST_GRPCURL_DIR");
    let path = format!("{folder}:{}", env::var("PATH").unwrap());
    for (page, answer) in [("docs/http.md", r#""output":"hello\n""#), ("docs/api.md", "aGVsbG8K")] {
        let text = fs::read_to_string(checkout(page)).unwrap();
        let script = text.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
        let script =
            script.replace("127.0.0.1:7400", &cell.config().members[0]).replace("demo/", "cell/");
        cell.command("bash").env("PATH", &path).arg("-ec").arg(script).succeeds().prints(answer);
    }
}
