//! Every decision of the agent, with no I/O and no clock: inputs go in, and effects come out.
//!
//! An attempt is waiting, live or ended, in that order, and may skip to the end.

mod brake;
mod occupancy;
mod order;
mod outbox;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    mem,
    time::{Duration, Instant},
};

use omega_proto::v1::{self, EndCause, Phase};

pub(crate) use self::outbox::Outbox;
use self::{brake::Brake, occupancy::Occupancy, order::Order};
use crate::{
    attempt::{AttemptKey, Outcome},
    driver::{Command, Event, Inventory, Running, Task},
    journal::{Cell, Entry, Intent, Ledger, Room},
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
    cell: Option<Cell>,
    revision: u64,
    /// Placed, and not yet started.
    waiting: BTreeMap<AttemptKey, Waiting>,
    /// Given to the driver, which has yet to say that they have ended.
    live: BTreeMap<AttemptKey, Live>,
    /// The live ones that have been told to stop.
    stopping: BTreeSet<AttemptKey>,
    /// When live ones become ready.
    ripening: BTreeSet<(Instant, AttemptKey)>,
    /// Kept until the cell removes them, so that none is started again.
    ended: BTreeMap<AttemptKey, Outcome>,
    brake: Brake,
    is_leaving: bool,
    /// Entries that nothing has had to wait for so far, and then the effects of the latest inputs.
    effects: Effects,
    pub outbox: Outbox,
}

struct Waiting {
    task: Task,
    room: Room,
    ready_after: Option<Duration>,
}

#[derive(Default)]
struct Live {
    room: Room,
    started_at: Option<Instant>,
    ready_after: Option<Duration>,
    /// The cell has removed it, and so needs no report.
    is_removed: bool,
}

impl Live {
    fn ready_at(&self) -> Option<Instant> {
        Some(self.started_at? + self.ready_after?)
    }
}

