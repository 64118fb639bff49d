//! Members join, lead and leave a running cell.

use serde_json::json;

use crate::harness::{Rows, Sandbox, until};

#[test]
fn a_cell_grows_from_one_member_to_three_and_outlives_its_first() {
    let cell = Sandbox::new();
    cell.init(1);
    let mut founder = cell.server("cell/member-1");
    cell.omega("run --name before -- true").succeeds();

    for id in [2, 3] {
        let added = cell.omega(&format!("member add {} member-{id}", cell.free_address())).json();
        assert_eq!(added["id"], id);
        assert_ne!(cell.get(&format!("members {id}"))[0]["role"], "voter");
        cell.server(&format!("member-{id}"));
        cell.until_listed(&format!("members {id}"), |member| member["role"] == "voter");
    }
    let mut config = cell.config();
    config.members = serde_json::from_value(cell.get("members").column("address")).unwrap();
    config.write(&cell.path("cell/client.toml")).unwrap();

    // On a busy machine an election can take the lead away again.
    for id in [3, 1] {
        until("the lead has moved", || {
            cell.omega(&format!("member transfer {id}")).run().status.success()
                && cell.leader() == id
        });
    }
    cell.omega("member remove 1").succeeds();
    founder.kill();

    assert_eq!(cell.get("members").column("id"), json!([2, 3]));
    cell.omega("run --name later -- true").succeeds();
    assert_eq!(cell.get("jobs").column("name"), json!(["before", "later"]));
}

#[test]
fn the_last_member_cannot_be_removed() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1");

    cell.omega("member remove 1").exits(1);

    assert_eq!(cell.get("members").column("leaving"), json!([false]));
}
