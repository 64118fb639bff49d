//! A scheduler that is slow, wrong or dead delays only its own jobs.

use std::sync::mpsc::{self, Receiver, Sender};

use nix::sys::signal::Signal;
use omega_proto::v1::*;
use omega_schedulers::{Draft, Options, Policy, Round, Scheduler};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::harness::{Auditor, PATIENCE, Rows, Sandbox, block_on, runtime};

/// Says when it has begun a decision, and then takes as long over it as the test likes.
struct Ponderer {
    begun: Sender<()>,
    may_finish: Receiver<()>,
}

impl Scheduler for Ponderer {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            _ = self.begun.send(());
            _ = self.may_finish.recv();
            draft.place(&job, Policy::spread(draft.cell(), &job));
        }
    }
}

#[test]
fn batch_jobs_run_while_the_service_scheduler_is_in_the_middle_of_a_decision() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --schedulers batch");
    cell.agent("node-1", "");
    let ((begun, has_begun), (hold, may_finish)) = (mpsc::channel(), mpsc::channel());
    let (ponderer, stop) = (Ponderer { begun, may_finish }, CancellationToken::new());
    let _stop_scheduler = stop.clone().drop_guard();
    let stop = stop.cancelled_owned();
    runtime().spawn(omega_schedulers::run(ponderer, cell.client(), Options::new("service"), stop));

    cell.apply("{job: web, type: service, command: sleep 86400}");
    has_begun.recv_timeout(PATIENCE).unwrap();
    for _ in 0..3 {
        cell.omega("run --tasks 5 --wait -- true").succeeds();
    }
    assert_eq!(cell.get("tasks web").column("node"), json!([null]));

    drop(hold);
    assert_eq!(cell.wait("web")["healthy"], true);
}

#[test]
fn a_scheduler_that_is_wrong_or_has_slept_changes_nothing_and_is_told_why() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    let node_id = cell.add_node("node-1", "cpu=4,memory=8Gi");
    let [own, others] = ["sloppy", "absent"].map(|name| {
        let applied = cell.apply(&format!("{{job: {name}, scheduler: {name}, command: 'true'}}"));
        applied[0]["id"].as_u64().unwrap()
    });
    let (client, mut auditor) = (cell.client(), Auditor::start(cell.client()));
    let ready = auditor.until("both have demand", |it| it.jobs().all(|it| it.counts().demand == 1));

    let sound = Claim { spec_version: 1, node_id, ..Default::default() };
    let claiming = |job_id, claim| Transaction {
        job_id,
        snapshot_revision: ready.revision(),
        claims: vec![claim],
        ..Default::default()
    };
    let (scheduler, instance) = ("sloppy".into(), "one".into());
    let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
    let session = block_on(client.register_scheduler(request)).unwrap().session;
    let commit = |sequence, transactions| {
        block_on(client.commit(CommitRequest { session: session.clone(), sequence, transactions }))
    };

    let mistakes = vec![
        claiming(others, sound.clone()),
        claiming(own, Claim { priority: Some(399), ..sound.clone() }),
        Transaction { conflict_mode: 99, ..claiming(own, sound.clone()) },
        claiming(own, Claim { spec_version: 1, node_id, gpus: vec![7], ..Default::default() }),
    ];
    let results = commit(1, mistakes).unwrap().results;
    let refusals: Vec<_> = results.iter().flat_map(|result| &result.refusals).collect();
    let reasons: Vec<_> = refusals.iter().map(|refusal| refusal.reason()).collect();
    use RefusalReason::{Malformed, NotYourJob};
    assert_eq!(reasons, [NotYourJob, Malformed, Malformed, Malformed]);
    assert!(refusals.iter().all(|refusal| refusal.invalid && !refusal.message.is_empty()));

    let has_lapsed = |it: &omega_proto::v1::Scheduler| it.instances.is_empty();
    auditor.until("its lease runs out", |cell| cell.scheduler("sloppy").is_some_and(has_lapsed));
    let late = commit(2, vec![claiming(own, sound)]).unwrap_err();
    assert_eq!(late.reason(), Reason::SessionEnded);
    assert!(auditor.finish().iter().all(|cell| cell.nodes().all(|it| it.used().tasks() == 0)));
}

#[test]
fn the_jobs_of_a_killed_or_paused_instance_are_placed_by_the_others() {
    let cell = Sandbox::new();
    cell.init(1);
    cell.server("cell/member-1 --schedulers none --node-timeout 1h");
    cell.agent("node-1", "");
    let [mut killed, paused, mut survivor] = ["killed", "paused", "survivor"].map(|name| {
        cell.omega("scheduler batch --config cell/scheduler.toml --instance").arg(name).start()
    });
    cell.until_listed("schedulers", |batch| batch["instances"].rows().len() == 3);

    killed.kill();
    paused.signal(Signal::SIGSTOP);
    let jobs = (0..30).map(|number| format!("- {{job: job-{number}, command: 'true'}}\n"));
    cell.write("many.yaml", jobs.collect::<String>());
    cell.omega("apply -f many.yaml --wait").succeeds();
    cell.until_listed("schedulers", |batch| batch["instances"] == json!(["survivor"]));

    paused.signal(Signal::SIGCONT);
    survivor.stop();
    cell.omega("run --wait -- true").succeeds();
    assert_eq!(cell.get("schedulers batch")[0]["claims_accepted"], 31);
}
