//! A cell that a test drives by hand. Every command that it is sent is audited.

mod audit;
mod messages;
mod specs;

use std::collections::BTreeMap;

pub(crate) use audit::{records, reload};
pub(crate) use messages::*;
pub(crate) use omega_cell::{AttemptId, Cell, JobId, NodeId};
use omega_cell::{Fit, Job, Node, apply, genesis};
pub(crate) use omega_proto::{
    internal::{self, Command, command::Action, operation::Kind as Op, outcome::Kind as Outcome},
    v1::*,
};
pub(crate) use specs::*;

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) cell: Cell,
    pub(crate) now_ms: u64,
    mirror: Cell,
    /// Each scheduler's session, and the last sequence number that it used.
    sessions: BTreeMap<String, (SchedulerSession, u64)>,
}

/// Commands.
impl World {
    pub(crate) fn new() -> Self {
        Self::of(genesis("cell", "first", &["member:7400".into()], 1000).unwrap())
    }

    pub(crate) fn of(cell: Cell) -> Self {
        Self { now_ms: cell.time_ms(), mirror: reload(&cell), cell, sessions: BTreeMap::new() }
    }

    /// The nodes get the ids 1, 2 and so on.
    pub(crate) fn with(nodes: impl IntoIterator<Item = NodeSpec>) -> Self {
        let mut world = Self::new();
        nodes.into_iter().for_each(|node| _ = world.register(node));
        world
    }

    pub(crate) fn with_nodes(count: u32) -> Self {
        Self::with((1..=count).map(node))
    }

    pub(crate) fn send(&mut self, command: &Command) -> Result<Outcome, Error> {
        audit::apply_audited(&mut self.cell, &mut self.mirror, command)
    }

    pub(crate) fn command(&self, action: Action) -> Command {
        let (actor, request_id) = ("ada".into(), String::new());
        Command { time_ms: self.now_ms, actor, request_id, action: Some(action) }
    }

    pub(crate) fn run(&mut self, action: Action) -> Result<Outcome, Error> {
        self.send(&self.command(action))
    }

    /// For commands so large that an audit would take too long.
    pub(crate) fn run_unaudited(&mut self, action: Action) -> Option<Change> {
        let command = self.command(action);
        let applied = apply(&mut self.cell, &command);
        applied.outcome.unwrap();
        self.mirror = self.cell.clone();
        applied.change
    }

    /// Answers whether the operation did anything.
    pub(crate) fn operate(&mut self, operation: Op) -> bool {
        let before = self.cell.revision();
        self.run(control([operation])).unwrap();
        self.cell.revision() > before
    }
}

/// What users do.
impl World {
    pub(crate) fn request(&mut self, request: ApplyRequest) -> Result<Vec<Applied>, Error> {
        let Outcome::Applied(response) = self.run(Action::Apply(request))? else { panic!() };
        Ok(response.results)
    }

    pub(crate) fn apply(&mut self, job: JobSpec) -> Result<Applied, Error> {
        Ok(self.request(jobs([job]))?.remove(0))
    }

    /// Applies a job and opens its stage, as the controllers would.
    pub(crate) fn submit(&mut self, job: JobSpec) -> JobId {
        let id = JobId(self.apply(job).unwrap().job_id);
        self.operate(open(self.job(id), 0, self.job(id).spec().declared().tasks()));
        id
    }

    pub(crate) fn set_quota(&mut self, quota: QuotaSpec) {
        let documents = vec![document(document::Kind::Quota(quota))];
        self.request(ApplyRequest { documents, ..Default::default() }).unwrap();
    }

    pub(crate) fn cancel(&mut self, job: JobId) {
        let request = CancelJobRequest { job: Some(by_id(job)), ..Default::default() };
        self.run(Action::CancelJob(request)).unwrap();
    }

    pub(crate) fn job(&self, id: JobId) -> &Job {
        self.cell.job(id).unwrap()
    }

    pub(crate) fn end_job(&mut self, job: JobId, state: State) {
        assert!(self.operate(end(self.job(job), state)));
    }
}

/// What agents do.
impl World {
    pub(crate) fn register(&mut self, node: NodeSpec) -> NodeSession {
        let Outcome::NodeSession(session) = self.run(registration(node)).unwrap() else { panic!() };
        session
    }

    pub(crate) fn node(&self, id: u32) -> &Node {
        self.cell.node(NodeId(id)).unwrap()
    }

    pub(crate) fn lose(&mut self, node_id: u32) {
        let epoch = self.node(node_id).epoch();
        assert!(self.operate(Op::LoseNode(internal::LoseNode { node_id, epoch })));
    }

