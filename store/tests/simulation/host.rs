//! One member: the real core, with the simulation in place of its threads.

use std::collections::VecDeque;

use omega_controllers::{Controllers, LeaseTerms, Leases, Retention};
use omega_proto::internal::{Command, Control, command::Action};
use omega_store::core::{
    Budgets, Consensus, Effect, Halt, Input, Machine, Standing, State, Timing, View,
};
use prost::Message;
use raft::eraftpb::Entry;

use crate::{
    bugs::{self, Bug},
    disk::SimulatedDisk,
    judge::Judge,
    network::{Answer, Arrival, Call, Event, Network, Ticket},
};

pub(crate) const TICK_MS: u64 = 50;
pub(crate) const LEASE_TERMS: LeaseTerms = LeaseTerms { node_ms: 3000, scheduler_ms: 2000 };
// All of these are small, so that a short run compacts, cleans up and outgrows its history.
const BUDGETS: Budgets =
    Budgets { history_bytes: 16 << 10, snapshot_after_bytes: 12 << 10, kept_log_bytes: 2 << 10 };
const RETENTION: Retention = Retention { attempts: 8, jobs: 3, job_age_ms: 3_600_000 };

enum Work {
    Apply(Entry, Option<Ticket>),
    Install(State),
}

/// A read that waits for an index, and the member that will serve it.
type Read = (u64, Ticket);

struct Duties {
    controllers: Controllers,
    leases: Leases,
    seen: omega_cell::Cell,
    awaits_answer: bool,
}

pub(crate) struct Host {
    id: u64,
    bug: Option<Bug>,
    clock_skew_ms: u64,
    disk: SimulatedDisk,
    consensus: Consensus<SimulatedDisk, Ticket, Read>,
    machine: Machine,
    backlog: VecDeque<Work>,
    reads: Vec<(Ticket, u64)>,
    duties: Option<Duties>,
    pub(crate) standing: Standing,
}

impl Host {
    pub(crate) fn start(
        id: u64,
        disk: SimulatedDisk,
        bug: Option<Bug>,
        net: &mut Network,
        judge: &mut Judge,
    ) -> Result<Self, Halt> {
        let (log, state) = disk.read_back().map_err(Halt::Unsound)?;
        judge.check_state(id, &state);
        // Raft's own jitter is not seeded, so each member gets a time-out of its own.
        let silence = 8 + (id % 8) as usize;
        let timing = Timing { heartbeat: 2, election: silence..silence + 1, audit: 100 };
        Ok(Self {
            id,
            bug,
            clock_skew_ms: net.below(2000),
            machine: Machine::new(state.clone(), BUDGETS)?.with_rules(bugs::rules(bug)),
            consensus: Consensus::new(id, disk.clone(), log, state, timing, &BUDGETS)?,
            disk,
            backlog: VecDeque::new(),
            reads: Vec::new(),
            duties: None,
            standing: Standing::default(),
        })
    }

    pub(crate) fn view(&self) -> &View {
        self.machine.view()
    }

    pub(crate) fn hand_over(&mut self, to: u64) {
        self.consensus.accept(Input::HandOver(Some(to))).unwrap();
    }

    pub(crate) fn receive(
        &mut self,
        arrival: Arrival,
        net: &mut Network,
        judge: &mut Judge,
    ) -> Result<(), Halt> {
        let timed = matches!(arrival, Arrival::Tick);
        match arrival {
            Arrival::Tick => {
                self.consensus.accept(Input::Applied(self.view().state.clone()))?;
                self.consensus.accept(Input::Tick)?;
                self.do_duties(net.now_ms)?;
            }
            Arrival::Apply => self.apply(net, judge)?,
            Arrival::Saved(state) => {
                self.disk.save(&state);
                self.consensus.accept(Input::Saved(state.point.index))?;
            }
            Arrival::Raft(message) => self.consensus.accept(Input::Message(message))?,
            Arrival::Snapshot(message, state) => {
                self.disk.save(&state);
                self.consensus.accept(Input::Snapshot(message, state))?;
            }
            Arrival::SnapshotSent(to, arrived) => {
                self.consensus.accept(Input::SnapshotSent(to, arrived))?
            }
            Arrival::Call(ticket, Call::Write(command)) => {
                self.write(command, ticket, net.now_ms)?
            }
            Arrival::Call(ticket, Call::Read) if self.bug == Some(Bug::ReadWithoutQuorum) => {
                self.reads.push((ticket, 0))
            }
            Arrival::Call(ticket, Call::Read) => {
                self.standing.leader.into_iter().for_each(|leader| {
                    _ = net.between(self.id, leader, Arrival::AskIndex(self.id, ticket))
                });
            }
            Arrival::AskIndex(member, ticket) => {
                self.consensus.accept(Input::Read((member, ticket)))?
            }
            Arrival::Index(ticket, index) => self.reads.push((ticket, index)),
            Arrival::Heartbeat(holder) => self
                .duties
                .iter_mut()
                .for_each(|duties| duties.leases.renew(holder.clone(), net.now_ms)),
        }
        self.serve_reads(net);
        // A busy member takes several inputs before it flushes.
        if timed || net.chance(0.8) { self.flush(net, judge) } else { Ok(()) }
    }

    fn write(&mut self, command: Command, ticket: Ticket, now_ms: u64) -> Result<(), Halt> {
        let command = Command { time_ms: now_ms + self.clock_skew_ms, ..command };
        self.consensus.accept(Input::Write(command.encode_to_vec().into(), None, ticket))
    }

