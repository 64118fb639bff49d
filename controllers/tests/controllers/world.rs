//! A cell with its controllers, a first-fit scheduler and agents that stop what they are told to.

pub(crate) use omega_cell::{Attempt, AttemptId, Cell, JobId, NodeId};
use omega_cell::{Job, Trial, apply, genesis, invariants};
pub(crate) use omega_controllers::{Controllers, Retention};
use omega_proto::internal::{
    Command, Control, LoseNode, Operation, RegisterNode, command::Action, operation, outcome,
};
pub(crate) use omega_proto::v1::*;

pub(crate) use crate::specs::*;

/// A world that has not settled after this many rounds never will.
const MAX_ROUNDS: usize = 1000;

pub(crate) struct World {
    pub(crate) cell: Cell,
    pub(crate) now_ms: u64,
    pub(crate) controllers: Controllers,
    pub(crate) session: SchedulerSession,
    /// Whether each action is followed by all that follows from it.
    pub(crate) settles: bool,
    /// Whether its scheduler is at work.
    pub(crate) places: bool,
    /// Whether agents report at once that a task has stopped.
    pub(crate) stops_promptly: bool,
    /// Whether the leader is killed before each step of the controllers.
    pub(crate) forgets: bool,
    stepped_at: u64,
    sequence: u64,
}

/// The machinery.
impl World {
    pub(crate) fn with_nodes(count: u32) -> Self {
        let now_ms = 1_000_000;
        let mut world = Self {
            cell: genesis("cell", "first", &["member:7400".into()], now_ms).unwrap(),
            now_ms,
            controllers: Controllers::default(),
            session: SchedulerSession::default(),
            settles: true,
            places: true,
            stops_promptly: true,
            forgets: false,
            stepped_at: 0,
            sequence: 0,
        };
        world.enrol();
        (1..=count).for_each(|number| world.register(node(number)));
        world
    }

    /// With a service whose tasks are all healthy.
    pub(crate) fn serving(nodes: u32, service: JobSpec) -> (Self, JobId) {
        let mut world = Self::with_nodes(nodes);
        let id = world.apply(service);
        world.advance_all(Phase::Ready);
        (world, id)
    }

    pub(crate) fn enrol(&mut self) {
        let (scheduler, instance) = ("any".into(), "one".into());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        let outcome = self.send(Action::RegisterScheduler(request)).unwrap();
        let outcome::Kind::SchedulerSession(session) = outcome else { panic!() };
        self.session = session;
    }

    fn send(&mut self, action: Action) -> Result<outcome::Kind, Error> {
        let command = Command { time_ms: self.now_ms, action: Some(action), ..Default::default() };
        let mut mirror = self.cell.clone();
        let applied = apply(&mut self.cell, &command);
        invariants::check(&self.cell).unwrap();
        applied.change.into_iter().for_each(|change| mirror.follow(change).unwrap());
        assert!(mirror.records().eq(self.cell.records()), "a mirror would differ");
        applied.outcome
    }

    pub(crate) fn act(&mut self, action: Action) -> Result<outcome::Kind, Error> {
        let outcome = self.send(action);
        if self.settles {
            self.settle();
        }
        outcome
    }

    pub(crate) fn restart_controllers(&mut self, retention: Retention) {
        (self.controllers, self.stepped_at) = (Controllers::new(retention), 0);
    }

    /// Runs the controllers as the store does: only if the cell has changed or they asked for it.
    pub(crate) fn step(&mut self) -> Vec<Operation> {
        let asked = self.controllers.wake_at_ms().is_some_and(|at_ms| at_ms <= self.now_ms);
        if !asked && self.stepped_at == self.cell.revision() {
            return Vec::new();
        }
        self.stepped_at = self.cell.revision();
        if self.forgets {
            self.controllers = Controllers::default();
        }
        let operations = self.controllers.step(&self.cell, self.now_ms);
        if !operations.is_empty() {
            self.send(Action::Control(Control { operations: operations.clone() })).unwrap();
            assert!(self.cell.revision() > self.stepped_at, "{operations:?} did nothing");
        }
        operations
    }

    pub(crate) fn settle(&mut self) {
        for _ in 0..MAX_ROUNDS {
            let revision = self.cell.revision();
            self.step();
            if self.cell.revision() == revision {
                self.place();
                let stopping = self.attempts(|it| it.phase() == Phase::Stopping);
                for id in stopping.into_iter().filter(|_| self.stops_promptly).collect::<Vec<_>>() {
                    self.send(self.report(id, Phase::Ended, None, "")).unwrap();
                }
            }
            if self.cell.revision() == revision {
                return;
            }
        }
        panic!("the world does not settle");
    }

    /// Lets time pass, waking the controllers only when they asked.
    pub(crate) fn pass(&mut self, ms: u64) {
        let until_ms = self.now_ms + ms;
        while let Some(at_ms) = self.controllers.wake_at_ms().filter(|&at_ms| at_ms <= until_ms) {
            self.now_ms = self.now_ms.max(at_ms);
            self.settle();
        }
        self.now_ms = until_ms;
    }

