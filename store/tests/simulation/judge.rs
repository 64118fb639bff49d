//! Sees everything, and holds it against one true history.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use omega_cell::{Cell, Revision, invariants};
use omega_proto::{
    internal::Command,
    v1::{Error, Reason},
};
use omega_store::core::{State, View};
use prost::Message;
use raft::eraftpb::{Entry, EntryType};

use crate::register::Operations;

/// How often a run met each notable case.
pub(crate) type Tally = BTreeMap<&'static str, u64>;

pub(crate) const HARD_CASES: [&str; 17] = [
    "a change of leader",
    "a crash in the middle of a write",
    "a snapshot installed",
    "a member promoted",
    "a member removed",
    "a write of unknown outcome",
    "a write refused by a full disk",
    "a repeated request",
    "a conditional write refused",
    "a conflict",
    "an eviction",
    "a node lost",
    "a service revised",
    "a drain begun or ended",
    "a scheduler's session ended",
    "a watch resumed at the edge of history",
    "a watch that fell out of history",
];

/// What the first member to apply an entry made of it.
struct Truth {
    entry: Entry,
    cell: Cell,
    digest: Option<[u8; 32]>,
    acknowledged: bool,
}

#[derive(Default)]
pub(crate) struct Judge {
    log: BTreeMap<u64, Truth>,
    /// Each revision's encoded change, and the cell after it.
    revisions: BTreeMap<Revision, (Bytes, Cell)>,
    leaders: BTreeMap<u64, u64>,
    effective_requests: BTreeSet<String>,
    pub(crate) operations: Operations,
    pub(crate) tally: Tally,
    pub(crate) failure: Option<String>,
}

impl Judge {
    pub(crate) fn new(genesis: &State) -> Self {
        let (mut judge, cell) = (Self::default(), genesis.cell.clone());
        judge.revisions.insert(cell.revision(), (Bytes::new(), cell.clone()));
        judge.log.insert(
            genesis.point.index,
            Truth { entry: Entry::default(), cell, digest: None, acknowledged: false },
        );
        judge
    }

    pub(crate) fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub(crate) fn require(&mut self, holds: bool, failure: impl FnOnce() -> String) {
        if !holds {
            self.failure.get_or_insert_with(failure);
        }
    }

    /// The index of the last entry that any member has applied, and the cell there.
    pub(crate) fn latest(&self) -> (u64, &Cell) {
        self.log.last_key_value().map(|(&index, truth)| (index, &truth.cell)).unwrap()
    }

    pub(crate) fn revision(&self, revision: Revision) -> Option<&(Bytes, Cell)> {
        self.revisions.get(&revision)
    }

    pub(crate) fn note_refusal(&mut self, error: &Error) {
        match error.reason() {
            Reason::OutcomeUnknown => self.count("a write of unknown outcome"),
            Reason::DiskFull => self.count("a write refused by a full disk"),
            _ => {}
        }
    }

    pub(crate) fn check_leader(&mut self, term: u64, member: u64) {
        if self.leaders.last_key_value().is_some_and(|(_, &last)| last != member) {
            self.count("a change of leader");
        }
        let first = *self.leaders.entry(term).or_insert(member);
        self.require(first == member, || {
            format!("members {first} and {member} both led term {term}")
        });
    }

    /// A member has applied an entry, and will answer its proposer if it is `acknowledged`.
    pub(crate) fn check_applied(
        &mut self,
        member: u64,
        entry: &Entry,
        view: &View,
        acknowledged: bool,
    ) {
        let (index, cell) = (entry.index, &view.state.cell);
        let change = view
            .history
            .after(cell.revision() - 1)
            .and_then(|mut steps| Some(steps.next()?.change.clone()));
        if !self.log.contains_key(&index) {
            self.check_first_application(entry, cell, change.clone().unwrap_or_default());
            self.log.insert(
                index,
                Truth { entry: entry.clone(), cell: cell.clone(), digest: None, acknowledged },
            );
        }
        let lost = self.log[&index].entry != *entry
            && self.log.range(index..).any(|(_, truth)| truth.acknowledged);
        self.require(!lost, || {
            format!("an acknowledged write was lost: member {member} has another entry {index}")
        });

        let truth = self.log.get_mut(&index).unwrap();
        truth.acknowledged |= acknowledged;
        let same = truth.entry == *entry && truth.cell.revision() == cell.revision();
        let same = same && change.is_none_or(|change| change == self.revisions[&cell.revision()].0);
        self.require(same, || format!("member {member} differs from the others at entry {index}"));
    }

    fn check_first_application(&mut self, entry: &Entry, cell: &Cell, change: Bytes) {
        let command = (entry.entry_type == EntryType::EntryNormal)
            .then(|| Command::decode(&entry.data[..]).unwrap());
        let request_id = command.map(|command| command.request_id).filter(|id| !id.is_empty());
        if self.revisions.contains_key(&cell.revision()) {
            if request_id.is_some_and(|id| self.effective_requests.contains(&id)) {
                self.count("a repeated request");
            }
            return;
        }
        self.count("revisions");
        self.revisions.insert(cell.revision(), (change, cell.clone()));
        if let Some(id) = request_id {
            let first = self.effective_requests.insert(id.clone());
            self.require(first, || format!("the request {id} took effect twice"));
        }
        let checked = invariants::check(cell);
        self.require(checked.is_ok(), || {
            format!("at revision {}: {}", cell.revision(), checked.unwrap_err())
        });
    }

    /// A member holds a whole state: by a restart, a snapshot or an audit.
    pub(crate) fn check_state(&mut self, member: u64, State { point, cell }: &State) {
        let Some(truth) = self.log.get_mut(&point.index) else { return };
        let same = *truth.digest.get_or_insert_with(|| truth.cell.digest()) == cell.digest();
        self.count("digests compared");
        self.require(same, || {
            format!("the digest of member {member} differs at entry {}", point.index)
        });
    }

    /// Counts what the cell's own record shows.
    pub(crate) fn close(&mut self) {
        let cell = self.latest().1.clone();
        for event in cell.events().filter(|event| event.revision > 1) {
            match (event.object.split('/').next(), event.action.as_str()) {
                (Some("member"), "voting") => self.count("a member promoted"),
                (Some("member"), "removed") => self.count("a member removed"),
                (Some("node"), "lost") => self.count("a node lost"),
                (Some("scheduler"), "lost") => self.count("a scheduler's session ended"),
                (Some("job"), "succeeded") => self.count("jobs that succeeded"),
                _ => {}
            }
        }
        for scheduler in cell.schedulers() {
            (0..scheduler.conflicts).for_each(|_| self.count("a conflict"));
            (0..scheduler.evictions).for_each(|_| self.count("an eviction"));
            self.require(scheduler.invalid == 0, || {
                format!("{} made invalid claims", scheduler.name)
            });
        }
        let linearizable = self.operations.are_linearizable();
        self.require(linearizable, || "the history of reads and writes is not linearizable".into());
    }
}
