//! `omega conflicts`, on races that the tests stage by hand.

use omega_client::Client;
use omega_proto::v1::{
    Claim, CommitRequest, RegisterSchedulerRequest, SchedulerSession, Transaction,
};
use serde_json::{Value, json};

use crate::harness::{Rows, Sandbox, block_on, eventually};

/// A scheduler with one job of two tasks, which claims whatever it is told to.
struct Puppet {
    client: Client,
    name: &'static str,
    job_id: u64,
}

impl Puppet {
    fn new(cell: &Sandbox, name: &'static str, namespace: &str) -> Self {
        let job = format!("job: {name}-job, namespace: {namespace}, scheduler: {name}, tasks: 2");
        cell.apply(&format!("{{{job}, resources: {{cpu: 3}}, command: 'true'}}"));
        let job = cell.until_listed(&format!("jobs -n {namespace}"), |job| {
            job["scheduler"] == name && job["stages"][0]["unplaced"] == 2
        });
        Self { client: cell.client(), name, job_id: job["id"].as_u64().unwrap() }
    }

    /// A session lasts only seconds without heartbeats, so each commit has a new one.
    fn register(&self) -> Option<SchedulerSession> {
        let (scheduler, instance) = (self.name.into(), "puppet".into());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        block_on(self.client.register_scheduler(request)).unwrap().session
    }

    fn claim(&self, index: u32, node_id: u32, snapshot_revision: u64) {
        let claims = vec![Claim { index, node_id, spec_version: 1, ..Default::default() }];
        let transactions = vec![Transaction {
            job_id: self.job_id,
            snapshot_revision,
            claims,
            ..Default::default()
        }];
        let request = CommitRequest { session: self.register(), sequence: 1, transactions };
        block_on(self.client.commit(request.clone())).unwrap();
        // A repeat must not be counted again.
        block_on(self.client.commit(request)).unwrap();
    }
}

/// The tortoise loses a node to the hare, takes another, and then claims for a cancelled job.
fn stage_race(cell: &Sandbox) {
    let [contested, spare] = ["contested", "spare"].map(|it| cell.add_node(it, "cpu=4,memory=8Gi"));
    let (hare, tortoise) =
        (Puppet::new(cell, "hare", "red"), Puppet::new(cell, "tortoise", "blue"));
    let snapshot = conflicts(cell, "")["revision"].as_u64().unwrap();
    hare.claim(0, contested, snapshot);
    tortoise.claim(0, contested, snapshot);
    tortoise.claim(0, spare, snapshot);
    cell.omega("cancel tortoise-job -n blue").succeeds();
    tortoise.claim(1, contested, snapshot);
}

fn conflicts(cell: &Sandbox, flags: &str) -> Value {
    cell.omega("conflicts").words(flags).json()
}

fn rivalries() -> Value {
    json!([
        {"loser": "tortoise", "winner": null, "refusals": 1},
        {"loser": "tortoise", "winner": "hare", "refusals": 1},
    ])
}

#[test]
fn it_shows_who_lost_to_whom_where_and_over_what() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    assert_eq!(conflicts(&cell, "")["rivalries"], json!([]));
    stage_race(&cell);

    let shown = conflicts(&cell, "--since 1h --periods 4");
    assert_eq!(shown["rivalries"], rivalries());
    assert_eq!(shown["nodes"], json!([{"node": "contested", "node_id": 1, "refusals": 1}]));
    assert_eq!(shown["causes"].row("cause", "full")["resource"], "cpu");
    assert_eq!(shown["latest"].column("cause"), json!(["full", "job_ended"]));
    assert!(shown["latest"][0]["snapshot_age_revisions"].as_u64() >= Some(3));
    assert_eq!(shown["snapshot_age_ms"]["max"], shown["latest"][1]["snapshot_age_ms"]);
    assert_eq!((&shown["conflict_fraction"], &shown["packing"]), (&json!(1.0), &json!(0.75)));
    assert_eq!(shown["schedulers"]["tortoise"]["conflict_fraction"], 2.0);
    assert_eq!(shown["periods"].sum("transactions"), 4);

    let of_hare = conflicts(&cell, "--scheduler hare");
    assert_eq!((&of_hare["transactions"], &of_hare["latest"]), (&json!(1), &json!([])));
    cell.omega("conflicts --scheduler fox").exits(1).says("no scheduler \"fox\"");
    cell.omega("conflicts").succeeds().prints("(nobody)").prints("too little free cpu");
}

#[test]
fn wait_and_busyness_are_there_for_a_scheduler_that_has_them() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    stage_race(&cell);
    cell.apply("{job: small, command: 'true'}");

    let schedulers = eventually("a heartbeat has told of the decision", || {
        let schedulers = conflicts(&cell, "")["schedulers"].take();
        let batch = &schedulers["batch"];
        (batch["busyness"].as_f64() > Some(0.0) && batch["tasks_placed"] == 1).then_some(schedulers)
    });
    assert!(schedulers["batch"]["wait_placed_s"].is_number());
    assert!(schedulers["hare"]["busyness"].is_null(), "it sends no heartbeats");
    assert!(schedulers["hare"]["wait_placed_s"].is_null(), "one of its tasks still waits");
}

#[test]
fn a_submitter_learns_nothing_of_the_jobs_of_other_namespaces() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    stage_race(&cell);
    let [red, blue] = ["red", "blue"].map(|it| {
        cell.omega(&format!("token create {it} --role submitter --scope {it} --write {it}.toml"))
            .succeeds();
        conflicts(&cell, &format!("--config {it}.toml"))
    });

    assert_eq!(blue["latest"].column("job"), json!(["tortoise-job", "tortoise-job"]));
    assert_eq!(red["rivalries"], rivalries());
    for key in ["job", "job_id", "namespace", "message"] {
        assert_eq!(red["latest"].column(key), json!([null, null]), "{key}");
    }
}

#[test]
fn a_new_leader_has_the_same_record() {
    let cell = Sandbox::new();
    cell.init(3);
    let mut members = [1, 2, 3]
        .map(|id| cell.server(&format!("cell/member-{id} --schedulers none --node-timeout 1h")));
    stage_race(&cell);
    let before = conflicts(&cell, "");
    members[cell.leader() - 1].kill();

    let after = conflicts(&cell, "");
    assert_eq!(after["rivalries"], rivalries());
    assert_eq!(after["latest"], before["latest"]);
}
