//! What the journal records, and the state that its entries add up to.

use std::collections::BTreeMap;

use omega_proto::v1;

use crate::attempt::{AttemptKey, Outcome};

/// One fact.
#[derive(Clone, PartialEq, prost::Oneof)]
pub(crate) enum Entry {
    /// The node is in this incarnation of this cell, whose revisions start afresh.
    #[prost(message, tag = "1")]
    Joined(Cell),
    /// The agent has acted on this revision.
    #[prost(uint64, tag = "2")]
    Revision(u64),
    /// An attempt is about to be started, and so may have been.
    #[prost(message, tag = "3")]
    Intent(Intent),
    #[prost(message, tag = "4")]
    Ended(Outcome),
    /// The cell has removed an attempt that has ended.
    #[prost(message, tag = "5")]
    Forgotten(AttemptKey),
}

impl Entry {
    /// Whether the agent must not go on until this is on disk.
    pub(crate) fn is_urgent(&self) -> bool {
        !matches!(self, Self::Revision(_) | Self::Forgotten(_))
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Cell {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub incarnation: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Intent {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptKey,
    #[prost(message, required, tag = "2")]
    pub room: Room,
}

/// What an attempt occupies on its node.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Room {
    #[prost(message, required, tag = "1")]
    pub resources: v1::Resources,
    #[prost(uint32, repeated, tag = "2")]
    pub gpus: Vec<u32>,
    #[prost(uint32, repeated, tag = "3")]
    pub ports: Vec<u32>,
}

/// All that the agent must still know after a crash.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ledger {
    pub cell: Option<Cell>,
    pub revision: u64,
    pub started: BTreeMap<AttemptKey, Room>,
    pub ended: BTreeMap<AttemptKey, Outcome>,
}

impl Ledger {
    pub(crate) fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Joined(cell) => (self.cell, self.revision) = (Some(cell), 0),
            Entry::Revision(revision) => self.revision = revision,
            Entry::Intent(Intent { attempt, room }) => {
                self.started.insert(attempt, room);
            }
            Entry::Ended(outcome) => {
                self.started.remove(&outcome.attempt);
                self.ended.insert(outcome.attempt, outcome);
            }
            Entry::Forgotten(attempt) => {
                self.ended.remove(&attempt);
            }
        }
    }

    /// The fewest entries that add up to this state.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        let intents =
            self.started.iter().map(|(&attempt, room)| Intent { attempt, room: room.clone() });
        (self.cell.clone().map(Entry::Joined).into_iter())
            .chain([Entry::Revision(self.revision)])
            .chain(intents.map(Entry::Intent))
            .chain(self.ended.values().cloned().map(Entry::Ended))
    }
}