    /// Puts each task in demand on the first node that takes it.
    pub(crate) fn place(&mut self) {
        let cell = self.cell.clone();
        let places = self.places;
        for job in cell.jobs_with_demand("any").filter(|_| places) {
            let (mut trial, spec_version) = (Trial::new(self.cell.clone()), job.spec().version());
            let first_fit = |task: omega_cell::TaskId| {
                let (stage, index) = (task.stage, task.index);
                let claim =
                    |node_id| Claim { stage, index, spec_version, node_id, ..Default::default() };
                let mut nodes = Vec::from_iter(cell.nodes());
                nodes.sort_by_key(|node| node.keeps_failing(job.id()));
                let mut claims = nodes.into_iter().map(|node| claim(node.id().0));
                claims.find(|claim| trial.claim(job.id(), claim).is_ok())
            };
            let claims = Vec::from_iter(cell.demand(job).filter_map(first_fit));
            if claims.len() as u32 >= job.tasks_at_once() {
                self.commit(job.id(), claims);
            }
        }
    }

    pub(crate) fn commit(&mut self, job: JobId, claims: Vec<Claim>) {
        self.transact(job, Transaction { claims, ..Default::default() });
    }

    /// Answers with the reasons for its refusals.
    pub(crate) fn transact(&mut self, job: JobId, transaction: Transaction) -> Vec<RefusalReason> {
        self.sequence += 1;
        let transactions = vec![Transaction {
            job_id: job.0,
            snapshot_revision: self.cell.revision(),
            ..transaction
        }];
        let (session, sequence) = (Some(self.session.clone()), self.sequence);
        let outcome = self.send(Action::Commit(CommitRequest { session, sequence, transactions }));
        let outcome::Kind::Committed(response) = outcome.unwrap() else { panic!() };
        response.results[0].refusals.iter().map(Refusal::reason).collect()
    }

    fn report(&self, id: AttemptId, phase: Phase, exit_code: Option<i32>, result: &str) -> Action {
        let node = self.cell.node(self.cell.attempt(id).unwrap().node()).unwrap();
        let (node_id, epoch) = (node.id().0, node.epoch());
        let incarnation = self.cell.info().incarnation.clone();
        let session = Some(NodeSession { incarnation, node_id, epoch, ..Default::default() });
        let cause = EndCause::Exited.into();
        let ending = exit_code.map(|_| Ending { cause, exit_code, ..Default::default() });
        let (attempt, phase, result) = (Some(id.into()), phase.into(), result.into());
        let reports = vec![AttemptReport { attempt, phase, ending, result, condition: None }];
        Action::Report(ReportRequest { session, reports, leaving: false })
    }
}

/// What happens to it.
impl World {
    pub(crate) fn try_apply(&mut self, job: JobSpec) -> Result<JobId, Error> {
        let documents =
            vec![Document { kind: Some(document::Kind::Job(job)), ..Default::default() }];
        let outcome = self.act(Action::Apply(ApplyRequest { documents, ..Default::default() }))?;
        let outcome::Kind::Applied(response) = outcome else { panic!() };
        Ok(JobId(response.results[0].job_id))
    }

    pub(crate) fn apply(&mut self, job: JobSpec) -> JobId {
        self.try_apply(job).unwrap()
    }

    pub(crate) fn cancel(&mut self, job: JobId) {
        let job = Some(JobRef { id: job.0, ..Default::default() });
        self.act(Action::CancelJob(CancelJobRequest { job, ..Default::default() })).unwrap();
    }

    pub(crate) fn delete(&mut self, job: JobId) {
        let job = Some(JobRef { id: job.0, ..Default::default() });
        self.act(Action::DeleteJob(DeleteJobRequest { job, ..Default::default() })).unwrap();
    }

    pub(crate) fn hold(&mut self, job: JobId, held: bool) {
        let job = Some(JobRef { id: job.0, ..Default::default() });
        self.act(Action::HoldJob(HoldJobRequest { job, release: !held, ..Default::default() }))
            .unwrap();
    }

    pub(crate) fn scale(&mut self, job: JobId, tasks: u32) -> Result<(), Error> {
        let job = Some(JobRef { id: job.0, ..Default::default() });
        self.act(Action::ScaleJob(ScaleJobRequest { job, tasks, ..Default::default() })).map(drop)
    }

    pub(crate) fn restart(&mut self, job: JobId) -> Result<(), Error> {
        let job = Some(JobRef { id: job.0, ..Default::default() });
        self.act(Action::RestartJob(RestartJobRequest { job, ..Default::default() })).map(drop)
    }

    pub(crate) fn roll_back(&mut self, job: JobId) -> Result<(), Error> {
        let job = Some(JobRef { id: job.0, ..Default::default() });
        self.act(Action::RollbackJob(RollbackJobRequest { job, ..Default::default() })).map(drop)
    }