impl Decisions {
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
            cell: ledger.cell,
            revision: ledger.revision,
            waiting: BTreeMap::new(),
            live: live.collect(),
            stopping: BTreeSet::new(),
            ripening: BTreeSet::new(),
            ended: ledger.ended,
            brake: Brake::default(),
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
        self.ripening.first().map(|&(at, _)| at).into_iter().chain(self.brake.due()).min()
    }

    /// The node has registered. In a restored cell, what the old one said no longer counts.
    pub(crate) fn joined(&mut self, cell: Cell) {
        if self.cell.as_ref() != Some(&cell) {
            (self.cell, self.revision) = (Some(cell.clone()), 0);
            self.waiting.clear();
            self.effects.entries.push(Entry::Joined(cell));
        }
    }

    /// The cell says what the node should run.
    pub(crate) fn assigned(
        &mut self,
        message: &v1::Assignments,
        now: Instant,
    ) -> Result<(), Stale> {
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
        }
        for (attempt, assignment) in listed {
            self.assign(
                attempt,
                assignment.phase(),
                Order::new(assignment, &message.templates),
                now,
            );
        }
        message.removed.iter().for_each(|&attempt| self.remove(attempt.into()));
        Ok(())
    }

    /// The driver says what it holds. Whatever else was given to it is gone.
    pub(crate) fn found(&mut self, inventory: Inventory, now: Instant) {
        inventory.ended.into_iter().for_each(|outcome| self.observed(Event::Ended(outcome), now));
        let held: HashSet<_> = inventory.running.iter().map(|running| running.attempt).collect();
        for attempt in self.live().filter(|attempt| !held.contains(attempt)).collect::<Vec<_>>() {
            self.end(Outcome::new(
                attempt,
                EndCause::Lost,
                "its node restarted, or the node's supervisor was killed",
            ));
        }
        for Running { attempt, age_ms } in inventory.running {
            let since = now.checked_sub(Duration::from_millis(age_ms)).unwrap_or(now);
            self.live.entry(attempt).or_default().started_at.get_or_insert(since);
            self.announce(attempt, Phase::Placed, now);
        }
        self.effects.commands.extend(self.stopping.iter().copied().map(Command::Stop));
    }

    /// The driver says what an attempt did.
    pub(crate) fn observed(&mut self, event: Event, now: Instant) {
        match event {
            Event::Started(attempt) => {
                if let Some(live) = self.live.get_mut(&attempt) {
                    live.started_at.get_or_insert(now);
                    self.announce(attempt, Phase::Placed, now);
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
        while let Some(&(at, attempt)) = self.ripening.first().filter(|&&(at, _)| at <= now) {
            self.ripening.remove(&(at, attempt));
            self.outbox.reached(attempt, Phase::Ready);
        }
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
            self.start_what_fits();
        }

        let Effects { entries, commands } = &self.effects;
        let can_wait = commands.is_empty() && entries.len() < limits::DEFERRED_ENTRIES;
        if can_wait && !entries.iter().any(Entry::is_urgent) {
            Effects::default()
        } else {
            mem::take(&mut self.effects)
        }
    }

    fn assign(&mut self, attempt: AttemptKey, phase: Phase, order: Option<Order>, now: Instant) {
        if let Some(outcome) = self.ended.get(&attempt) {
            return self.outbox.ended(outcome);
        }
        if let Some(live) = self.live.get_mut(&attempt) {
            live.is_removed = false;
            if let Some(order) = order {
                (live.room, live.ready_after) =
                    (order.room(), live.ready_after.or(order.ready_after()));
            }
            return match phase {
                Phase::Stopping | Phase::Ended => self.stop(attempt),
                _ => self.announce(attempt, phase, now),
            };
        }
        let (cause, why) = match (phase, order) {
            (Phase::Placed, Some(order)) => {
                let task = order.task(
                    attempt,
                    self.cell.as_ref().map_or("", |cell| &cell.id),
                    &self.node.name,
                );
                self.waiting.insert(
                    attempt,
                    Waiting { task, room: order.room(), ready_after: order.ready_after() },
                );
                return;
            }
            (Phase::Placed, None) => (EndCause::StartFailed, "the store did not say what it runs"),
            (Phase::Stopping, _) => (EndCause::Lost, "it was stopped before it started"),
            _ => (EndCause::Lost, "its node has no record of it"),
        };
        self.waiting.remove(&attempt);
        self.end(Outcome::new(attempt, cause, why));
    }

    /// Reports a running attempt that is further than the cell knows, and awaits its readiness.
    fn announce(&mut self, attempt: AttemptKey, known: Phase, now: Instant) {
        let Some(live) = self.live.get(&attempt) else { return };
        if live.started_at.is_none() || self.stopping.contains(&attempt) || known == Phase::Ready {
            return;
        }
        if known == Phase::Placed && live.ready_at().is_none_or(|at| now < at) {
            self.outbox.reached(attempt, Phase::Running);
        }
        self.ripening.extend(live.ready_at().map(|at| (at, attempt)));
    }

    fn stop(&mut self, attempt: AttemptKey) {
        if self.stopping.insert(attempt) {
            self.cancel_ripening(attempt);
            self.effects.commands.push(Command::Stop(attempt));
        }
    }

    fn cancel_ripening(&mut self, attempt: AttemptKey) {
        if let Some(at) = self.live.get(&attempt).and_then(Live::ready_at) {
            self.ripening.remove(&(at, attempt));
        }
    }

    fn end(&mut self, outcome: Outcome) {
        let attempt = outcome.attempt;
        self.cancel_ripening(attempt);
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

    fn start_what_fits(&mut self) {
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
            if follows_a_stop || occupancy.blocks(&waiting.room) {
                self.waiting.insert(attempt, waiting);
                continue;
            }
            let Waiting { task, room, ready_after } = waiting;
            occupancy.add(&room, false);
            self.effects.entries.push(Entry::Intent(Intent { attempt, room: room.clone() }));
            self.effects.commands.push(Command::Start(task.into()));
            self.live.insert(attempt, Live { room, ready_after, ..Live::default() });
        }
    }
}
