//! A register in a job's annotation, whose reads and conditional writes must be linearizable.

use std::time::Instant;

use omega_client::{Client, random_id};
use omega_proto::v1::{ApplyRequest, GetJobRequest, Reason};
use porcupine_rs::{CheckResult, Model, Operation};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{PACE, apply_surely};
use crate::harness::{PATIENCE, documents, job_ref};

/// Before the first write there is no job, which the API calls revision 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Register {
    revision: u64,
    value: String,
}

#[derive(Clone, Debug)]
pub(super) enum Call {
    Read(Register),
    Written { if_revision: u64, to: Register },
    Refused { if_revision: u64 },
}

impl Model for Register {
    type State = Self;
    type Op = Call;
    type Metadata = ();

    fn init() -> Self {
        Self::default()
    }

    fn step(state: &Self, call: &Call) -> (bool, Self) {
        match call {
            Call::Read(seen) => (seen == state, state.clone()),
            Call::Written { if_revision, to } => (*if_revision == state.revision, to.clone()),
            Call::Refused { if_revision } => (*if_revision != state.revision, state.clone()),
        }
    }
}

/// Reads the register and tries to replace what it read, until told to stop.
pub(super) async fn use_it(
    user: usize,
    clients: [Client; 3],
    began: Instant,
    stop: CancellationToken,
) -> Vec<Operation<Register>> {
    let now = || began.elapsed().as_nanos() as i64;
    let mut history = Vec::new();
    let mut record = |call_time, op| history.push(operation(user, call_time, now(), op));
    for client in clients.iter().cycle().take_while(|_| !stop.is_cancelled()) {
        sleep(PACE).await;
        let called = now();
        let Some(seen) = read(client).await else { continue };
        record(called, Call::Read(seen.clone()));
        let called = now();
        record(called, write(&clients, seen.revision).await);
    }
    history
}

/// A read with no answer has no effect, and is left out of the history.
async fn read(client: &Client) -> Option<Register> {
    match client.get_job(GetJobRequest { job: job_ref("register"), consistency: None }).await {
        Ok(answer) => {
            let job = answer.job.unwrap();
            let value = job.spec.unwrap().annotations["value"].clone();
            Some(Register { revision: job.revision, value })
        }
        Err(error) if error.reason() == Reason::NotFound => Some(Register::default()),
        Err(error) if error.is_transient() => None,
        Err(error) => panic!("a read failed: {error}"),
    }
}

/// A write lasts until its outcome is known. Had a repeat a second effect, it would be refused
/// although its value can be read, and no order of the history would explain that.
async fn write(clients: &[Client], if_revision: u64) -> Call {
    let value = random_id();
    let job = "job: register, type: service, scheduler: nobody, command: 'true'";
    let mut documents = documents(&format!("{{{job}, annotations: {{value: '{value}'}}}}"));
    documents[0].if_revision = Some(if_revision);
    let request = ApplyRequest { documents, request_id: random_id(), ..Default::default() };
    match apply_surely(clients, &request).await {
        Ok(done) => Call::Written { if_revision, to: Register { revision: done.revision, value } },
        Err(error) if error.reason() == Reason::RevisionChanged => Call::Refused { if_revision },
        Err(error) => panic!("a write failed: {error}"),
    }
}

fn operation(user: usize, call_time: i64, return_time: i64, op: Call) -> Operation<Register> {
    Operation { client_id: Some(user as u32), call_time, return_time, op, metadata: None }
}

pub(super) fn check(history: &[Operation<Register>]) {
    let writes = history.iter().filter(|it| matches!(it.op, Call::Written { .. })).count();
    eprintln!("the register had {} calls, of which {writes} wrote", history.len());
    assert!(writes > 1, "the history is too short to show anything");
    let verdict = porcupine_rs::check_operations_timeout(history, PATIENCE);
    assert_eq!(verdict, CheckResult::Ok, "the history is not linearizable: {history:?}");
}

#[test]
fn the_model_refuses_a_stale_read() {
    let to = Register { revision: 5, value: "new".into() };
    let write = operation(1, 10, 20, Call::Written { if_revision: 0, to });
    let read_at = |time| operation(2, time, time + 1, Call::Read(Register::default()));

    assert!(porcupine_rs::check_operations(&[write.clone(), read_at(15)]));
    assert!(!porcupine_rs::check_operations(&[write, read_at(25)]));
}
