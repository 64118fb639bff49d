//! The JSON API.

use omega_client::Config;
use serde_json::{Value, json};

use super::Caller;
use crate::harness::{Rows, Sandbox, until};

const HELLO: &str = "job: hello\ntasks: 2\nlabels: {team: ml}\ncommand: echo é$OMEGA_TASK_INDEX\n";

#[test]
fn curl_submits_watches_lists_and_reads_in_the_json_of_the_command_line() {
    let cell = Sandbox::new();
    let _up = cell.up(1, 4);
    let admin = Caller::admin(&cell);
    let watch = admin.curl("GET /v1/watch/jobs?selector=team=ml").start();

    let applied = admin.apply(200, "request_id=a", HELLO);
    assert_eq!(applied["results"].column("effect"), json!(["created"]));
    assert_eq!(admin.apply(200, "request_id=a", HELLO)["results"], applied["results"]);
    admin.apply(200, "", "{job: idle, type: service, command: sleep 86400}");
    assert_eq!(admin.ok("GET /v1/jobs/hello/wait")["state"], "succeeded");
    assert_eq!(admin.ok("GET /v1/jobs?selector=team=ml")["jobs"], cell.get("jobs hello"));
    assert_eq!(
        admin.ok("GET /v1/jobs/hello/tasks?state=succeeded")["tasks"],
        cell.get("tasks hello")
    );
    assert_eq!(admin.ok("GET /v1/jobs/hello/logs?index=1")["output"], "é1\n");
    until("the watch has the end", || watch.output().contains(r#""state":"succeeded""#));
    assert!(!watch.output().contains("idle"));

    let first = admin.ok("GET /v1/jobs?page_size=1");
    let token = first["next_page_token"].as_str().unwrap();
    let second = admin.ok(&format!("GET /v1/jobs?page_size=1&page_token={token}"));
    assert_eq!([&first, &second].map(|page| &page["jobs"][0]["name"]), ["hello", "idle"]);
    assert_eq!(second["next_page_token"], Value::Null);

    admin.ok("POST /v1/jobs/idle/scale?tasks=2");
    assert_eq!(admin.ok("GET /v1/jobs/idle/wait")["stages"][0]["ready"], 2);
    assert_eq!(admin.ok("GET /v1/nodes")["nodes"], cell.get("nodes"));
    assert_eq!(admin.ok("GET /v1/status"), cell.omega("status").json());
    assert_eq!(admin.ok("POST /v1/jobs/idle/cancel")["state"], "cancelled");
    admin.ok("DELETE /v1/jobs/idle");
    admin.expect(404, "GET /v1/jobs/idle");
}

#[test]
fn a_mistake_is_refused_with_its_cause_and_changes_nothing() {
    let cell = Sandbox::new();
    let _up = cell.up(0, 1);
    let admin = Caller::admin(&cell);
    cell.write("key", "private");
    let from_a_file = format!("{{config: c, files: {{key: {}}}}}", cell.path("key").display());
    for (answer, reason, words) in [
        (admin.apply(400, "", "job: a\ncomand: b\n"), "invalid", "<body>:2:1: comand: unknown key"),
        (admin.apply(400, "", ""), "invalid", "<body>"),
        (admin.apply(400, "", from_a_file), "invalid", "<body>:1:"),
        (admin.apply(400, "dryrun=true", HELLO), "invalid", "dry_run"),
        (admin.apply(400, "dry_run=yes", HELLO), "invalid", "neither true nor false"),
        (admin.apply(400, "namespace=b", format!("{HELLO}namespace: a")), "invalid", "not b"),
        (admin.apply(404, "", format!("{HELLO}after: [gone]")), "not_found", "<body>:5:"),
        (admin.expect(400, "GET /v1/jobs?page_size=-1"), "invalid", "not a whole number"),
        (admin.expect(400, "GET /v1/jobs?page_token=null"), "invalid", "not a token"),
        (admin.expect(400, "DELETE /v1/jobs/a -d namespace=b"), "invalid", "takes no body"),
        (admin.expect(400, "POST /v1/apply -d jobs.yaml"), "invalid", "--data-binary @FILE"),
        (admin.expect(400, "GET /v1/jobs?at=999"), "outside_history", "999"),
        (admin.expect(404, "GET /v1/pods"), "not_found", "no route /v1/pods"),
        (admin.expect(405, "PUT /v1/jobs"), "invalid", "does not take PUT"),
    ] {
        assert_eq!(answer["error"]["reason"], reason, "{answer}");
        assert!(answer["error"]["message"].as_str().unwrap().contains(words), "{answer}");
    }
    assert_eq!(cell.get("jobs -A"), json!([]));
}

#[test]
fn every_member_applies_tokens_roles_and_scopes_over_tls() {
    let cell = Sandbox::new();
    let addresses = cell.init(3);
    let _members = [1, 2, 3].map(|id| cell.server(&format!("cell/member-{id} --schedulers none")));
    let token = |name: &str, flags| {
        cell.omega(&format!("token create {name} {flags} --write {name}.toml")).succeeds();
        Config::read(&cell.path(&format!("{name}.toml"))).unwrap().token
    };
    let (viewer, ana) =
        (token("viewer", "--role viewer"), token("ana", "--role submitter --scope ml"));
    for (address, version) in addresses.iter().zip(["--http1.1", "--http2", "--http1.1"]) {
        let holder = |token: &str| Caller {
            address: format!("https://{address}"),
            token: token.into(),
            ..Caller::admin(&cell)
        };
        holder(&ana).apply(200, &format!("namespace=ml {version}"), HELLO);
        holder(&ana).apply(403, "", HELLO);
        holder(&ana).expect(403, "GET /v1/jobs");
        holder(&viewer).apply(403, "namespace=ml", HELLO);
        assert_eq!(holder(&viewer).ok("GET /v1/jobs?all_namespaces")["jobs"].rows().len(), 1);
        for path in ["/v1/jobs", "/v1/status", "/v1/watch/jobs", "/metrics", "/dashboard/nodes"] {
            holder("stranger").expect(401, &format!("GET {path}"));
        }
        holder("stranger").apply(401, &format!(" {version}"), "?".repeat(1 << 20));
    }
}
