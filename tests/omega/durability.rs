//! What outlives the store's processes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use omega_client::Client;
use omega_proto::v1::{ApplyRequest, ListJobsRequest};
use serde_json::json;

use crate::harness::{Daemon, Rows, Sandbox, block_on, documents, runtime, until};

/// The id of each job whose submission was answered.
type Acknowledged = Arc<Mutex<BTreeMap<String, u64>>>;

#[test]
fn every_acknowledged_job_survives_killing_the_leader_and_then_all_members() {
    let cell = Sandbox::new();
    cell.init(3);
    let start = |member| cell.server(&format!("cell/member-{member} --schedulers none"));
    let mut servers = [1, 2, 3].map(start);

    let acknowledged = Acknowledged::default();
    let submitters = ["a", "b", "c"]
        .map(|name| runtime().spawn(submit(cell.client(), name, acknowledged.clone())));
    let see_progress = || {
        let count = || acknowledged.lock().unwrap().len();
        let goal = count() + 30;
        until("more jobs are acknowledged", || count() >= goal);
    };

    see_progress();
    let leader = cell.leader();
    servers[leader - 1].kill();
    see_progress();
    servers[leader - 1] = start(leader);
    see_progress();
    servers.iter_mut().for_each(Daemon::kill);
    // Were they to go on, a repeat could put back a job that had been lost.
    for submitter in submitters {
        submitter.abort();
        assert!(block_on(submitter).unwrap_err().is_cancelled());
    }

    let _servers = [1, 2, 3].map(start);
    let jobs = block_on(cell.client().all_jobs(ListJobsRequest::default())).unwrap();
    let kept: BTreeMap<_, _> = jobs.into_iter().map(|job| (job.name, job.id)).collect();
    for (name, id) in acknowledged.lock().unwrap().iter() {
        assert_eq!(kept.get(name), Some(id), "{name} was lost");
    }
}

async fn submit(client: Client, prefix: &str, acknowledged: Acknowledged) {
    for name in (0..u32::MAX).map(|number| format!("{prefix}-{number}")) {
        let documents = documents(&format!("{{job: {name}, command: 'true'}}"));
        match client.apply(ApplyRequest { documents, ..Default::default() }).await {
            Ok(answer) => _ = acknowledged.lock().unwrap().insert(name, answer.results[0].job_id),
            Err(error) => assert!(error.is_transient(), "{error}"),
        }
    }
}

#[test]
fn tasks_run_on_while_the_store_is_down_and_are_reported_afterwards() {
    let cell = Sandbox::new();
    cell.init(1);
    let mut server = cell.server("cell/member-1 --node-timeout 1h");
    cell.agent("node-1", "");
    let service = cell.start_sleeper("web");
    cell.apply(
        "
        job: slow
        workdir: .
        command: echo $$ > slow.pid; until [ -e go ]; do sleep 0.1; done; exit 7
        ",
    );
    let slow = cell.process_in("slow.pid");

    server.kill();
    cell.write("go", "");
    until("the batch task ends", || !slow.is_alive());
    cell.server("cell/member-1 --node-timeout 1h");

    cell.omega("wait slow").exits(1).says("code 7");
    assert_eq!(cell.get("tasks").column("attempt"), json!([1, 1]));
    assert!(service.is_alive());
}

#[test]
fn up_starts_again_from_its_folder_on_new_ports() {
    let cell = Sandbox::new();
    let up = |flags| cell.omega("up --data cell --node-resources cpu=1,memory=1Gi").words(flags);
    let mut first = up("--members 3 --listen 127.0.0.1:0").start().once_it_says("Omega is up");
    let old_addresses = cell.config().members;
    cell.omega("run --name done --wait -- echo kept").succeeds();
    cell.start_sleeper("web");
    let jobs = cell.get("jobs");

    first.stop();
    assert_eq!(cell.processes(), []);
    cell.write("web.pid", "");
    // Unless someone else has taken it since, this keeps the old port from being picked again.
    let _occupant = std::net::TcpListener::bind(&old_addresses[0]);
    up("--listen 127.0.0.1:0").start().once_it_says("Omega is up");

    assert_ne!(cell.config().members, old_addresses);
    assert_eq!(cell.get("members").column("address"), json!(cell.config().members));
    assert_eq!(cell.get("jobs").column("id"), jobs.column("id"));
    assert_eq!(cell.omega("logs done").succeeds().stdout, "kept\n");
    assert!(cell.process_in("web.pid").is_alive());
}
