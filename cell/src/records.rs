//! Turns the cell's tables into API records and back, so that a mirror can follow the store.

use std::sync::Arc;

use omega_proto::v1::{self, Record, record::Kind as Is};

use crate::{
    Attempt, AttemptId, Cell, JobId, Node, NodeId, Revision, Setback, Spec, TaskId,
    attempt::Devices,
    limits::MAX_GPUS,
    node::Stamps,
    ranges::{Kind, Set},
    shared::Shared,
    state::full_name,
};

/// Names one record. In this order, a record refers only to records before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Cell,
    Member(u64),
    Scheduler(Arc<str>),
    Quota(Arc<str>),
    Alias(Arc<str>),
    Node(NodeId),
    NodeStamps(NodeId),
    NodeFailures(NodeId),
    Spec(JobId, u32),
    Job(JobId),
    JobName(Arc<str>),
    Reservation(JobId),
    Range(Set, u32),
    Setback(TaskId),
    Attempt(AttemptId),
}

/// Records that no store would send. The copy that they were put into must be thrown away.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BadRecord {
    /// A change is not the next one.
    #[error("revision {got} cannot follow revision {at}")]
    Gap {
        /// The copy's revision.
        at: Revision,
        /// The change's revision.
        got: Revision,
    },
    /// A record refers to one that is not there, or makes no sense.
    #[error("the record {0} is malformed or refers to one that is missing")]
    Malformed(String),
}

impl Key {
    fn of(record: &Is) -> Self {
        match record {
            Is::Cell(_) => Self::Cell,
            Is::Member(member) => Self::Member(member.id),
            Is::Scheduler(scheduler) => Self::Scheduler(scheduler.name.as_str().into()),
            Is::Quota(quota) => {
                Self::Quota(quota.spec.as_ref().map_or("", |spec| &spec.namespace).into())
            }
            Is::Alias(alias) => {
                let name = alias.spec.as_ref().map(|spec| full_name(&spec.namespace, &spec.name));
                Self::Alias(name.unwrap_or_default().into())
            }
            Is::Node(node) => Self::Node(NodeId(node.id)),
            Is::NodeStamps(stamps) => Self::NodeStamps(NodeId(stamps.node_id)),
            Is::NodeFailures(failures) => Self::NodeFailures(NodeId(failures.node_id)),
            Is::Reservation(reservation) => Self::Reservation(JobId(reservation.job_id)),
            Is::Spec(spec) => Self::Spec(JobId(spec.job_id), spec.version),
            Is::Job(job) => Self::Job(JobId(job.id)),
            Is::JobName(name) => Self::JobName(full_name(&name.namespace, &name.name).into()),
            Is::Demand(range) => {
                let kind = Kind::Demand(range.spec_version);
                Self::Range(Set { job: JobId(range.job_id), stage: range.stage, kind }, range.end)
            }
            Is::Finished(range) => {
                let kind = if range.succeeded { Kind::Succeeded } else { Kind::Failed };
                Self::Range(Set { job: JobId(range.job_id), stage: range.stage, kind }, range.end)
            }
            Is::Setback(setback) => Self::Setback(Setback::from(setback).last.task),
            Is::Attempt(attempt) => Self::Attempt(attempt.id.unwrap_or_default().into()),
        }
    }
}

impl Cell {
    /// Moves a mirror on by one revision.
    pub fn follow(&mut self, change: v1::Change) -> Result<(), BadRecord> {
        if change.revision != self.revision + 1 {
            return Err(BadRecord::Gap { at: self.revision, got: change.revision });
        }
        self.load(change.revision, change.time_ms, change.puts)?;
        for record in change.removals.iter().filter_map(|record| record.kind.as_ref()) {
            self.remove(&Key::of(record));
        }
        Ok(())
    }

    /// Adds one chunk of a snapshot to a mirror that began empty.
    pub fn load(
        &mut self,
        revision: Revision,
        time_ms: u64,
        records: Vec<Record>,
    ) -> Result<(), BadRecord> {
        (self.revision, self.time_ms) = (revision, time_ms);
        // A record of no known kind comes from a later release, and nothing known refers to it.
        for record in records.into_iter().filter_map(|record| record.kind) {
            let key = Key::of(&record);
            self.put(&key, record).ok_or_else(|| BadRecord::Malformed(format!("{key:?}")))?;
        }
        Ok(())
    }

