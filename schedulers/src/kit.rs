//! A cell for testing schedulers: the store's own rules and the real controllers, with no network.
//!
//! Its methods panic on anything that the cell refuses, and when an invariant is broken.
//!
//! ```
//! use omega_schedulers::kit::TestCell;
//!
//! let mut cell = TestCell::new();
//! cell.add_node("n1", "cpu=1,memory=8Gi", "");
//! let (batch, service) = (cell.start_built_in("batch"), cell.start_built_in("service"));
//! cell.submit("array", "resources: {cpu: 1}");
//! cell.submit("web", "type: service, resources: {cpu: 1}");
//!
//! // Both plan for the one CPU, and the later commit loses.
//! cell.plan(batch);
//! cell.plan(service);
//! assert_eq!(cell.commit(service).results[0].accepted, 1);
//! assert_eq!(cell.commit(batch).results[0].accepted, 0);
//! ```

use std::{collections::VecDeque, fmt::Display};

use omega_cell::{Attempt, Cell, Job, apply, genesis, invariants};
use omega_controllers::Controllers;
use omega_jobfile::{Source, parse};
use omega_proto::{
    internal::{Command, RegisterNode, command::Action, outcome::Kind},
    v1::{self, EndCause, Phase},
};

use crate::{Planner, Scheduler, Settings, built_in, forecast::run_controllers};

/// More than any test needs, unless its schedulers never come to rest.
const MAX_ROUNDS: usize = 10_000;

/// A cell, its controllers and some schedulers, all of which act only when told to.
pub struct TestCell {
    cell: Cell,
    controllers: Controllers,
    now_ms: u64,
    seed: u64,
    instances: Vec<Running>,
}

/// Names a scheduler instance of a [`TestCell`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance(usize);

struct Running {
    planner: Planner,
    session: v1::SchedulerSession,
    sequence: u64,
    plans: VecDeque<Vec<v1::Transaction>>,
}

impl Default for TestCell {
    fn default() -> Self {
        Self::with_seed(0)
    }
}

/// Building a cell.
impl TestCell {
    /// A cell with no nodes, jobs or schedulers.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, with another seed for its schedulers.
    pub fn with_seed(seed: u64) -> Self {
        let now_ms = 1_000_000;
        let cell = accepted(genesis("test", "test", &["127.0.0.1:1".into()], now_ms));
        Self { cell, controllers: Controllers::default(), now_ms, seed, instances: Vec::new() }
    }

    /// Adds a node with resources such as `cpu=4,memory=8Gi` and labels such as `zone=a,disk=ssd`.
    #[track_caller]
    pub fn add_node(&mut self, name: &str, resources: &str, labels: &str) {
        let pairs = labels.split_terminator(',').map(|it| it.split_once('=').unwrap_or((it, "")));
        self.register_node(v1::NodeSpec {
            name: name.into(),
            capacity: Some(accepted(parse::resources(resources))),
            labels: pairs.map(|(label, value)| (label.into(), value.into())).collect(),
            ..Default::default()
        });
    }

    /// Adds equal nodes, named `n1`, `n2` and so on after their ids.
    #[track_caller]
    pub fn add_nodes(&mut self, count: usize, resources: &str, labels: &str) {
        for _ in 0..count {
            self.add_node(&format!("n{}", self.cell.info().last_node_id + 1), resources, labels);
        }
    }

    /// Adds any node, or brings back one that was lost.
    #[track_caller]
    pub fn register_node(&mut self, node: v1::NodeSpec) {
        self.act(Action::RegisterNode(RegisterNode { node: Some(node), ..Default::default() }));
    }

    /// Applies a job file.
    #[track_caller]
    pub fn apply(&mut self, yaml: &str) {
        let source = Source::bytes("test.yaml", yaml, "/");
        let documents = accepted(omega_jobfile::read([source])).documents();
        self.act(Action::Apply(v1::ApplyRequest { documents, ..Default::default() }));
    }

    /// Applies a job whose command does not matter, with keys such as `type: service, tasks: 3`.
    #[track_caller]
    pub fn submit(&mut self, name: &str, keys: &str) {
        self.apply(&format!("{{job: {name}, command: [work], {keys}}}"));
    }

    /// Holds a job, or releases it.
    #[track_caller]
    pub fn set_held(&mut self, job: &str, held: bool) {
        let job = Some(v1::JobRef { id: self.job(job).id().0, ..Default::default() });
        self.act(Action::HoldJob(v1::HoldJobRequest { job, release: !held, ..Default::default() }));
    }

