//! One run: a cell and its callers, first under faults and then in calm.

use std::collections::BTreeMap;

use omega_cell::Job;
use omega_proto::v1::MemberRole;
use omega_store::core::{Halt, Point, State, may_stop};

use crate::{
    agent::Agent,
    bugs::Bug,
    caller::{Caller, Scene},
    disk::SimulatedDisk,
    host::{Host, TICK_MS},
    judge::{Judge, Tally},
    network::{Arrival, Event, Network},
    register::RegisterUser,
    scheduler::Instance,
    users::{Maintainer, Operator, Submitter},
    watch::Historian,
};

const FAULTS_END_MS: u64 = 20_000;
/// By then the work must be done.
const LATEST_END_MS: u64 = 200_000;
/// For how long the log must then stay as it is. That is more than a lease and an audit.
const QUIET_MS: u64 = 6000;

pub(crate) struct World {
    pub(crate) net: Network,
    pub(crate) disks: BTreeMap<u64, SimulatedDisk>,
    /// The members that run.
    pub(crate) hosts: BTreeMap<u64, Host>,
    pub(crate) paused_until_ms: BTreeMap<u64, u64>,
    callers: Vec<Caller>,
    judge: Judge,
    bug: Option<Bug>,
}

impl World {
    pub(crate) fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut net = Network::new(seed);
        let size = [1, 3, 3, 5][net.below(4) as usize];
        let addresses: Vec<_> = (1..=size).map(|id| format!("member-{id}:7400")).collect();
        let genesis = State {
            point: Point { index: 1, term: 1 },
            cell: omega_cell::genesis("cell", "first", &addresses, 0).unwrap(),
        };

        let mut callers =
            vec![Caller::new(Submitter::default()), Caller::new(Operator), Caller::new(Historian)];
        callers.push(Caller::new(Maintainer));
        callers.extend((0..3).map(|_| Caller::new(RegisterUser::default())));
        callers.extend((0..3).map(|at| Caller::new(Agent::new(format!("node-{at}")))));
        for (scheduler, instance) in [("service", "a"), ("batch", "a"), ("batch", "b")] {
            callers.push(Caller::new(Instance::new(scheduler, instance, net.below(u64::MAX))));
        }
        (0..callers.len()).for_each(|caller| net.after(0, Event::Turn(caller)));
        net.after(0, Event::Fault);

