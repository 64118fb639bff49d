//! One revision in the making. Every write goes through it, so it knows which records changed.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use omega_proto::v1::{self, Change, Record};

use crate::{
    Attempt, Cell, JobId, NodeId, Revision, Setback, Spec, node::Stamps, ranges::Set, records::Key,
    shared::Shared, state::full_name,
};

pub(crate) struct Edit<'a> {
    pub(super) cell: &'a mut Cell,
    /// The revision that is being made.
    pub(super) revision: Revision,
    pub(super) now_ms: u64,
    pub(super) actor: &'a str,
    /// Each write: its key, and whether the record was there before.
    writes: Vec<(Key, bool)>,
    removed: Vec<(Key, Record)>,
    /// What the stamps of the nodes that this revision has touched were before it.
    earlier_stamps: BTreeMap<NodeId, Stamps>,
}

impl<'a> Edit<'a> {
    pub(crate) fn new(cell: &'a mut Cell, actor: &'a str, now_ms: u64) -> Self {
        let revision = cell.revision + 1;
        Self {
            cell,
            revision,
            now_ms,
            actor,
            writes: Vec::new(),
            removed: Vec::new(),
            earlier_stamps: BTreeMap::new(),
        }
    }

    /// The cell's revision if the command ended now.
    pub(super) fn resulting_revision(&self) -> Revision {
        let logged =
            self.cell.ledger.events.back().is_some_and(|event| event.revision == self.revision);
        if logged || !self.writes.is_empty() { self.revision } else { self.cell.revision }
    }

    /// The token that sent the command.
    pub(super) fn token(&self) -> Option<&v1::Token> {
        self.cell.ledger.tokens.get(self.actor)?.token.as_ref()
    }

    /// How many writes it has made so far.
    pub(super) fn written(&self) -> usize {
        self.writes.len()
    }

    /// Raises the revision if anything was written, and answers whether.
    pub(super) fn raise_revision(&mut self) -> bool {
        let has_changed = self.resulting_revision() == self.revision;
        if has_changed {
            (self.cell.revision, self.cell.time_ms) = (self.revision, self.now_ms);
        }
        has_changed
    }

    /// Does that, and tells what was written.
    pub(super) fn finish(mut self) -> Option<Change> {
        if !self.raise_revision() {
            return None;
        }
        // The sort is stable, so what is left of a key is its first write.
        self.writes.sort_by(|a, b| a.0.cmp(&b.0));
        self.writes.dedup_by(|a, b| a.0 == b.0);
        let mut removed: BTreeMap<_, _> = self.removed.into_iter().collect();
        let puts = Vec::with_capacity(self.writes.len());
        let mut change =
            Change { revision: self.revision, time_ms: self.now_ms, puts, ..Default::default() };
        for (key, existed) in &self.writes {
            match self.cell.record(key) {
                Some(record) => change.puts.push(record),
                None if *existed => change.removals.extend(removed.remove(key)),
                None => {}
            }
        }
        change.removals.reverse();
        Some(change)
    }

    /// Runs `steps`, and undoes them if they fail.
    pub(super) fn all_or_nothing<T, E>(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.all_or_nothing_from(|edit, _| steps(edit))
    }

    /// The same for steps that compare the cell with what it was before them.
    pub(super) fn all_or_nothing_from<T, E>(
        &mut self,
        steps: impl FnOnce(&mut Self, &Cell) -> Result<T, E>,
    ) -> Result<T, E> {
        let (cell, writes, removed) = (self.cell.clone(), self.writes.len(), self.removed.len());
        steps(self, &cell).inspect_err(|_| {
            *self.cell = cell;
            self.writes.truncate(writes);
            self.removed.truncate(removed);
        })
    }

    /// Records who did something that people will ask about.
    pub(super) fn event(&mut self, action: &str, object: String, namespace: &str, detail: String) {
        self.cell.ledger.add_event(v1::Event {
            revision: self.revision,
            occurred_at_ms: self.now_ms,
            actor: self.actor.into(),
            action: action.into(),
            object,
            namespace: namespace.into(),
            detail,
        });
    }

    pub(super) fn remove(&mut self, key: Key) {
        if let Some(record) = self.cell.record(&key) {
            self.cell.remove(&key);
            self.writes.push((key.clone(), true));
            self.removed.push((key, record));
        }
    }

    pub(super) fn info(&mut self) -> &mut v1::CellInfo {
        self.writes.push((Key::Cell, true));
        Arc::make_mut(&mut self.cell.info)
    }

    pub(super) fn put_member(&mut self, member: v1::Member) {
        self.writes
            .push((Key::Member(member.id), self.cell.members.insert(member.id, member).is_some()));
    }

    /// A scheduler's record, which is made if it is not there.
    pub(super) fn scheduler(&mut self, name: &str) -> &mut v1::Scheduler {
        let key = Arc::<str>::from(name);
        self.writes.push((Key::Scheduler(key.clone()), self.cell.schedulers.contains_key(name)));
        let blank = || Shared::new(v1::Scheduler { name: name.into(), ..Default::default() });
        self.cell.schedulers.entry(key).or_insert_with(blank).edit()
    }