    /// Takes a node out of service, or puts it back.
    #[track_caller]
    pub fn set_cordoned(&mut self, node: &str, cordoned: bool) {
        let (name, lift) = (node.into(), !cordoned);
        self.act(Action::CordonNode(v1::CordonNodeRequest { name, lift, ..Default::default() }));
    }
}

/// Running schedulers.
impl TestCell {
    /// Registers one more instance of a scheduler.
    #[track_caller]
    pub fn start(&mut self, name: &str, scheduler: impl Scheduler) -> Instance {
        self.start_with(name, scheduler, Settings::default())
    }

    /// Registers one more instance of a built-in scheduler.
    #[track_caller]
    pub fn start_built_in(&mut self, name: &str) -> Instance {
        self.start(name, accepted(built_in(name).ok_or("no built-in scheduler has that name")))
    }

    /// Registers one more instance of a scheduler, with other settings.
    #[track_caller]
    pub fn start_with(
        &mut self,
        name: &str,
        scheduler: impl Scheduler,
        settings: Settings,
    ) -> Instance {
        let number = self.instances.len();
        let request = v1::RegisterSchedulerRequest {
            scheduler: name.into(),
            instance: format!("instance-{number}"),
            ..Default::default()
        };
        let Kind::SchedulerSession(session) = self.act(Action::RegisterScheduler(request)) else {
            unreachable!("registering answers with a session")
        };
        let planner = Planner::new(Box::new(scheduler), settings, self.seed << 16 | number as u64);
        self.instances.push(Running { planner, session, sequence: 0, plans: VecDeque::new() });
        Instance(number)
    }

    /// Ends an instance's session, and drops what it has planned.
    #[track_caller]
    pub fn stop(&mut self, instance: Instance) {
        let running = &mut self.instances[instance.0];
        running.plans.clear();
        let session = running.session.clone();
        self.act(Action::Resign(session));
    }

    /// Lets an instance plan one round, and keeps the plan for [`Self::commit`]. Whatever happens
    /// between the two is a race.
    pub fn plan(&mut self, instance: Instance) -> Vec<v1::Transaction> {
        let Running { planner, session, plans, .. } = &mut self.instances[instance.0];
        let plan = planner.plan(&self.cell, session, self.now_ms);
        plans.extend(plan.clone());
        plan.unwrap_or_default()
    }

    /// Commits an instance's oldest plan. If it has none, the answer has no results.
    #[track_caller]
    pub fn commit(&mut self, instance: Instance) -> v1::CommitResponse {
        let running = &mut self.instances[instance.0];
        let Some(transactions) = running.plans.pop_front() else { return Default::default() };
        running.sequence += 1;
        let (session, sequence) = (Some(running.session.clone()), running.sequence);
        let request = v1::CommitRequest { session, sequence, transactions };
        let Kind::Committed(response) = self.act(Action::Commit(request)) else {
            unreachable!("a commit answers with its results")
        };
        self.instances[instance.0].planner.settled(&response);
        response
    }

    /// Runs all instances until none has more to do, and checks the cell's invariants. In each
    /// round they all plan before any commits, so they race.
    #[track_caller]
    pub fn settle(&mut self) {
        let all: Vec<_> = (0..self.instances.len()).map(Instance).collect();
        let mut answers = Vec::new();
        for _ in 0..MAX_ROUNDS {
            all.iter().for_each(|&instance| _ = self.plan(instance));
            let is_busy = |it: &Running| {
                let is_due = it.planner.wake_at_ms().is_some_and(|at_ms| at_ms <= self.now_ms);
                is_due || !it.plans.is_empty()
            };
            if !self.instances.iter().any(is_busy) {
                return accepted(invariants::check(&self.cell));
            }
            answers = all.iter().flat_map(|&instance| self.commit(instance).results).collect();
        }
        let seed = self.seed;
        panic!("still busy after {MAX_ROUNDS} rounds with seed {seed}; the last was {answers:?}");
    }
}

/// Playing the agents and the clock.
impl TestCell {
    /// Reports that a job's placed attempts have started.
    #[track_caller]
    pub fn run(&mut self, job: &str) {
        self.bring_to(job, Phase::Running);
    }

