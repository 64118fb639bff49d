//! Every decision of the agent, with no I/O and no clock: inputs go in, and effects come out.
//!
//! An attempt is waiting, live or ended, in that order, and may skip to the end.

mod brake;
mod imports;
mod logins;
mod occupancy;
mod order;
mod outbox;
mod permit;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
    time::Instant,
};

use omega_proto::v1::{self, EndCause, Phase};

pub(crate) use self::outbox::Outbox;
use self::{brake::Brake, occupancy::Occupancy, order::Order, permit::Permit};
use crate::{
    attempt::{AttemptKey, Outcome},
    driver::{Command, Event, Inventory, Running, Status, Task},
    journal::{Cell, Entry, Intent, Ledger, Room},
    lease::Deadline,
    limits,
};

/// What to do. The entries must be on disk before the commands or the outbox go out.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub entries: Vec<Entry>,
    pub commands: Vec<Command>,
}

/// A message was older than one that has been acted on, so its stream cannot be trusted.
#[derive(Debug, PartialEq)]
pub(crate) struct Stale;

pub(crate) struct Decisions {
    node: v1::NodeSpec,
    gpu_devices: Vec<String>,
    cell: Option<Cell>,
    revision: u64,
    /// Placed, and not yet started.
    waiting: BTreeMap<AttemptKey, Waiting>,
    /// Given to the driver, which has yet to say that they have ended.
    live: BTreeMap<AttemptKey, Live>,
    /// The live ones that have been told to stop.
    stopping: BTreeSet<AttemptKey>,
    /// Kept until the cell removes them, so that none is started again.
    ended: BTreeMap<AttemptKey, Outcome>,
    brake: Brake,
    permit: Permit,
    is_leaving: bool,
    /// Entries that nothing has had to wait for so far, and then the effects of the latest inputs.
    effects: Effects,
    pub outbox: Outbox,
}

struct Waiting {
    task: Task,
    room: Room,
}

#[derive(Default)]
struct Live {
    room: Room,
    /// What the driver last said of it.
    status: Option<Status>,
    stop_first: bool,
    /// It was told to stop only after its delay.
    is_retiring: bool,
    /// The cell has removed it, and so needs no report.
    is_removed: bool,
}

impl Decisions {
    /// Says what `CUDA_VISIBLE_DEVICES` calls each of the node's GPUs.
    pub(crate) fn with_gpu_devices(self, gpu_devices: Vec<String>) -> Self {
        Self { gpu_devices, ..self }
    }

    /// Picks up where the journal left off. The first input must be the driver's inventory.
    pub(crate) fn new(node: v1::NodeSpec, ledger: Ledger) -> Self {
        let mut outbox = Outbox::default();
        ledger.ended.values().for_each(|outcome| outbox.ended(outcome));
        let live = ledger
            .started
            .into_iter()
            .map(|(attempt, room)| (attempt, Live { room, ..Live::default() }));
        Self {
            node,
            gpu_devices: Vec::new(),
            cell: ledger.cell,
            revision: ledger.revision,
            waiting: BTreeMap::new(),
            live: live.collect(),
            stopping: BTreeSet::new(),
            ended: ledger.ended,
            brake: Brake::default(),
            permit: Permit::default(),
            is_leaving: false,
            effects: Effects::default(),
            outbox,
        }
    }

    pub(crate) fn live(&self) -> impl ExactSizeIterator<Item = AttemptKey> {
        self.live.keys().copied()
    }