    /// Every record that a watcher may see, in an order in which they can be loaded.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let keys = std::iter::once(Key::Cell)
            .chain(self.members.keys().map(|&id| Key::Member(id)))
            .chain(self.schedulers.keys().cloned().map(Key::Scheduler))
            .chain(self.quotas.keys().cloned().map(Key::Quota))
            .chain(self.aliases.keys().cloned().map(Key::Alias))
            .chain(
                self.nodes()
                    .map(Node::id)
                    .flat_map(|id| [Key::Node(id), Key::NodeStamps(id), Key::NodeFailures(id)]),
            )
            .chain(self.specs.keys().map(|&(job, version)| Key::Spec(job, version)))
            .chain(self.jobs().map(|job| Key::Job(job.id())))
            .chain(self.names.keys().cloned().map(Key::JobName))
            .chain(self.reservations.keys().map(|&job| Key::Reservation(job)))
            .chain(self.ranges.0.keys().map(|&(set, end)| Key::Range(set, end)))
            .chain(self.setbacks.keys().map(|&task| Key::Setback(task)));
        let attempts = self
            .attempts
            .values()
            .map(|attempt| Record { kind: Some(Is::Attempt(attempt.into())) });
        keys.filter_map(|key| self.record(&key)).chain(attempts)
    }

    pub(crate) fn record(&self, key: &Key) -> Option<Record> {
        let kind = match key {
            Key::Cell => Is::Cell(self.info().clone()),
            Key::Member(id) => Is::Member(self.member(*id)?.clone()),
            Key::Scheduler(name) => Is::Scheduler(self.scheduler(name)?.clone()),
            Key::Quota(namespace) => Is::Quota(self.quota(namespace)?.clone()),
            Key::Alias(name) => Is::Alias(v1::Alias::clone(self.aliases.get(name)?)),
            Key::Node(id) => Is::Node(self.node(*id)?.status()),
            Key::NodeFailures(id) => Is::NodeFailures(*self.node(*id)?.failures()?),
            Key::Reservation(job) => Is::Reservation(self.reservation(*job)?.clone()),
            Key::NodeStamps(id) => {
                let stamps = &self.node(*id)?.stamps;
                Is::NodeStamps(v1::NodeStamps {
                    node_id: id.0,
                    placed_revision: stamps.placed,
                    placed_by: stamps.placed_by.as_deref().unwrap_or_default().into(),
                    changed_revision: stamps.changed,
                })
            }
            Key::Spec(job, version) => Is::Spec(self.spec(*job, *version)?.into()),
            Key::Job(id) => Is::Job(self.job(*id)?.status().clone()),
            Key::JobName(name) => Is::JobName(v1::JobName::clone(self.names.get(name)?)),
            &Key::Range(set @ Set { job: JobId(job_id), stage, kind }, end) => {
                let start = *self.ranges.0.get(&(set, end))?;
                match kind {
                    Kind::Demand(spec_version) => {
                        Is::Demand(v1::Demand { job_id, stage, spec_version, start, end })
                    }
                    _ => Is::Finished(v1::Finished {
                        job_id,
                        stage,
                        succeeded: kind == Kind::Succeeded,
                        start,
                        end,
                    }),
                }
            }
            Key::Setback(task) => Is::Setback(self.setback(*task)?.into()),
            Key::Attempt(id) => Is::Attempt(self.attempt(*id)?.into()),
        };
        Some(Record { kind: Some(kind) })
    }

    fn put(&mut self, key: &Key, record: Is) -> Option<()> {
        match (key, record) {
            (_, Is::Cell(info)) => self.info = Arc::new(info),
            (_, Is::Member(member)) => _ = self.members.insert(member.id, member),
            (Key::Scheduler(name), Is::Scheduler(scheduler)) => {
                self.schedulers.insert(name.clone(), Shared::new(scheduler));
            }
            (Key::Quota(namespace), Is::Quota(quota)) => {
                self.quotas.insert(namespace.clone(), Shared::new(quota));
            }
            (Key::Alias(name), Is::Alias(alias)) => _ = self.put_alias(name.clone(), alias),
            (_, Is::Node(status)) => self.put_node(status),
            (Key::NodeStamps(id), Is::NodeStamps(stamps)) => {
                let name = self
                    .schedulers
                    .get_key_value(stamps.placed_by.as_str())
                    .map(|(name, _)| name.clone());
                self.nodes.edit(*id)?.stamps = Stamps {
                    placed: stamps.placed_revision,
                    placed_by: name.or_else(|| {
                        (!stamps.placed_by.is_empty()).then(|| stamps.placed_by.into())
                    }),
                    changed: stamps.changed_revision,
                };
            }
            (_, Is::Spec(spec)) => self.put_spec(Arc::new(Spec::from(spec))),
            (Key::Job(id), Is::Job(status)) => {
                let spec = self.specs.get(&(*id, status.spec_version))?.clone();
                self.put_job(status, spec);
            }
            (_, Is::JobName(name)) => self.put_name(name),
            (_, Is::Reservation(reservation)) => self.put_reservation(reservation),
            (Key::NodeFailures(id), Is::NodeFailures(failures)) => {
                self.nodes.edit(*id)?.failures = Some(failures)
            }
            (
                &Key::Range(set, end),
                Is::Demand(v1::Demand { start, .. }) | Is::Finished(v1::Finished { start, .. }),
            ) if start < end => {
                self.put_range(set, start..end);
            }
            (Key::Setback(task), Is::Setback(setback)) => {
                _ = self.setbacks.insert(*task, (&setback).into())
            }
            (&Key::Attempt(id), Is::Attempt(attempt))
                if attempt.gpus.iter().all(|&gpu| u64::from(gpu) < MAX_GPUS) =>
            {
                self.put_attempt(Attempt {
                    id,
                    spec: self.specs.get(&(id.task.job, attempt.spec_version))?.clone(),
                    node: NodeId(attempt.node_id),
                    priority: attempt.priority,
                    phase: attempt.phase(),
                    placed_revision: attempt.placed_revision,
                    placed_at_ms: attempt.placed_at_ms,
                    started_at_ms: attempt.started_at_ms,
                    devices: Devices { gpus: attempt.gpus, ports: attempt.ports }.shared(),
                    ending: attempt.ending.map(Arc::new),
                    condition: attempt.condition.map(Arc::new),
                    outgoing: attempt.outgoing,
                });
            }
            _ => return None,
        }
        Some(())
    }
}
