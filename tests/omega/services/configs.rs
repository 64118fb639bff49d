//! Configs and secrets, from a job file to a task and nowhere else.

use std::fs;

use serde_json::json;

use crate::harness::{Rows, Sandbox, until};

const WEB: &str = r#"
job: web
type: service
env: {PASSWORD: {secret: db, key: password}}
env_from: {config: app, prefix: APP_}
files: {keys/db: {secret: db, key: password}}
command: |
  [ "$PASSWORD" = "$(cat keys/db)" ] && echo "$APP_PORT $APP_DEBUG ${#PASSWORD}"
  exec sleep 86400
health: {command: 'true', timeout: 30s}
"#;

fn config(port: &str) -> String {
    format!("config: app\nlabels: {{team: shop}}\ndata: {{PORT: {port}, DEBUG: no}}\n---\n")
}

fn secret(password: &str) -> String {
    format!("secret: db\ndata: {{password: {password}}}\n---\n")
}

/// Waits until the task has said its two settings and the length of its password.
#[track_caller]
fn task_says(cell: &Sandbox, line: &str) {
    until(&format!("the task says {line:?}"), || {
        cell.omega("logs web").run().stdout.trim() == line
    });
}

#[test]
fn a_change_rolls_a_job_a_rollback_restores_the_values_and_none_in_use_can_be_deleted() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    cell.deploy(WEB).run().says("jobs.yaml:5:").says("app");
    let all = config("080") + &secret("short") + WEB;
    assert_eq!(cell.apply(&all).column("kind"), json!(["config", "secret", "job"]));
    task_says(&cell, "080 no 5");
    cell.wait("web");
    assert_eq!(cell.apply(&all).column("effect"), json!(["unchanged", "unchanged", "unchanged"]));

    cell.deploy(&config("1.10")).succeeds().prints("(rolls: web)").prints("job/web is healthy");
    task_says(&cell, "1.10 no 5");
    cell.deploy(&secret("much-longer")).succeeds();
    task_says(&cell, "1.10 no 11");
    cell.omega("rollback web --to 1 --wait").succeeds();
    task_says(&cell, "080 no 5");

    assert_eq!(cell.get("configs -l team=shop").column("used_by"), json!([["web"]]));
    assert_eq!(cell.omega("describe config app").json()["data"]["PORT"], "1.10");
    cell.omega("delete secret db").exits(1).says("web");
    cell.omega("delete config/app").exits(1).says("web");
    cell.write("all.yaml", all);
    assert_eq!(cell.omega("delete -f all.yaml").json().column("name"), json!(["web", "app", "db"]));
    assert_eq!((cell.get("configs"), cell.get("secrets")), (json!([]), json!([])));
}

#[test]
fn a_secret_is_in_no_output_and_in_no_file_but_its_tasks_own() {
    const PASSWORD: &str = "correct-horse-battery";
    let (cell, elsewhere) = (Sandbox::new(), Sandbox::new());
    cell.init(1);
    let mut server =
        cell.omega("server cell/member-1").env("OMEGA_LOG", "debug").start().once_it_says("is up");
    cell.agent("node-1", "");
    elsewhere.write("password", PASSWORD);
    elsewhere.write("web.yaml", config("80") + &secret("{file: password}") + WEB);
    for flag in ["--dry-run", "--wait"] {
        cell.omega("apply -f").arg(elsewhere.path("web.yaml")).arg(flag).succeeds();
    }
    task_says(&cell, "80 no 21");

    let commands = "get secrets,get secret db,describe secret db,describe web,history web,events,\
                    events --routine,get tasks,describe node node-1,explain web,top web";
    for command in commands.split(',') {
        cell.omega(command).succeeds();
        cell.omega(command).json();
    }
    assert_eq!(cell.omega("describe secret db").json()["keys"], json!(["password"]));
    cell.omega("backup monday.backup").succeeds();
    server.stop();

    // The sandbox has the data folders, the backup, and all that any command printed.
    let holds_it = |file: &String| {
        let bytes = fs::read(cell.path(file)).unwrap_or_default();
        bytes.windows(PASSWORD.len()).any(|part| part == PASSWORD.as_bytes())
    };
    let holders: Vec<_> = cell.files_in("").into_iter().filter(holds_it).collect();
    assert!(matches!(&holders[..], [only] if only.ends_with("keys/db")), "{holders:?}");

    cell.omega("restore monday.backup keyless").succeeds().says("default/db");
    cell.omega("restore monday.backup new --keys cell/member-1").succeeds();
    cell.server("new/member-1");
    cell.omega("resume").succeeds();
    cell.omega("restart web --wait").succeeds();
    assert_eq!(cell.get("tasks web").column("attempt"), json!([2]));
    task_says(&cell, "80 no 21");
}