    /// When to call `settle`, if no input comes before then.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.brake.due()
    }

    /// Whether heartbeats must ask to be acknowledged.
    pub(crate) fn needs_acknowledgements(&self) -> bool {
        self.live.values().any(|live| live.stop_first)
            || self.waiting.values().any(|waiting| waiting.task.stop_first)
    }

    /// The store has acknowledged a heartbeat of this session.
    pub(crate) fn acknowledged(&mut self, deadline: Deadline) {
        self.permit.extend(deadline);
    }

    /// The node has registered. In a restored cell, what the old one said no longer counts.
    pub(crate) fn joined(&mut self, cell: Cell) {
        self.permit = Permit::default();
        if self.cell.as_ref() != Some(&cell) {
            (self.cell, self.revision) = (Some(cell.clone()), 0);
            self.waiting.clear();
            self.effects.entries.push(Entry::Joined(cell));
        }
    }

    /// The cell says what the node should run.
    pub(crate) fn assigned(&mut self, message: &v1::Assignments) -> Result<(), Stale> {
        if message.revision < self.revision {
            return Err(Stale);
        }
        if message.revision > mem::replace(&mut self.revision, message.revision) {
            self.effects.entries.push(Entry::Revision(message.revision));
        }
        let listed = message
            .assignments
            .iter()
            .filter_map(|assignment| Some((assignment.attempt?.into(), assignment)));
        if message.complete {
            let listed: HashSet<AttemptKey> = listed.clone().map(|(attempt, _)| attempt).collect();
            let known = self.waiting.keys().chain(self.live.keys()).chain(self.ended.keys());
            let unlisted: Vec<_> =
                known.filter(|attempt| !listed.contains(attempt)).copied().collect();
            unlisted.into_iter().for_each(|attempt| self.remove(attempt));
            self.permit.caught_up();
        }
        for (attempt, assignment) in listed {
            self.assign(attempt, assignment, Order::new(assignment, &message.templates));
        }
        message.removed.iter().for_each(|&attempt| self.remove(attempt.into()));
        Ok(())
    }

    /// The driver says what it holds. Whatever else was given to it is gone.
    pub(crate) fn found(&mut self, inventory: Inventory, now: Instant) {
        inventory.ended.into_iter().for_each(|outcome| self.observed(Event::Ended(outcome), now));
        let held: HashSet<_> =
            inventory.running.iter().map(|running| running.status.attempt).collect();
        for attempt in self.live().filter(|attempt| !held.contains(attempt)).collect::<Vec<_>>() {
            self.end(Outcome::new(
                attempt,
                EndCause::Lost,
                "its node restarted, or the node's supervisor was killed",
            ));
        }
        for Running { status, stop_first } in inventory.running {
            self.live.entry(status.attempt).or_default().stop_first = stop_first;
            self.observed(Event::Changed(status), now);
        }
        for attempt in mem::take(&mut self.stopping) {
            let is_retiring = self.live.get(&attempt).is_some_and(|live| live.is_retiring);
            if is_retiring { self.retire(attempt) } else { self.stop(attempt) }
        }
        self.permit.resend();
    }

    /// The driver says what an attempt did.
    pub(crate) fn observed(&mut self, event: Event, now: Instant) {
        match event {
            Event::Changed(status) => {
                let attempt = status.attempt;
                if let Some(live) = self.live.get_mut(&attempt) {
                    live.status = Some(status);
                    self.announce(attempt, Phase::Placed, 0);
                }
            }
            Event::Ended(outcome) => {
                if outcome.ending.cause() == EndCause::NodeFault {
                    self.faltered(now);
                }
                self.effects.commands.push(Command::Release(outcome.attempt));
                if !self.ended.contains_key(&outcome.attempt) {
                    self.end(outcome);
                }
            }
        }
    }

    /// The node has failed in a way that is no task's fault.
    pub(crate) fn faltered(&mut self, now: Instant) {
        self.brake.apply(now);
    }

    /// The agent is shutting down: it stops everything, and starts nothing more.
    pub(crate) fn leave(&mut self) {
        self.is_leaving = true;
        self.live().collect::<Vec<_>>().into_iter().for_each(|attempt| self.stop(attempt));
    }

    /// Draws the conclusions from the inputs so far.
    pub(crate) fn settle(&mut self, now: Instant) -> Effects {
        // It follows the stops that the same inputs called for, and precedes the starts.
        self.effects.commands.extend(self.permit.news().map(Command::Permit));
        if self.is_leaving {
            for attempt in mem::take(&mut self.waiting).into_keys() {
                self.end(Outcome::new(
                    attempt,
                    EndCause::Lost,
                    "its node shut down before it started",
                ));
            }
        }
        if !self.brake.holds(now) {
            self.start_what_fits(now);
        }

        let Effects { entries, commands } = &self.effects;
        let can_wait = commands.is_empty() && entries.len() < limits::DEFERRED_ENTRIES;
        if can_wait && !entries.iter().any(Entry::is_urgent) {
            Effects::default()
        } else {
            mem::take(&mut self.effects)
        }
    }

    fn assign(&mut self, attempt: AttemptKey, assignment: &v1::Assignment, order: Option<Order>) {
        let phase = assignment.phase();
        if let Some(outcome) = self.ended.get(&attempt) {
            return self.outbox.ended(outcome);
        }
        if let Some(live) = self.live.get_mut(&attempt) {
            live.is_removed = false;
            if let Some(order) = order {
                live.room = order.room();
            }
            let sequence = assignment.condition.as_ref().map_or(0, |known| known.sequence);
            return match phase {
                Phase::Stopping => self.retire(attempt),
                Phase::Ended => self.stop(attempt),
                _ => self.announce(attempt, phase, sequence),
            };
        }
        let (cause, why) = match (phase, order) {
            (Phase::Placed, Some(order)) => {
                let task = order.task(
                    attempt,
                    self.cell.as_ref().map_or("", |cell| &cell.id),
                    &self.node,
                    &self.gpu_devices,
                );
                self.waiting.insert(attempt, Waiting { task, room: order.room() });
                return;
            }
            (Phase::Placed, None) => (EndCause::StartFailed, "the store did not say what it runs"),
            (Phase::Stopping, _) => (EndCause::Lost, "it was stopped before it started"),
            _ => (EndCause::Lost, "its node has no record of it"),
        };
        self.waiting.remove(&attempt);
        self.end(Outcome::new(attempt, cause, why));
    }

    /// Reports a running attempt, if the cell knows an earlier phase or condition.
    fn announce(&mut self, attempt: AttemptKey, phase: Phase, sequence: u32) {
        if let Some(status) = self.live.get(&attempt).and_then(|live| live.status.as_ref())
            && (status.phase() > phase || status.condition.sequence > sequence)
            && !self.stopping.contains(&attempt)
        {
            self.outbox.changed(status);
        }
    }

    fn retire(&mut self, attempt: AttemptKey) {
        if let Some(live) = self.live.get_mut(&attempt)
            && self.stopping.insert(attempt)
        {
            live.is_retiring = true;
            self.effects.commands.push(Command::Retire(attempt));
        }
    }

    fn stop(&mut self, attempt: AttemptKey) {
        let Some(live) = self.live.get_mut(&attempt) else { return };
        let was_retiring = mem::take(&mut live.is_retiring);
        if self.stopping.insert(attempt) || was_retiring {
            self.effects.commands.push(Command::Stop(attempt));
        }
    }

    fn end(&mut self, outcome: Outcome) {
        let attempt = outcome.attempt;
        self.stopping.remove(&attempt);
        self.effects.entries.push(Entry::Ended(outcome.clone()));
        self.outbox.ended(&outcome);
        self.ended.insert(attempt, outcome);
        if self.live.remove(&attempt).is_some_and(|live| live.is_removed) {
            self.remove(attempt);
        }
    }

    /// The cell no longer has the attempt.
    fn remove(&mut self, attempt: AttemptKey) {
        self.waiting.remove(&attempt);
        self.outbox.withdraw(attempt);
        if let Some(live) = self.live.get_mut(&attempt) {
            live.is_removed = true;
            self.stop(attempt);
        } else if self.ended.remove(&attempt).is_some() {
            self.effects.entries.push(Entry::Forgotten(attempt));
        }
    }

    fn start_what_fits(&mut self, now: Instant) {
        if self.waiting.is_empty() {
            return;
        }
        // With nothing being stopped, the cell's word that they fit is enough.
        let mut occupancy = Occupancy::new(&self.node);
        if !self.stopping.is_empty() {
            self.live.iter().for_each(|(attempt, live)| {
                occupancy.add(&live.room, self.stopping.contains(attempt))
            });
        }
        for (attempt, waiting) in mem::take(&mut self.waiting) {
            let follows_a_stop =
                self.stopping.range(AttemptKey { number: 0, ..attempt }..attempt).next().is_some();
            let lacks_permit = waiting.task.stop_first && !self.permit.allows_starts(now);
            if follows_a_stop || lacks_permit || occupancy.blocks(&waiting.room) {
                self.waiting.insert(attempt, waiting);
                continue;
            }
            let Waiting { task, room } = waiting;
            let stop_first = task.stop_first;
            occupancy.add(&room, false);
            self.effects.entries.push(Entry::Intent(Intent { attempt, room: room.clone() }));
            self.effects.commands.push(Command::Start(task.into()));
            self.live.insert(attempt, Live { room, stop_first, ..Live::default() });
        }
    }
}
