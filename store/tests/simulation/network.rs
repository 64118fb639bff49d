//! Virtual time, and a network that loses, repeats, delays and reorders what it carries.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::Cell;
use omega_controllers::Holder;
use omega_proto::{
    internal::{Command, outcome::Kind},
    v1::Error,
};
use omega_store::core::State;
use raft::eraftpb::Message;
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// Whom an answer goes to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ticket {
    /// A caller, and the number of its call.
    Caller(usize, u64),
    /// The leader's own duties, in this term.
    Leader(u64),
}

#[derive(Clone)]
pub(crate) enum Call {
    Write(Command),
    /// Served by the member that is asked, once the leader has given it an index.
    Read,
}

#[derive(Clone)]
pub(crate) enum Answer {
    Written(Result<Kind, Error>),
    /// The member that served the read, and what it saw.
    Read(u64, Cell),
}

/// What arrives at a member.
#[derive(Clone)]
pub(crate) enum Arrival {
    Tick,
    /// Its apply thread gets a turn.
    Apply,
    /// Its snapshot thread has written this.
    Saved(State),
    Raft(Message),
    Snapshot(Message, State),
    SnapshotSent(u64, bool),
    Call(Ticket, Call),
    /// Another member asks for the index of a read.
    AskIndex(u64, Ticket),
    Index(Ticket, u64),
    Heartbeat(Holder),
}

#[derive(Clone)]
pub(crate) enum Event {
    Member(u64, Box<Arrival>),
    Answer(usize, u64, Box<Answer>),
    /// A caller gets a turn.
    Turn(usize),
    Fault,
    Restart(u64),
}

pub(crate) struct Network {
    pub(crate) now_ms: u64,
    pub(crate) random: SmallRng,
    /// The chance of each mishap, for each message.
    pub(crate) mishaps: f64,
    /// Pairs of members of which the first cannot reach the second.
    pub(crate) cut: BTreeSet<(u64, u64)>,
    events: BTreeMap<(u64, u64), Event>,
    scheduled: u64,
}

impl Network {
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = SmallRng::seed_from_u64(seed);
        let mishaps = [0.0, 0.01, 0.05, 0.15][random.random_range(0..4)];
        Self {
            now_ms: 0,
            random,
            mishaps,
            cut: BTreeSet::new(),
            events: BTreeMap::new(),
            scheduled: 0,
        }
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub(crate) fn below(&mut self, end: u64) -> u64 {
        self.random.random_range(0..end)
    }

    pub(crate) fn after(&mut self, delay_ms: u64, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.now_ms + delay_ms, self.scheduled), event);
    }

    /// Something that happens within a member, and so cannot get lost.
    pub(crate) fn locally(&mut self, delay_ms: u64, member: u64, arrival: Arrival) {
        self.after(delay_ms, Event::Member(member, arrival.into()));
    }

    pub(crate) fn next(&mut self) -> Event {
        let ((at_ms, _), event) = self.events.pop_first().unwrap();
        self.now_ms = at_ms;
        event
    }

    /// Answers whether it will arrive.
    pub(crate) fn carry(&mut self, event: Event) -> bool {
        let copies =
            if self.chance(self.mishaps) { 0 } else { 1 + usize::from(self.chance(self.mishaps)) };
        for event in std::iter::repeat_n(event, copies) {
            let longest_ms = if self.chance(self.mishaps) { 1500 } else { 8 };
            let delay_ms = self.below(longest_ms);
            self.after(delay_ms, event);
        }
        copies > 0
    }

    pub(crate) fn between(&mut self, from: u64, to: u64, arrival: Arrival) -> bool {
        !self.cut.contains(&(from, to)) && self.carry(Event::Member(to, arrival.into()))
    }
}
