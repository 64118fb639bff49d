//! Users who read and write one job as a register, and the model that their history must fit.

use omega_proto::{
    internal::{command::Action, outcome::Kind},
    v1::{ApplyRequest, Document, JobSpec, JobType, Reason, document},
};
use porcupine_rs::{Model, Operation};

use crate::{
    caller::{Role, Scene},
    network::{Answer, Call},
    users::job,
};

const NAME: &str = "register";

/// What an operation asked for, and what it was told.
#[derive(Clone, Debug)]
enum Access {
    Read {
        value: u64,
        revision: u64,
    },
    /// `revision` is absent if the condition failed.
    Write {
        value: u64,
        if_revision: Option<u64>,
        revision: Option<u64>,
    },
}

#[derive(Clone)]
struct Register;

impl Model for Register {
    /// The value, and the revision that wrote it.
    type State = (u64, u64);
    type Op = Access;
    type Metadata = ();

    fn init() -> Self::State {
        (0, 0)
    }

    fn step(&state: &Self::State, access: &Access) -> (bool, Self::State) {
        match *access {
            Access::Read { value, revision } => ((value, revision) == state, state),
            Access::Write { if_revision, revision: None, .. } => {
                (if_revision.is_some_and(|it| it != state.1), state)
            }
            Access::Write { value, if_revision, revision: Some(revision) } => (
                if_revision.is_none_or(|it| it == state.1) && revision > state.1,
                (value, revision),
            ),
        }
    }
}

#[derive(Default)]
pub(crate) struct Operations {
    done: Vec<Operation<Register>>,
    /// Orders the beginnings and ends of operations, and names the values that they write.
    clock: u64,
}

impl Operations {
    fn now(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(crate) fn are_linearizable(&self) -> bool {
        porcupine_rs::check_operations(&self.done)
    }
}

#[derive(Default)]
pub(crate) struct RegisterUser {
    began: u64,
    if_revision: Option<u64>,
    last_seen: u64,
}

impl Role for RegisterUser {
    fn next_call(&mut self, scene: &mut Scene) -> Option<Call> {
        if scene.calm || scene.net.chance(0.7) {
            return None;
        }
        self.began = scene.judge.operations.now();
        if scene.net.chance(0.6) {
            return Some(Call::Read);
        }
        self.if_revision = scene.net.chance(0.5).then_some(self.last_seen);
        let spec = JobSpec {
            annotations: [("value".into(), self.began.to_string())].into(),
            ..job(NAME, JobType::Service, 0)
        };
        let document = Document {
            kind: Some(document::Kind::Job(spec)),
            if_revision: self.if_revision,
            held: None,
        };
        Some(
            scene.write(Action::Apply(ApplyRequest {
                documents: vec![document],
                ..Default::default()
            })),
        )
    }

    fn answered(&mut self, answer: Answer, scene: &mut Scene) {
        let write =
            |revision| Access::Write { value: self.began, if_revision: self.if_revision, revision };
        let access = match answer {
            Answer::Read(_, cell) => {
                let job = cell.job_named("default", NAME);
                let value = job
                    .map_or(0, |job| job.spec().declared().annotations["value"].parse().unwrap());
                self.last_seen = job.map_or(0, |job| job.status().revision);
                Access::Read { value, revision: self.last_seen }
            }
            Answer::Written(Ok(Kind::Applied(applied))) => write(Some(applied.revision)),
            Answer::Written(outcome) => {
                assert_eq!(outcome.unwrap_err().reason(), Reason::RevisionChanged);
                scene.judge.count("a conditional write refused");
                write(None)
            }
        };
        let (call_time, return_time) = (self.began as i64, scene.judge.operations.now() as i64);
        scene.judge.operations.done.push(Operation {
            client_id: None,
            call_time,
            return_time,
            op: access,
            metadata: None,
        });
        scene.judge.count("reads and writes of the register");
    }
}
