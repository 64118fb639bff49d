//! Raft as a synchronous state machine: messages, ticks and proposals in, effects out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;
use omega_proto::v1::{Error, Reason};
use protobuf::Message as _;
use raft::{
    RawNode, SnapshotStatus, StateRole,
    eraftpb::{ConfChange, Entry, EntryType, Message, MessageType},
};

use super::{
    Batch, Budgets, Disk, Effect, Halt, Input, Log, Point, Standing, State,
    log::weight,
    membership::{self, Move},
};

/// The entries of one message to a follower, and how many such messages may be on their way.
const MAX_APPEND_BYTES: u64 = 1 << 20;
const MAX_APPENDS_IN_FLIGHT: usize = 256;
/// The committed entries that are handed on at a time.
const MAX_APPLY_BYTES: u64 = 8 * MAX_APPEND_BYTES;
/// Twice what the queues in front of the log admit.
const MAX_UNCOMMITTED_BYTES: u64 = 128 << 20;
/// A log grows this long only if snapshots fail or `apply` falls far behind. It then takes no more.
const MAX_LOG_BYTES: usize = 1 << 30;

/// Raft's times, in ticks.
#[derive(Clone, Debug)]
pub struct Timing {
    /// Between a leader's heartbeats.
    pub heartbeat: usize,
    /// A follower campaigns after a silence of a random length in this range.
    pub election: std::ops::Range<usize>,
    /// Between the marks in the log at which members take a digest, while there are writes.
    pub audit: u64,
}

/// One member's part in Raft.
pub struct Consensus<D, W, R> {
    raw: RawNode<Log>,
    disk: D,
    timing: Timing,
    kept_log_bytes: usize,
    standing: Standing,
    ticks: u64,
    last_heard: BTreeMap<u64, u64>,
    /// The commit index at the last tick. A learner that has reached it has caught up.
    recent_commit: u64,
    /// The commit index that the followers were last sent.
    sent_commit: u64,
    /// Writes that wait for the next flush, and then those that wait to be committed.
    writes: Vec<(Bytes, Option<u64>, W)>,
    proposed: VecDeque<(Point, W)>,
    /// Reads that wait for the next flush, and then, by their round, those that wait for a majority.
    reads: Vec<R>,
    asked: BTreeMap<u64, Vec<R>>,
    read_round: u64,
    incoming_snapshot: Option<State>,
    unwritten_bytes: usize,
    /// Whether the last batch on disk holds entries.
    unsealed: bool,
    /// Whether a command has been committed since the last audit mark.
    unaudited: bool,
}

impl<D: Disk, W, R> Consensus<D, W, R> {
    /// Starts from what was read back from the disk.
    pub fn new(
        id: u64,
        mut disk: D,
        mut log: Log,
        snapshot: State,
        timing: Timing,
        budgets: &Budgets,
    ) -> Result<Self, Halt> {
        let (point, first_voter) =
            (snapshot.point, membership::configuration(&snapshot.cell).voters.first().copied());
        if log.rest_on(snapshot).map_err(Halt::Unsound)? {
            disk.write(&Batch { reset: Some(point), entries: Vec::new(), hard: log.hard.clone() })?;
        }
        let config = raft::Config {
            id,
            applied: point.index,
            heartbeat_tick: timing.heartbeat,
            election_tick: timing.election.start,
            min_election_tick: timing.election.start,
            max_election_tick: timing.election.end,
            pre_vote: true,
            check_quorum: true,
            skip_bcast_commit: true,
            max_size_per_msg: MAX_APPEND_BYTES,
            max_inflight_msgs: MAX_APPENDS_IN_FLIGHT,
            max_uncommitted_size: MAX_UNCOMMITTED_BYTES,
            max_committed_size_per_ready: MAX_APPLY_BYTES,
            ..Default::default()
        };
        let logger = slog::Logger::root(tracing_slog::TracingSlogDrain, slog::o!());
        let mut raw = RawNode::new(&config, log, &logger)
            .map_err(|error| Halt::Unsound(error.to_string()))?;
        // A cell that starts need not wait for a time-out. A pre-vote disturbs no working leader.
        if first_voter == Some(id) {
            _ = raw.campaign();
        }
        Ok(Self {
            raw,
            disk,
            timing,
            kept_log_bytes: budgets.kept_log_bytes,
            standing: Standing::default(),
            ticks: 0,
            last_heard: BTreeMap::new(),
            recent_commit: u64::MAX,
            sent_commit: 0,
            writes: Vec::new(),
            proposed: VecDeque::new(),
            reads: Vec::new(),
            asked: BTreeMap::new(),
            read_round: 0,
            incoming_snapshot: None,
            unwritten_bytes: 0,
            unsealed: false,
            unaudited: false,
        })
    }