    /// Drains a node, or puts it back in service.
    pub(crate) fn drain(&mut self, node: u32, drain: bool) {
        let request = CordonNodeRequest {
            name: format!("n{node}"),
            drain,
            lift: !drain,
            ..Default::default()
        };
        self.act(Action::CordonNode(request)).unwrap();
    }

    /// Reports that an attempt is ready, and whether it now fails its readiness check.
    pub(crate) fn set_unready(&mut self, id: AttemptId, unready: bool) {
        let sequence = self.cell.attempt(id).unwrap().condition().map_or(1, |it| it.sequence + 1);
        let Action::Report(mut request) = self.report(id, Phase::Ready, None, "") else { panic!() };
        request.reports[0].condition =
            Some(Condition { sequence, unready, message: String::new() });
        self.act(Action::Report(request)).unwrap();
    }

    /// Lets one starting attempt after another become healthy. Tells the fewest tasks that were
    /// healthy meanwhile, and the most attempts that were live.
    pub(crate) fn go_well(&mut self, job: JobId) -> (u32, u32) {
        let (mut fewest, mut most) = (u32::MAX, 0);
        loop {
            let counts = self.job(job).counts();
            (fewest, most) = (fewest.min(counts.ready), most.max(counts.live));
            let Some(&id) = self.starting(job).first() else { return (fewest, most) };
            self.advance(id, Phase::Ready);
        }
    }

    /// Lets a job's first starting attempt fail, and some time pass, again and again.
    pub(crate) fn go_badly(&mut self, job: JobId, times: u32) {
        for _ in 0..times {
            self.exit_with(self.starting(job)[0], 1, "");
            self.pass(2000);
        }
    }

    pub(crate) fn register(&mut self, node: NodeSpec) {
        let request = RegisterNode { node: Some(node), ..Default::default() };
        self.act(Action::RegisterNode(request)).unwrap();
    }

    pub(crate) fn operate(&mut self, operations: Vec<Operation>) {
        self.act(Action::Control(Control { operations })).unwrap();
    }

    pub(crate) fn lose(&mut self, node_id: u32) {
        let epoch = self.cell.node(NodeId(node_id)).unwrap().epoch();
        let kind = Some(operation::Kind::LoseNode(LoseNode { node_id, epoch }));
        self.operate(vec![Operation { kind }]);
    }

    pub(crate) fn advance(&mut self, id: AttemptId, phase: Phase) {
        self.act(self.report(id, phase, None, "")).unwrap();
    }

    pub(crate) fn exit_with(&mut self, id: AttemptId, code: i32, result: &str) {
        self.act(self.report(id, Phase::Ended, Some(code), result)).unwrap();
    }

    /// Ends the latest attempt of a task of the open stage.
    pub(crate) fn exit(&mut self, job: JobId, index: u32, code: i32) {
        let (stage, _) = self.job(job).open_stage().unwrap();
        self.exit_with(self.cell.latest_attempt(job.task(stage, index)).unwrap().id(), code, "");
    }

    /// Brings every attempt that is live now to a phase.
    pub(crate) fn advance_all(&mut self, phase: Phase) {
        self.attempts(Attempt::is_live).into_iter().for_each(|id| self.advance(id, phase));
    }

    /// Every attempt that is live now exits with 0.
    pub(crate) fn succeed_all(&mut self) {
        self.attempts(Attempt::is_live).into_iter().for_each(|id| self.exit_with(id, 0, ""));
    }
}

/// What can be seen of it.
impl World {
    pub(crate) fn job(&self, id: JobId) -> &Job {
        self.cell.job(id).unwrap()
    }

    pub(crate) fn attempts(&self, wanted: impl Fn(&Attempt) -> bool) -> Vec<AttemptId> {
        let all = self.cell.jobs().flat_map(|job| self.cell.attempts_of(job.id()));
        all.filter(|attempt| wanted(attempt)).map(Attempt::id).collect()
    }

    /// A job's live attempts, as `index#number`.
    pub(crate) fn live(&self, job: JobId) -> String {
        let live = self.attempts(|it| it.is_live() && it.id().task.job == job);
        Vec::from_iter(live.iter().map(|id| format!("{}#{}", id.task.index, id.number))).join(" ")
    }

    pub(crate) fn starting(&self, job: JobId) -> Vec<AttemptId> {
        self.attempts(|it| it.phase() < Phase::Ready && it.id().task.job == job)
    }

    /// The version whose update failed, the one that it went back to, and why.
    pub(crate) fn failure(&self, job: JobId) -> Option<(u32, u32, &str)> {
        let failed = self.job(job).status().failed_rollout.as_ref()?;
        Some((failed.spec_version, failed.rolled_back_to, &failed.reason))
    }

    /// A job's state, and why it ended so.
    pub(crate) fn fate(&self, job: JobId) -> (State, &str) {
        (self.job(job).state(), &self.job(job).status().reason)
    }
}
