//! The cell that every benchmark starts from.

use criterion::BenchmarkId;
use omega_cell::{Cell, JobId, apply};
use omega_proto::{
    internal::{Command, command::Action, outcome::Kind},
    v1::{Claim, CommitRequest, RegisterSchedulerRequest, SchedulerSession, Transaction},
};
use omega_schedulers::kit::TestCell;

/// The tasks that wait in each scheduler's job.
pub(crate) const WAITING: u32 = 500;
const TASK: &str = "resources: {cpu: 100m, memory: 500Mi}";

/// Nodes that run two tasks each, and for each built-in scheduler a waiting job of its name.
#[derive(Clone)]
pub(crate) struct Scene {
    pub(crate) cell: Cell,
    pub(crate) nodes: u32,
}

impl Scene {
    pub(crate) fn new(nodes: u32) -> Self {
        let mut kit = TestCell::new();
        kit.add_nodes(nodes as usize, "cpu=32,memory=128Gi", "disk=ssd");
        kit.submit("filler", &format!("tasks: {}, scheduler: filler, {TASK}", 2 * nodes));
        kit.submit("service", &format!("type: service, tasks: {WAITING}, {TASK}"));
        kit.submit("batch", &format!("tasks: {WAITING}, {TASK}"));
        kit.apply(&format!(
            "{{job: mapreduce, type: mapreduce, input: [/in], output: /out, map: cat, reduce: cat, \
              {TASK}}}"
        ));
        let planner = kit.start_built_in("mapreduce");
        kit.settle();
        kit.finish_with("mapreduce", 1, 0, &WAITING.to_string());
        kit.stop(planner);

        let mut scene = Self { cell: kit.cell().clone(), nodes };
        for first in (0..2 * nodes).step_by(WAITING as usize) {
            let command = scene.commit("filler", first..first + WAITING);
            accept(&mut scene.cell, &command);
        }
        scene
    }

    pub(crate) fn id(&self, name: &str) -> BenchmarkId {
        BenchmarkId::new(name, format!("{} nodes", self.nodes))
    }

    pub(crate) fn job(&self, name: &str) -> JobId {
        self.cell.job_named("default", name).expect("the scene has that job").id()
    }

    /// Makes a scheduler's only instance a new one.
    pub(crate) fn register(&mut self, scheduler: &str) -> SchedulerSession {
        let (scheduler, instance) = (scheduler.into(), "bench".into());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        match apply(&mut self.cell, &command(Action::RegisterScheduler(request))).outcome {
            Ok(Kind::SchedulerSession(session)) => session,
            other => panic!("registering gave {other:?}"),
        }
    }

    /// A commit that scatters some tasks of a scheduler's job over the nodes.
    pub(crate) fn commit(&mut self, name: &str, tasks: std::ops::Range<u32>) -> Command {
        const PRIME: u64 = 7919;
        let session = Some(self.register(name));
        let claim = |index| Claim {
            index,
            node_id: 1 + (u64::from(index) * PRIME % u64::from(self.nodes)) as u32,
            spec_version: 1,
            ..Default::default()
        };
        let transaction = Transaction {
            job_id: self.job(name).0,
            snapshot_revision: self.cell.revision(),
            claims: tasks.map(claim).collect(),
            ..Default::default()
        };
        command(Action::Commit(CommitRequest {
            session,
            sequence: 1,
            transactions: vec![transaction],
        }))
    }

    /// A scene of its own, and a commit of some batch tasks that is ready for it.
    pub(crate) fn before_commit(&self, tasks: u32) -> (Cell, Command) {
        let mut scene = self.clone();
        let command = scene.commit("batch", 0..tasks);
        (scene.cell, command)
    }
}

fn command(action: Action) -> Command {
    Command { actor: "bench".into(), action: Some(action), ..Default::default() }
}

/// Applies a commit, of which no claim may be refused.
pub(crate) fn accept(cell: &mut Cell, commit: &Command) {
    match apply(cell, commit).outcome {
        Ok(Kind::Committed(it)) if it.results.iter().all(|it| it.refusals.is_empty()) => {}
        other => panic!("committing gave {other:?}"),
    }
}