    /// Takes one input. Its effects come with the next [`Self::flush`].
    pub fn accept(&mut self, input: Input<W, R>) -> Result<(), Halt> {
        match input {
            Input::Tick => self.tick()?,
            Input::Lull => self.send_commit(),
            Input::Message(message) if message.msg_type == MessageType::MsgSnapshot => {}
            Input::Message(message) => self.receive(message)?,
            Input::Snapshot(message, state) => {
                self.receive(message)?;
                if self
                    .raw
                    .snap()
                    .is_some_and(|pending| pending.get_metadata().index == state.point.index)
                {
                    self.incoming_snapshot = Some(state);
                }
            }
            Input::Write(command, term, ticket) => self.writes.push((command, term, ticket)),
            Input::Read(ticket) => self.reads.push(ticket),
            Input::Applied(state) => self.raw.mut_store().applied = state,
            Input::Saved(index) => {
                let index = index
                    .min(self.raw.raft.raft_log.applied)
                    .min(self.raw.store().applied.point.index);
                self.raw.mut_store().compact(index, self.kept_log_bytes);
                self.disk.discard_through(index)?;
            }
            Input::Unreachable(member) => self.raw.report_unreachable(member),
            Input::SnapshotSent(member, true) => {
                self.raw.report_snapshot(member, SnapshotStatus::Finish)
            }
            Input::SnapshotSent(member, false) => {
                self.raw.report_snapshot(member, SnapshotStatus::Failure)
            }
            Input::HandOver(to) => self.hand_over(to),
        }
        Ok(())
    }

    /// Writes all that has gathered in one batch, and gives the effects. A leader's messages come
    /// before the write, so that members sync side by side; all that acknowledges comes after it.
    pub fn flush(&mut self, effect: &mut impl FnMut(Effect<W, R>)) -> Result<(), Halt> {
        loop {
            self.note_standing(effect);
            self.propose_writes(effect);
            self.ask_reads(effect);
            if !self.raw.has_ready() {
                return Ok(());
            }
            let mut ready = self.raw.ready();
            self.send(ready.take_messages(), effect);

            let snapshot = self.incoming_snapshot.take().filter(|_| !ready.snapshot().is_empty());
            let hard = ready.hs().unwrap_or(&self.raw.store().hard).clone();
            let batch = Batch {
                reset: snapshot.as_ref().map(|state| state.point),
                entries: ready.take_entries(),
                hard,
            };
            // Entries that are committed were synced earlier, and need not wait for this write. But
            // Raft panics if a leader is removed while it has a write in flight.
            let mut committed = ready.take_committed_entries();
            if !committed.iter().any(changes_members) {
                self.hand_on(std::mem::take(&mut committed), effect)?;
            }
            if ready.must_sync() {
                self.write(&batch)?;
            }
            self.raw.mut_store().add(batch).map_err(Halt::Unsound)?;
            if let Some(state) = snapshot {
                effect(Effect::Install(state));
            }
            self.send(ready.take_persisted_messages(), effect);
            for read in ready.take_read_states() {
                let round =
                    read.request_ctx.last_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
                let tickets = self.asked.remove(&round).unwrap_or_default();
                tickets
                    .into_iter()
                    .for_each(|ticket| effect(Effect::Read(ticket, Some(read.index))));
            }

            let mut light = self.raw.advance_append(ready);
            if let Some(commit) = light.commit_index() {
                self.raw.mut_store().hard.commit = commit;
            }
            self.send(light.take_messages(), effect);
            committed.extend(light.take_committed_entries());
            self.hand_on(committed, effect)?;
            self.raw.advance_apply();
            // Raft lets a leader that was removed lead on. It still votes, in case it is needed.
            if self.leads() && !self.raw.raft.promotable() {
                self.raw.raft.become_follower(self.raw.raft.term, raft::INVALID_ID);
            }
        }
    }

    /// Whether the followers have yet to hear of a commit. The next write would tell them, which
    /// halves the messages of a busy cell, so it is sent alone only after an [`Input::Lull`].
    pub fn owes_commit(&self) -> bool {
        self.leads() && self.sent_commit < self.raw.raft.raft_log.committed
    }

    fn send_commit(&mut self) {
        if self.owes_commit() {
            self.sent_commit = self.raw.raft.raft_log.committed;
            self.raw.raft.bcast_append();
        }
    }

    fn leads(&self) -> bool {
        self.raw.raft.state == StateRole::Leader
    }

    fn empty_batch(&self) -> Batch {
        Batch { hard: self.raw.store().hard.clone(), ..Default::default() }
    }

