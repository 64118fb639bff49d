//! One run in virtual time. The rules, the controllers and the schedulers are the product's own;
//! this plays the users and the agents, and decides only when things happen.

mod agents;
mod desks;
mod filler;
mod instance;
mod jobs;
mod live;
pub(crate) mod meter;
mod mirror;
mod nodes;
mod offers;
mod paper;
mod results;
mod submissions;
mod world;

use std::collections::BTreeMap;

use desks::{Desk, Team};
pub(crate) use instance::Instance;
use jobs::Followed;
use meter::Meter;
use mirror::Mirror;
pub(crate) use nodes::node_spec;
use offers::Allocator;
use omega_cell::{Cell, JobId, invariants};
use omega_controllers::{Controllers, Retention};
use rand::{SeedableRng, rngs::StdRng};
pub(crate) use submissions::array;
use world::Event;
pub(crate) use world::World;

use crate::{
    Error, Input, Lab, Outcome, Run, Settings,
    limits::{IDLE_PASSES, LONGEST_RUN_US, LONGEST_TAIL_US, PATIENCE_US},
    workload::{self, NodeEvent, Workload},
};

struct Engine<'a> {
    lab: &'a Lab,
    settings: &'a Settings,
    workload: &'a Workload,
    /// The workload's nodes, unless the settings replace them.
    listed_nodes: &'a [workload::Node],
    /// What is still to come of the workload.
    arrivals: &'a [workload::Job],
    node_events: &'a [NodeEvent],
    /// Failures and the filling have a source of their own, so they are the same for any scheduler.
    chance: StdRng,
    seeds: StdRng,

    world: World,
    controllers: Controllers,
    mirror: Mirror,
    teams: Vec<Team>,
    desks: Vec<Desk>,
    allocator: Allocator,

    /// The snapshot that the rest are true of.
    seen: Cell,
    jobs: BTreeMap<JobId, Followed<'a>>,
    outcomes: Vec<Outcome>,
    meter: Meter,
    submitted: u64,
    node_failures: u64,
    /// The jobs that keep a run with no horizon going.
    awaited: usize,
    /// When a job last came or got on.
    progress_us: u64,
    /// Passes over this instant since one did.
    idle_passes: u32,
}

/// Runs one seed under settings that are in force.
pub(crate) fn run(lab: &Lab, input: &Input, settings: &Settings, seed: u64) -> Result<Run, Error> {
    let workload = input.workload(settings, seed)?;
    let world = World::new(input.backup.as_ref())?;
    let mut engine = Engine::new(lab, settings, &workload, world, seed);
    engine.prepare(input)?;
    let end_us = engine.run()?;
    if settings.check {
        invariants::check(&engine.world.cell).map_err(|violation| {
            Error::Failed(format!("with seed {seed} the cell broke an invariant: {violation}"))
        })?;
    }
    Ok(engine.into_run(seed, end_us))
}

impl<'a> Engine<'a> {
    fn new(
        lab: &'a Lab,
        settings: &'a Settings,
        workload: &'a Workload,
        world: World,
        seed: u64,
    ) -> Self {
        // A workload that is generated from the seed draws from the plain stream.
        let mut seeds = StdRng::seed_from_u64(!seed);
        let keeps_nodes = settings.nodes.is_none();
        // The paper's schedulers never look at the past, and a small cell is a fast one.
        let usual = Retention::default();
        let retention = if settings.is_live() { usual } else { Retention { jobs: 0, ..usual } };
        Self {
            lab,
            settings,
            workload,
            listed_nodes: if keeps_nodes { &workload.nodes } else { &[] },
            arrivals: &workload.jobs,
            node_events: if keeps_nodes { &workload.node_events } else { &[] },
            chance: StdRng::from_rng(&mut seeds),
            seeds,
            world,
            controllers: Controllers::new(retention),
            mirror: Mirror::new(settings.staleness.micros()),
            teams: Vec::new(),
            desks: Vec::new(),
            allocator: Allocator::default(),
            seen: Cell::default(),
            jobs: BTreeMap::new(),
            outcomes: Vec::new(),
            meter: Meter::default(),
            submitted: 0,
            node_failures: 0,
            awaited: 0,
            progress_us: 0,
            idle_passes: 0,
        }
    }

