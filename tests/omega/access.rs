//! Tokens, and the record of who did what.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::harness::{Rows, Sandbox};

#[test]
fn a_token_acts_within_its_scope_under_its_name_until_it_is_revoked() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1");
    let created = cell.omega("token create ci --role submitter --scope staging").succeeds();
    let secret = created.stdout.trim();
    let as_ci = |arguments| cell.omega(arguments).env("OMEGA_TOKEN", secret);

    as_ci("run -n staging --name build -- true").succeeds();
    as_ci("run -n live --name build -- true").exits(1).says("live");
    as_ci("token create accomplice --role admin").exits(1);
    cell.omega("cancel -n staging build").succeeds();

    let events = cell.omega("events build").json();
    assert_eq!(events.column("action"), json!(["created", "cancelled"]));
    assert_eq!(events.column("actor"), json!(["ci", "admin"]));
    let tokens = cell.omega("token list").json();
    assert_eq!(tokens.row("name", "ci")["scope"], json!(["staging"]));
    assert!(!tokens.to_string().contains(secret));

    cell.omega("token revoke ci").succeeds();
    as_ci("get jobs -n staging").exits(1).says("token");
}

#[test]
fn an_admin_token_is_minted_from_a_members_folder() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1");
    fs::remove_file(cell.path("cell/client.toml")).unwrap();

    cell.omega("token create rescue --role admin --member cell/member-1 --write rescue.toml")
        .succeeds();

    cell.omega("token revoke admin --config rescue.toml").succeeds();
    let events = cell.omega("events token/admin --config rescue.toml").json();
    assert_eq!(events.row("action", "revoked")["actor"], "rescue");
    for file in ["rescue.toml", "cell/agent.toml", "cell/scheduler.toml"] {
        let mode = fs::metadata(cell.path(file)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{file}");
    }
}