    fn flush(&mut self, net: &mut Network, judge: &mut Judge) -> Result<(), Halt> {
        let (id, was_idle, mut effects) = (self.id, self.backlog.is_empty(), Vec::new());
        // What was done before the power failed stays done.
        let flushed = self.consensus.flush(&mut |effect| effects.push(effect));
        for effect in effects {
            match effect {
                Effect::Send(message) => _ = net.between(id, message.to, Arrival::Raft(message)),
                Effect::SendSnapshot(message, state) => {
                    let (to, arrived) = (
                        message.to,
                        net.between(id, message.to, Arrival::Snapshot(message, state)),
                    );
                    net.locally(100, id, Arrival::SnapshotSent(to, arrived));
                }
                Effect::Apply(entries) => self
                    .backlog
                    .extend(entries.into_iter().map(|(entry, ticket)| Work::Apply(entry, ticket))),
                Effect::Install(state) => self.backlog.push_back(Work::Install(state)),
                Effect::Refuse(ticket, error) => {
                    judge.note_refusal(&error);
                    self.answer(ticket, Answer::Written(Err(error)), net);
                }
                Effect::Read((_, ticket @ Ticket::Leader(_)), Some(index)) => {
                    self.reads.push((ticket, index))
                }
                Effect::Read((member, ticket), Some(index)) => {
                    _ = net.between(id, member, Arrival::Index(ticket, index))
                }
                Effect::Read(_, None) => {}
                Effect::Standing(standing) => self.note_standing(standing, judge)?,
            }
        }
        if flushed.is_err() {
            self.apply(net, judge)?;
        } else if was_idle && !self.backlog.is_empty() {
            let longest_ms = if net.chance(net.mishaps) { 400 } else { 3 };
            let lag_ms = net.below(longest_ms);
            net.locally(lag_ms, id, Arrival::Apply);
        }
        flushed
    }

    fn note_standing(&mut self, standing: Standing, judge: &mut Judge) -> Result<(), Halt> {
        if (standing.term, standing.leader) != (self.standing.term, self.standing.leader) {
            self.duties = None;
            if standing.leader == Some(self.id) {
                judge.check_leader(standing.term, self.id);
                self.consensus.accept(Input::Read((self.id, Ticket::Leader(standing.term))))?;
            }
        }
        self.standing = standing;
        Ok(())
    }

    fn apply(&mut self, net: &mut Network, judge: &mut Judge) -> Result<(), Halt> {
        while let Some(work) = self.backlog.pop_front() {
            match work {
                Work::Install(state) => {
                    judge.count("a snapshot installed");
                    judge.check_state(self.id, &state);
                    self.machine.install(state)?;
                }
                Work::Apply(entry, ticket) => {
                    let outcome = self.machine.apply(&entry)?;
                    judge.check_applied(self.id, &entry, self.machine.view(), ticket.is_some());
                    if let Some((ticket, outcome)) = ticket.zip(outcome) {
                        self.answer(ticket, Answer::Written(outcome), net);
                    }
                }
            }
        }
        let progress = self.machine.progress(0);
        progress.to_audit.iter().for_each(|state| judge.check_state(self.id, state));
        if let Some(state) = progress.to_save {
            let delay_ms = net.below(300);
            net.locally(delay_ms, self.id, Arrival::Saved(state));
        }
        Ok(())
    }

    fn serve_reads(&mut self, net: &mut Network) {
        let reached = self.view().state.point.index;
        for (ticket, _) in
            self.reads.extract_if(.., |&mut (_, index)| index <= reached).collect::<Vec<_>>()
        {
            self.answer(ticket, Answer::Read(self.id, self.view().state.cell.clone()), net);
        }
    }

    fn answer(&mut self, ticket: Ticket, answer: Answer, net: &mut Network) {
        match (ticket, answer, &mut self.duties) {
            (Ticket::Caller(caller, call), answer, _) => {
                _ = net.carry(Event::Answer(caller, call, answer.into()))
            }
            (Ticket::Leader(term), ..)
                if (term, Some(self.id)) != (self.standing.term, self.standing.leader) => {}
            (_, Answer::Read(_, seen), duties) => {
                let leases = Leases::new(LEASE_TERMS, &seen, net.now_ms);
                *duties = Some(Duties {
                    controllers: Controllers::new(RETENTION),
                    leases,
                    seen,
                    awaits_answer: false,
                });
            }
            (_, Answer::Written(outcome), Some(duties)) => {
                duties.awaits_answer = false;
                if outcome.is_err() {
                    duties.controllers = Controllers::new(RETENTION);
                }
            }
            (_, Answer::Written(_), None) => {}
        }
    }

    fn do_duties(&mut self, now_ms: u64) -> Result<(), Halt> {
        let cell = &self.machine.view().state.cell;
        let Some(duties) = self.duties.as_mut().filter(|duties| !duties.awaits_answer) else {
            return Ok(());
        };
        duties.leases.admit(&std::mem::replace(&mut duties.seen, cell.clone()), cell, now_ms);
        let mut operations =
            duties.controllers.step(cell, cell.time_ms().max(now_ms + self.clock_skew_ms));
        operations.extend(duties.leases.expire(cell, now_ms));
        if operations.is_empty() {
            return Ok(());
        }
        duties.awaits_answer = true;
        let command = Command {
            actor: "omega".into(),
            action: Some(Action::Control(Control { operations })),
            ..Default::default()
        };
        self.write(command, Ticket::Leader(self.standing.term), now_ms)
    }
}
