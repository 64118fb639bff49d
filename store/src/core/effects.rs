//! What passes between [`Consensus`](super::Consensus) and its host: inputs in, effects out.

use std::collections::BTreeSet;

use bytes::Bytes;
use omega_proto::v1::Error;
use raft::eraftpb::{Entry, Message};

use super::State;

/// What a member knows of who leads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The current term.
    pub term: u64,
    /// The leader's id, if there is one.
    pub leader: Option<u64>,
    /// On the leader, the members that answer it, itself among them.
    pub in_touch: BTreeSet<u64>,
}

/// `W` and `R` are whatever the host needs to answer a write and a read.
pub enum Input<W, R> {
    /// Time has passed.
    Tick,
    /// Nothing has come for a moment since [`owes_commit`](super::Consensus::owes_commit).
    Lull,
    /// From another member.
    Message(Message),
    /// A snapshot from the leader. It must already be durable here.
    Snapshot(Message, State),
    /// An encoded command to put in the log, and the only term for it, if it is bound to one.
    Write(Bytes, Option<u64>, W),
    /// Asks for the index that a linearizable read must wait for.
    Read(R),
    /// The machine has reached this state.
    Applied(State),
    /// A snapshot at this index is durable.
    Saved(u64),
    /// Messages to this member were lost.
    Unreachable(u64),
    /// A snapshot for this member was delivered, or was not.
    SnapshotSent(u64, bool),
    /// Make this voter the leader, or with `None` the best placed one.
    HandOver(Option<u64>),
}

/// What the host must do, in this order.
pub enum Effect<W, R> {
    /// Send a message. It may be lost.
    Send(Message),
    /// Send a snapshot, and report with [`Input::SnapshotSent`].
    SendSnapshot(Message, State),
    /// Apply committed entries, and answer the writes that proposed them.
    Apply(Vec<(Entry, Option<W>)>),
    /// Replace the machine's state.
    Install(State),
    /// Answer a write with an error.
    Refuse(W, Error),
    /// Answer a read: with an index, or with `None` because this member does not lead.
    Read(R, Option<u64>),
    /// The standing has changed.
    Standing(Standing),
}