    fn write(&mut self, batch: &Batch) -> Result<(), Halt> {
        self.disk.write(batch)?;
        (self.unwritten_bytes, self.unsealed) = (0, !batch.entries.is_empty());
        Ok(())
    }

    fn make_room(&mut self, entries: &[Entry]) -> Result<(), Error> {
        if self.raw.store().bytes() > MAX_LOG_BYTES {
            return Err(Error::new(
                Reason::Overloaded,
                "the leader's snapshots have fallen behind its log",
            ));
        }
        let bytes = self.unwritten_bytes + entries.iter().map(weight).sum::<usize>();
        self.disk.reserve(bytes).map_err(|cause| {
            Error::new(
                Reason::DiskFull,
                format!("member {} cannot write its log: {cause}", self.raw.raft.id),
            )
        })?;
        self.unwritten_bytes = bytes;
        Ok(())
    }

    fn tick(&mut self) -> Result<(), Halt> {
        self.ticks += 1;
        self.raw.tick();
        self.send_commit();
        let commit = self.raw.raft.raft_log.committed;
        // Damage to the last batch would pass for a torn write, so a quiet log ends in an empty one.
        if self.unsealed && commit == self.recent_commit {
            self.write(&self.empty_batch())?;
        }
        if self.leads() {
            self.change_members();
            if self.unaudited
                && self.ticks.is_multiple_of(self.timing.audit)
                && self.make_room(&[Entry::default()]).is_ok()
            {
                _ = self.raw.propose(Vec::new(), Vec::new());
            }
        }
        self.recent_commit = commit;
        Ok(())
    }

    fn receive(&mut self, message: Message) -> Result<(), Halt> {
        let raft = &self.raw.raft;
        if message.to != raft.id {
            return Ok(());
        }
        let last = raft.raft_log.last_index();
        if message.msg_type == MessageType::MsgHeartbeat
            && message.term >= raft.term
            && message.commit > last
        {
            return Err(Halt::Unsound(format!(
                "it acknowledged entry {}, but its log ends at {last}",
                message.commit
            )));
        }
        self.last_heard.insert(message.from, self.ticks);
        // With no room, it is as if the message had been lost. Raft sends the entries again.
        if message.entries.is_empty() || self.make_room(&message.entries).is_ok() {
            // The errors are for messages from members that have been removed.
            _ = self.raw.step(message);
        }
        Ok(())
    }

    fn send(&self, messages: Vec<Message>, effect: &mut impl FnMut(Effect<W, R>)) {
        for mut message in messages {
            if message.msg_type != MessageType::MsgSnapshot {
                effect(Effect::Send(message));
                continue;
            }
            // The machine may have moved on since Raft asked. Its newer state does as well.
            let state = self.raw.store().applied.clone();
            let metadata = message.mut_snapshot().mut_metadata();
            (metadata.index, metadata.term) = (state.point.index, state.point.term);
            metadata.set_conf_state(membership::configuration(&state.cell));
            effect(Effect::SendSnapshot(message, state));
        }
    }

    /// Passes committed entries on, and makes the changes of members among them.
    fn hand_on(
        &mut self,
        entries: Vec<Entry>,
        effect: &mut impl FnMut(Effect<W, R>),
    ) -> Result<(), Halt> {
        let mut committed = Vec::with_capacity(entries.len());
        for entry in entries {
            if changes_members(&entry) {
                // A member that forgot this commit could wait for the vote of one that has gone.
                self.write(&self.empty_batch())?;
                let unsound = |error: &dyn std::error::Error| {
                    Halt::Unsound(format!("entry {}: {error}", entry.index))
                };
                let change =
                    ConfChange::parse_from_bytes(&entry.data).map_err(|error| unsound(&error))?;
                self.raw.apply_conf_change(&change).map_err(|error| unsound(&error))?;
            }
            self.unaudited = !entry.data.is_empty();
            let point = Point { index: entry.index, term: entry.term };
            let ticket = self
                .proposed
                .pop_front_if(|(proposed, _)| *proposed == point)
                .map(|(_, ticket)| ticket);
            committed.push((entry, ticket));
        }
        if !committed.is_empty() {
            effect(Effect::Apply(committed));
        }
        Ok(())
    }

    fn in_touch(&self) -> BTreeSet<u64> {
        let recent = self
            .last_heard
            .iter()
            .filter(|&(_, &at)| self.ticks - at <= self.timing.election.start as u64);
        recent
            .map(|(&member, _)| member)
            .chain([self.raw.raft.id])
            .filter(|_| self.leads())
            .collect()
    }