    /// Reports that a service's live attempts have become healthy.
    #[track_caller]
    pub fn make_healthy(&mut self, job: &str) {
        self.bring_to(job, Phase::Ready);
    }

    #[track_caller]
    fn bring_to(&mut self, job: &str, phase: Phase) {
        for attempt in self.live(job).into_iter().filter(|it| it.phase() < phase) {
            let report = v1::AttemptReport {
                attempt: Some(attempt.id().into()),
                phase: phase.into(),
                ..Default::default()
            };
            self.report(&self.node_name(&attempt), vec![report], false);
        }
    }

    /// Lets up to a number of a job's live tasks succeed, lowest index first.
    #[track_caller]
    pub fn finish(&mut self, job: &str, tasks: usize) {
        self.finish_with(job, tasks, 0, "");
    }

    /// Lets them exit with a code, and with what they wrote to `OMEGA_RESULT_FILE`.
    #[track_caller]
    pub fn finish_with(&mut self, job: &str, tasks: usize, exit_code: i32, result: &str) {
        let (cause, exit_code) = (EndCause::Exited.into(), Some(exit_code));
        for attempt in self.live(job).into_iter().take(tasks) {
            let report = v1::AttemptReport {
                attempt: Some(attempt.id().into()),
                phase: Phase::Ended.into(),
                ending: Some(v1::Ending { cause, exit_code, ..Default::default() }),
                result: result.into(),
                ..Default::default()
            };
            self.report(&self.node_name(&attempt), vec![report], false);
        }
    }

    /// Loses a node and its attempts.
    #[track_caller]
    pub fn lose_node(&mut self, name: &str) {
        self.report(name, Vec::new(), true);
    }

    /// Moves the clock on.
    pub fn advance(&mut self, ms: u64) {
        self.now_ms += ms;
        run_controllers(&mut self.controllers, &mut self.cell, self.now_ms);
    }

    #[track_caller]
    fn report(&mut self, node: &str, reports: Vec<v1::AttemptReport>, leaving: bool) {
        let node = accepted(self.cell.node_named(node).ok_or(format!("there is no node {node}")));
        let session = Some(v1::NodeSession {
            incarnation: self.cell.info().incarnation.clone(),
            node_id: node.id().0,
            epoch: node.epoch(),
            ..Default::default()
        });
        self.act(Action::Report(v1::ReportRequest { session, reports, leaving }));
    }

    #[track_caller]
    fn act(&mut self, action: Action) -> Kind {
        let (time_ms, actor) = (self.now_ms, "test".into());
        let command = Command { time_ms, actor, action: Some(action), ..Default::default() };
        let outcome = accepted(apply(&mut self.cell, &command).outcome);
        self.advance(0);
        outcome
    }
}

/// Looking at the result. A job is `name`, or `namespace/name`.
impl TestCell {
    /// The cell as it stands.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// A job's latest run.
    #[track_caller]
    pub fn job(&self, job: &str) -> &Job {
        let (namespace, name) = job.split_once('/').unwrap_or(("default", job));
        accepted(self.cell.job_named(namespace, name).ok_or(format!("there is no job {job}")))
    }

    /// A job's attempts that hold room, by index.
    #[track_caller]
    pub fn live(&self, job: &str) -> Vec<Attempt> {
        self.cell.attempts_of(self.job(job).id()).filter(|it| it.is_live()).cloned().collect()
    }

    /// The name of each such attempt's node, sorted.
    #[track_caller]
    pub fn nodes_of(&self, job: &str) -> Vec<String> {
        let mut names: Vec<_> = self.live(job).iter().map(|it| self.node_name(it)).collect();
        names.sort();
        names
    }

    /// Why a job waits, as its scheduler last said.
    #[track_caller]
    pub fn reason(&self, job: &str) -> Option<String> {
        let id = self.job(job).id();
        let mut reasons = self.instances.iter().flat_map(|it| it.planner.reasons());
        reasons.find(|&(job, _)| job == id).map(|(_, reason)| reason)
    }

    /// A scheduler's commits, conflicts, rescues and evictions so far.
    #[track_caller]
    pub fn totals(&self, scheduler: &str) -> &v1::Scheduler {
        accepted(self.cell.scheduler(scheduler).ok_or(format!("{scheduler} has never started")))
    }

    fn node_name(&self, attempt: &Attempt) -> String {
        self.cell.node(attempt.node()).map(|node| node.name().into()).unwrap_or_default()
    }
}

#[track_caller]
fn accepted<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