    pub(crate) fn report(&mut self, report: AttemptReport) {
        let node = self.cell.attempt(report.attempt.unwrap().into()).unwrap().node();
        self.run(reports(&self.cell, node, vec![report])).unwrap();
    }

    /// The attempts that hold room, as `job/index@node`.
    pub(crate) fn live(&self) -> Vec<String> {
        let show = |it: &omega_cell::Attempt| {
            format!("{}/{}@n{}", it.spec().name(), it.id().task.index, it.node())
        };
        live(&self.cell).map(show).collect()
    }

    pub(crate) fn fate(&self, id: AttemptId) -> (Phase, EndCause) {
        let attempt = self.cell.attempt(id).unwrap();
        (attempt.phase(), attempt.ending().map(Ending::cause).unwrap_or_default())
    }
}

/// What schedulers do.
impl World {
    pub(crate) fn enrol(&mut self, scheduler: &str, instance: &str) -> SchedulerSession {
        let (scheduler, instance) = (scheduler.into(), instance.into());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        let outcome = self.run(Action::RegisterScheduler(request)).unwrap();
        let Outcome::SchedulerSession(session) = outcome else { panic!() };
        session
    }

    /// A scheduler's next request. It registers first if it has no session.
    pub(crate) fn next_commit(&mut self, name: &str, transactions: Vec<Transaction>) -> Action {
        if self.sessions.get(name).is_none_or(|(it, _)| self.cell.instance_of(it).is_err()) {
            let session = self.enrol(name, "one");
            self.sessions.insert(name.into(), (session, 0));
        }
        let (session, sequence) = self.sessions.get_mut(name).unwrap();
        *sequence += 1;
        commit(session, *sequence, transactions)
    }

    pub(crate) fn commit_as(&mut self, name: &str, transactions: Vec<Transaction>) -> Vec<String> {
        let action = self.next_commit(name, transactions);
        let Outcome::Committed(response) = self.run(action).unwrap() else { panic!() };
        response.results.iter().map(verdict).collect()
    }

    /// Commits as the job's own scheduler, and tells the verdict.
    pub(crate) fn commit(&mut self, transaction: Transaction) -> String {
        let scheduler = self.job(JobId(transaction.job_id)).spec().scheduler().to_owned();
        self.commit_as(&scheduler, vec![transaction]).remove(0)
    }

    /// A transaction on the present snapshot. Its scheduler registers first, so it starts at age 0.
    pub(crate) fn plan(&mut self, job: JobId, claims: impl Into<Vec<Claim>>) -> Transaction {
        let scheduler = self.job(job).spec().scheduler().to_owned();
        self.next_commit(&scheduler, Vec::new());
        transaction(&self.cell, self.job(job), claims.into())
    }

    pub(crate) fn offer(&mut self, job: JobId, claims: impl Into<Vec<Claim>>) -> String {
        let transaction = self.plan(job, claims);
        self.commit(transaction)
    }

    #[track_caller]
    pub(crate) fn place(&mut self, job: JobId, index: u32, node: u32) -> AttemptId {
        assert_eq!(self.offer(job, [on(index, node)]), "accepted 1");
        self.cell.latest_attempt(job.task(0, index)).unwrap().id()
    }

    /// What each node says to the job's next task. The store and the fit rule must agree on it.
    pub(crate) fn answers(&self, job: JobId) -> Vec<String> {
        let task = self.cell.demand(self.job(job)).next().unwrap();
        let fit = Fit::new(&self.cell, self.job(job));
        let ask = |node: &Node| {
            let verdict = self.clone().offer(job, [on(task.index, node.id().0)]);
            let (answer, expected) = match fit.check(&self.cell, node) {
                Ok(()) => ("fits".into(), "accepted 1".into()),
                Err(misfit) => {
                    (misfit.to_string(), format!("Misfit {:?}({})", misfit.rule, misfit.subject))
                }
            };
            assert!(verdict.contains(&expected), "{verdict:?} is not {expected:?}");
            answer
        };
        self.cell.nodes().map(ask).collect()
    }
}

pub(crate) fn live(cell: &Cell) -> impl Iterator<Item = &omega_cell::Attempt> {
    cell.jobs().flat_map(|job| cell.attempts_of(job.id())).filter(|attempt| attempt.is_live())
}

/// The reason and the field of an error.
#[track_caller]
pub(crate) fn refused<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    let error = result.unwrap_err();
    format!("{:?} {}", error.reason(), error.field).trim_end().into()
}