    fn note_standing(&mut self, effect: &mut impl FnMut(Effect<W, R>)) {
        let raft = &self.raw.raft;
        // A member with no vote never campaigns, and so Raft never has it forget a silent leader.
        let is_heard = |id| {
            self.last_heard
                .get(&id)
                .is_some_and(|&at| self.ticks - at <= self.timing.election.end as u64)
        };
        let leader = Some(raft.leader_id).filter(|&id| self.leads() || is_heard(id));
        let standing = Standing { term: raft.term, leader, in_touch: self.in_touch() };
        if (standing.term, standing.leader) != (self.standing.term, self.standing.leader) {
            for (_, ticket) in self.proposed.drain(..) {
                effect(Effect::Refuse(
                    ticket,
                    Error::new(
                        Reason::OutcomeUnknown,
                        "the leader changed while the write was in flight",
                    ),
                ));
            }
            self.reads.extend(std::mem::take(&mut self.asked).into_values().flatten());
        }
        if standing != self.standing {
            self.standing = standing.clone();
            effect(Effect::Standing(standing));
        }
    }

    fn propose_writes(&mut self, effect: &mut impl FnMut(Effect<W, R>)) {
        let term = self.raw.raft.term;
        for (.., ticket) in
            self.writes.extract_if(.., |write| write.1.is_some_and(|own| own != term))
        {
            effect(Effect::Refuse(ticket, Error::new(Reason::NoLeader, "the leader has changed")));
        }
        if self.writes.is_empty() {
            return;
        }
        self.sent_commit = self.raw.raft.raft_log.committed;
        let entry = |(data, _, ticket)| (Entry { data, ..Default::default() }, ticket);
        let (entries, tickets): (Vec<_>, Vec<_>) = self.writes.drain(..).map(entry).unzip();
        let first = self.raw.raft.raft_log.last_index() + 1;
        match self.propose(entries) {
            Ok(()) => {
                self.proposed.extend((first..).map(|index| Point { index, term }).zip(tickets))
            }
            Err(error) => {
                tickets.into_iter().for_each(|ticket| effect(Effect::Refuse(ticket, error.clone())))
            }
        }
    }

    fn propose(&mut self, entries: Vec<Entry>) -> Result<(), Error> {
        if !self.leads() || self.raw.raft.lead_transferee.is_some() {
            return Err(Error::new(Reason::NoLeader, "the leader is changing"));
        }
        // Another member may have the room that this one lacks.
        self.make_room(&entries).inspect_err(|_| self.hand_over(None))?;
        let proposal = Message {
            msg_type: MessageType::MsgPropose,
            from: self.raw.raft.id,
            entries: entries.into(),
            ..Default::default()
        };
        self.raw.step(proposal).map_err(|_| {
            Error::new(Reason::Overloaded, "too many writes wait for a majority of the members")
        })
    }

    fn ask_reads(&mut self, effect: &mut impl FnMut(Effect<W, R>)) {
        if !self.leads() {
            self.reads.drain(..).for_each(|ticket| effect(Effect::Read(ticket, None)));
        } else if !self.reads.is_empty() && self.raw.raft.commit_to_current_term() {
            // Raft drops the request until the leader has committed, and a context that was used
            // before, even by an earlier run, could be answered by an old heartbeat.
            self.read_round += 1;
            self.asked.insert(self.read_round, std::mem::take(&mut self.reads));
            self.raw.read_index(
                [self.raw.raft.term.to_le_bytes(), self.read_round.to_le_bytes()].concat(),
            );
        }
    }

    fn hand_over(&mut self, to: Option<u64>) {
        let raft = &self.raw.raft;
        let matched = |id| raft.prs().get(id).map(|progress| progress.matched);
        let cell = &raft.store().applied.cell;
        let best = membership::successor(cell, raft.id, &self.in_touch(), matched);
        if let Some(to) = to.or(best).filter(|_| self.leads()) {
            self.raw.transfer_leader(to);
        }
    }

    fn change_members(&mut self) {
        let raft = &self.raw.raft;
        let applied = &raft.store().applied;
        // Until the machine has applied the last change, the cell's list of members is stale.
        if applied.point.index < raft.pending_conf_index {
            return;
        }
        let caught_up =
            |id| raft.prs().get(id).is_some_and(|progress| progress.matched >= self.recent_commit);
        let (member_id, role) =
            match membership::next_move(&applied.cell, raft.id, &self.in_touch(), caught_up) {
                Some(Move::Set(member_id, role)) => (member_id, role),
                Some(Move::HandOver) => return self.hand_over(None),
                None => return,
            };
        if self.make_room(&[Entry::default()]).is_ok() {
            // If it is dropped, the next tick tries again.
            let (command, change) = membership::proposal(member_id, role);
            _ = self.raw.propose_conf_change(command, change);
        }
    }
}

fn changes_members(entry: &Entry) -> bool {
    entry.entry_type == EntryType::EntryConfChange
}