    pub(super) fn put_quota(&mut self, spec: v1::QuotaSpec) {
        let key = Arc::<str>::from(spec.namespace.as_str());
        let quota = Shared::new(v1::Quota { spec: Some(spec), revision: self.revision });
        self.writes.push((Key::Quota(key.clone()), self.cell.quotas.insert(key, quota).is_some()));
    }

    pub(super) fn put_alias(&mut self, key: Arc<str>, alias: v1::Alias) {
        self.writes.push((Key::Alias(key.clone()), self.cell.put_alias(key, alias)));
    }

    pub(super) fn put_node(&mut self, status: v1::NodeStatus) {
        let id = NodeId(status.id);
        self.writes.push((Key::Node(id), self.cell.nodes.contains(id)));
        self.cell.put_node(status);
        self.stamp(id, None);
    }

    /// Marks a node as changed, and perhaps as placed on by a scheduler.
    pub(super) fn stamp(&mut self, id: NodeId, placed_by: Option<&Arc<str>>) {
        let Some(node) = self.cell.nodes.edit(id) else { return };
        let stamps = &mut node.stamps;
        if stamps.changed != self.revision {
            self.earlier_stamps.insert(id, stamps.clone());
            self.writes.push((Key::NodeStamps(id), false));
            stamps.changed = self.revision;
        }
        if let Some(scheduler) = placed_by {
            (stamps.placed, stamps.placed_by) = (self.revision, Some(scheduler.clone()));
        }
    }

    /// A node's stamps as other commands left them.
    pub(super) fn stamps_before(&self, id: NodeId) -> Option<&Stamps> {
        self.earlier_stamps.get(&id).or_else(|| Some(&self.cell.node(id)?.stamps))
    }

    pub(super) fn put_spec(&mut self, spec: Arc<Spec>) {
        self.writes.push((Key::Spec(spec.job(), spec.version()), false));
        self.cell.put_spec(spec);
    }

    pub(super) fn put_job(&mut self, status: v1::JobStatus, spec: Arc<Spec>) {
        self.writes.push((Key::Job(spec.job()), self.cell.jobs.contains(spec.job())));
        self.cell.put_job(status, spec);
    }

    pub(super) fn update_job(&mut self, id: JobId, update: impl FnOnce(&mut v1::JobStatus)) {
        let Some(job) = self.cell.job(id) else { return };
        let (mut status, spec) = (job.status().clone(), job.spec.clone());
        update(&mut status);
        self.put_job(status, spec);
    }

    pub(super) fn put_name(&mut self, name: v1::JobName) {
        let key = Arc::<str>::from(full_name(&name.namespace, &name.name));
        self.writes.push((Key::JobName(key.clone()), self.cell.names.contains_key(&key)));
        self.cell.put_name(name);
    }

    pub(super) fn put_reservation(&mut self, reservation: v1::Reservation) {
        let job = JobId(reservation.job_id);
        self.writes.push((Key::Reservation(job), self.cell.reservations.contains_key(&job)));
        self.cell.put_reservation(reservation);
    }

    pub(super) fn put_failures(&mut self, failures: v1::NodeFailures) {
        let id = NodeId(failures.node_id);
        if let Some(node) = self.cell.nodes.edit(id) {
            self.writes.push((Key::NodeFailures(id), node.failures.replace(failures).is_some()));
        }
    }

    pub(super) fn put_setback(&mut self, setback: Setback) {
        let task = setback.last.task;
        self.writes.push((Key::Setback(task), self.cell.setbacks.insert(task, setback).is_some()));
    }

    pub(super) fn put_attempt(&mut self, attempt: Attempt) {
        self.writes.push((Key::Attempt(attempt.id), self.cell.put_attempt(attempt)));
    }

    fn put_range(&mut self, set: Set, range: Range<u32>) {
        self.writes.push((Key::Range(set, range.end), self.cell.put_range(set, range)));
    }

    /// Adds tasks to a set, joining the ranges that they touch.
    pub(super) fn add_tasks(&mut self, set: Set, mut tasks: Range<u32>) {
        if tasks.is_empty() {
            return;
        }
        let touching = self.cell.ranges.after(set, tasks.start.saturating_sub(1));
        for range in touching.take_while(|range| range.start <= tasks.end).collect::<Vec<_>>() {
            tasks = tasks.start.min(range.start)..tasks.end.max(range.end);
            if range.end != tasks.end {
                self.remove(Key::Range(set, range.end));
            }
        }
        self.put_range(set, tasks);
    }

    /// Takes tasks out of a set, splitting the ranges that hold them.
    pub(super) fn take_tasks(&mut self, set: Set, tasks: Range<u32>) {
        loop {
            let first = self.cell.ranges.after(set, tasks.start).next();
            let Some(range) = first.filter(|range| range.start < tasks.end) else { return };
            if range.start < tasks.start {
                self.put_range(set, range.start..tasks.start);
            }
            if tasks.end < range.end {
                return self.put_range(set, tasks.end..range.end);
            }
            self.remove(Key::Range(set, range.end));
        }
    }
}