    fn prepare(&mut self, input: &Input) -> Result<(), Error> {
        self.add_nodes()?;
        self.team_named("service")?;
        self.team_named("batch")?;
        self.fill()?;
        self.book_next_failure();
        input.job_files.iter().try_for_each(|files| self.apply_job_files(files))
    }

    /// Answers with the time at which the run ended.
    fn run(&mut self) -> Result<u64, Error> {
        loop {
            self.pass()?;
            let mut instances = self.desks.iter().flat_map(|desk| desk.instances.values());
            instances.try_for_each(Instance::check_sound)?;
            let next_us = self.next_us();
            if let Some(end_us) = self.end_before(next_us) {
                return Ok(end_us);
            }
            self.idle_passes = if next_us == self.world.now_us { self.idle_passes + 1 } else { 0 };
            if self.idle_passes > IDLE_PASSES {
                let problem = "a scheduler keeps asking for rounds in which it places nothing";
                return Err(Error::Failed(problem.into()));
            }
            self.world.now_us = next_us;
        }
    }

    /// Does all that is due now. Decisions that take no time end in another pass.
    fn pass(&mut self) -> Result<(), Error> {
        self.finish_tasks()?;
        self.follow_node_events()?;
        while let Some(event) = self.world.events.take_due(self.world.now_us) {
            match event {
                Event::NodeReturns(node) => self.bring_back(node)?,
                Event::SomeNodeFails => self.fail_some_node()?,
                Event::DecisionEnds(desk) => self.end_decision(desk)?,
                Event::JobQueues(job) => self.join_queue(job),
            }
        }
        self.submit_arrivals()?;
        self.settle()?;
        self.mirror.follow(&self.world.cell, self.world.now_us);
        if self.settings.is_live() {
            self.begin_rounds();
            return Ok(());
        }
        self.begin_turns()
    }

    /// Lets the agents and the controllers act until they change nothing more.
    fn settle(&mut self) -> Result<(), Error> {
        loop {
            self.observe()?;
            self.world.control(&mut self.controllers)?;
            if self.world.cell.revision() == self.seen.revision() {
                return Ok(());
            }
        }
    }

    fn next_us(&self) -> u64 {
        // The controllers have done all that they can at this time.
        let not_now = |at_ms: u64| self.world.micros_at(at_ms.max(self.world.now_ms() + 1));
        let times = [
            self.world.exits.next_us(),
            self.world.events.next_us(),
            self.next_arrival_us(),
            self.next_node_event_us(),
            self.controllers.wake_at_ms().map(not_now),
            self.mirror.next_us(),
            self.next_alarm_us(),
        ];
        times.into_iter().flatten().min().unwrap_or(u64::MAX)
    }

    /// When the run ends, if that is before the next thing happens.
    fn end_before(&self, next_us: u64) -> Option<u64> {
        if let Some(horizon) = self.settings.horizon {
            return Some(horizon.micros()).filter(|&end_us| end_us < next_us);
        }
        let last_arrival_us =
            self.workload.jobs.last().map_or(0, |it| self.under_load(it.submit_us));
        let latest_us = last_arrival_us.saturating_add(LONGEST_TAIL_US).min(LONGEST_RUN_US);
        if self.arrivals.is_empty() && self.awaited == 0 {
            return Some(self.world.now_us);
        }
        let is_quiet = self.arrivals.is_empty()
            && self.world.exits.next_us().is_none()
            && self.desks.iter().all(|desk| desk.decision.is_none());
        let waits_us = self.settings.staleness.micros() + self.settings.node_repair.micros();
        if is_quiet && next_us > self.progress_us + waits_us + PATIENCE_US {
            return Some(self.world.now_us);
        }
        Some(latest_us).filter(|&end_us| end_us < next_us)
    }
}