        let (disks, hosts, paused_until_ms) = Default::default();
        let mut world =
            Self { net, disks, hosts, paused_until_ms, callers, judge: Judge::new(&genesis), bug };
        (1..=size).for_each(|member| world.set_up(member, &genesis));
        world
    }

    fn set_up(&mut self, member: u64, state: &State) {
        let disk = SimulatedDisk::default();
        disk.save(state);
        disk.0.borrow_mut().unsynced = (self.bug == Some(Bug::ReplyBeforeSync)).then_some(3);
        self.disks.insert(member, disk);
        let delay_ms = self.net.below(500);
        self.net.after(delay_ms, Event::Restart(member));
        self.net.locally(delay_ms, member, Arrival::Tick);
    }

    pub(crate) fn run(mut self) -> Result<Tally, String> {
        let mut quiet_since = (0, 0);
        while self.judge.failure.is_none() {
            let event = self.net.next();
            self.handle(event);
            let (now_ms, (index, _)) = (self.net.now_ms, self.judge.latest());
            if index != quiet_since.0 || now_ms < FAULTS_END_MS {
                quiet_since = (index, now_ms);
            } else if now_ms - quiet_since.1 >= QUIET_MS && self.unfinished().is_none() {
                self.close();
                break;
            }
            if now_ms > LATEST_END_MS {
                return Err(format!(
                    "no end after the faults stopped: {}",
                    self.unfinished().unwrap_or("the log keeps growing".into())
                ));
            }
        }
        self.judge.failure.map_or(Ok(self.judge.tally), |failure| {
            Err(format!("at {} ms: {failure}", self.net.now_ms))
        })
    }

    fn handle(&mut self, event: Event) {
        let calm = self.net.now_ms >= FAULTS_END_MS;
        let mut scene = Scene {
            net: &mut self.net,
            judge: &mut self.judge,
            hosts: &self.hosts,
            bug: self.bug,
            calm,
        };
        match event {
            Event::Member(member, arrival) => self.deliver(member, *arrival),
            Event::Answer(caller, call, answer) => {
                self.callers[caller].hear(call, *answer, &mut scene)
            }
            Event::Turn(caller) => {
                self.callers[caller].take_turn(caller, &mut scene);
                let delay_ms = 20 + self.net.below(60);
                self.net.after(delay_ms, Event::Turn(caller));
            }
            Event::Restart(member) => match Host::start(
                member,
                self.disks[&member].clone(),
                self.bug,
                &mut self.net,
                &mut self.judge,
            ) {
                Ok(host) => _ = self.hosts.insert(member, host),
                Err(halt) => self.halted(member, halt),
            },
            Event::Fault => {
                if calm {
                    self.net.mishaps = 0.0;
                    self.heal();
                } else {
                    self.strike();
                }
                self.tend_members();
                let delay_ms = self.net.below(1500);
                self.net.after(delay_ms, Event::Fault);
            }
        }
    }

    fn deliver(&mut self, member: u64, arrival: Arrival) {
        let is_tick = matches!(arrival, Arrival::Tick);
        if is_tick {
            let delay_ms = TICK_MS - 5 + self.net.below(10);
            self.net.locally(delay_ms, member, Arrival::Tick);
        }
        // A paused member misses its ticks, and finds all else waiting when it wakes.
        let paused_ms = self
            .paused_until_ms
            .get(&member)
            .map_or(0, |until_ms| until_ms.saturating_sub(self.net.now_ms));
        if paused_ms > 0 && !is_tick {
            self.net.locally(paused_ms, member, arrival);
        } else if let Some(host) = self.hosts.get_mut(&member).filter(|_| paused_ms == 0)
            && let Err(halt) = host.receive(arrival, &mut self.net, &mut self.judge)
        {
            self.halted(member, halt);
        }
    }

    fn halted(&mut self, member: u64, halt: Halt) {
        self.judge
            .require(matches!(halt, Halt::Disk(_)), || format!("member {member} halted: {halt}"));
        self.judge.count("a crash in the middle of a write");
        self.crash(member);
    }

    /// Starts the members that were added. A removed one stops by the rule of the real ones.
    fn tend_members(&mut self) {
        let added: Vec<_> = self
            .judge
            .latest()
            .1
            .members()
            .map(|member| member.id)
            .filter(|id| !self.disks.contains_key(id))
            .collect();
        added.into_iter().for_each(|member| self.set_up(member, &State::default()));
        let cells: BTreeMap<_, _> =
            self.hosts.iter().map(|(&id, host)| (id, host.view().state.cell.clone())).collect();
        let knows = |other, id| {
            cells
                .get(&other)
                .is_some_and(|cell| id <= cell.info().last_member_id && cell.member(id).is_none())
        };
        self.hosts.retain(|&id, _| !may_stop(&cells[&id], id, |other| knows(other, id)));
    }

    /// Something that must still happen.
    fn unfinished(&self) -> Option<String> {
        let (index, cell) = self.judge.latest();
        let is_done = |job: &Job| {
            let (spec, counts) = (job.spec(), job.counts());
            let tasks = if job.is_active() { spec.declared().tasks() } else { 0 };
            let rolled_out = !job.is_active()
                || (!spec.is_finite() && job.status().rolled_out_version == spec.task_version());
            rolled_out && (counts.live, counts.ready, counts.stopping) == (tasks, tasks, 0)
        };
        let is_settled = |member: &omega_proto::v1::Member| {
            let caught_up = self
                .hosts
                .get(&member.id)
                .is_some_and(|host| host.view().state.point.index == index);
            caught_up && member.role() == MemberRole::Voter && !member.leaving
        };
        if let Some(member) = cell.members().find(|member| !is_settled(member)) {
            Some(format!("{member:?} has not settled"))
        } else if let Some(job) = cell.jobs().find(|job| !is_done(job)) {
            Some(format!(
                "{} stands at {:?}: {}",
                job.name(),
                job.counts(),
                omega_cell::explain(cell, job).summary
            ))
        } else {
            self.callers
                .iter()
                .position(Caller::awaits_a_write)
                .map(|caller| format!("caller {caller} has no answer"))
        }
    }

    fn close(&mut self) {
        self.hosts
            .iter()
            .for_each(|(&member, host)| self.judge.check_state(member, &host.view().state));
        self.callers.iter().for_each(|caller| caller.role.close(&mut self.judge));
        self.judge.close();
    }
}
