//! The cell, the clock, and what is due to happen.

use std::{cmp::Reverse, collections::BinaryHeap};

use omega_cell::{AttemptId, Cell, JobId, NodeId, apply_unwatched, genesis, restore};
use omega_controllers::Controllers;
use omega_proto::internal::{Control, Resume, command::Action, outcome::Kind};

use crate::Error;

/// The cell's time as a new run starts: 2020-01-01. To the cell, 0 means never.
const ORIGIN_MS: u64 = 1_577_836_800_000;
const INCARNATION: &str = "lab";

/// Those of one instant happen in this order, so room is freed before it is claimed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    NodeReturns(NodeId),
    SomeNodeFails,
    DecisionEnds(usize),
    JobQueues(JobId),
}

/// Things in the order of their times.
pub(super) struct Calendar<T>(BinaryHeap<Reverse<(u64, T)>>);

impl<T: Ord> Calendar<T> {
    fn new() -> Self {
        Self(BinaryHeap::new())
    }

    pub(super) fn add(&mut self, at_us: u64, item: T) {
        self.0.push(Reverse((at_us, item)));
    }

    pub(super) fn next_us(&self) -> Option<u64> {
        self.0.peek().map(|Reverse((at_us, _))| *at_us)
    }

    pub(super) fn take_due(&mut self, now_us: u64) -> Option<T> {
        self.next_us().filter(|&at_us| at_us <= now_us)?;
        self.0.pop().map(|Reverse((_, item))| item)
    }
}

pub(crate) struct World {
    pub(crate) cell: Cell,
    /// Since the run began.
    pub(super) now_us: u64,
    pub(super) events: Calendar<Event>,
    /// When attempts will exit, unless they are stopped before.
    pub(super) exits: Calendar<AttemptId>,
    /// Those that have joined, changed or left, and are yet to be measured.
    pub(super) moved_nodes: Vec<NodeId>,
    origin_ms: u64,
}

impl World {
    pub(crate) fn new(backup: Option<&Cell>) -> Result<Self, Error> {
        let members = ["127.0.0.1:1".into()];
        let cell = match backup {
            Some(cell) => restore(cell.clone(), INCARNATION, &members, cell.time_ms()),
            None => genesis("lab", INCARNATION, &members, ORIGIN_MS),
        };
        let cell = cell.map_err(Error::invalid)?;
        let (origin_ms, events, exits) = (cell.time_ms(), Calendar::new(), Calendar::new());
        let moved_nodes = cell.nodes().map(|node| node.id()).collect();
        let mut world = Self { cell, now_us: 0, events, exits, moved_nodes, origin_ms };
        if world.cell.info().paused {
            let resume = Resume { incarnation: INCARNATION.into(), ..Resume::default() };
            world.act(Action::Resume(resume))?;
        }
        Ok(world)
    }

    /// The cell's clock.
    pub(crate) fn now_ms(&self) -> u64 {
        self.origin_ms + self.now_us / 1000
    }

    /// When the cell's clock comes to a time, or now if it has.
    pub(super) fn micros_at(&self, at_ms: u64) -> u64 {
        at_ms.saturating_sub(self.origin_ms).saturating_mul(1000).max(self.now_us)
    }

    pub(super) fn after(&mut self, wait_us: u64, event: Event) {
        self.events.add(self.now_us.saturating_add(wait_us), event);
    }

    /// Applies one step of the controllers.
    pub(crate) fn control(&mut self, controllers: &mut Controllers) -> Result<(), Error> {
        let operations = controllers.step(&self.cell, self.now_ms());
        self.act(Action::Control(Control { operations })).map(drop)
    }

    /// Applies what the input asks for, and the cell may refuse.
    pub(super) fn request(&mut self, action: Action) -> Result<Kind, omega_proto::v1::Error> {
        let now_ms = self.now_ms();
        apply_unwatched(&mut self.cell, now_ms, &action)
    }

    /// Applies what the cell has no reason to refuse.
    pub(super) fn act(&mut self, action: Action) -> Result<Kind, Error> {
        self.request(action).map_err(|error| Error::Failed(format!("the cell refused: {error}")))
    }
}
