//! The whole cell at one revision, and the ways to read it.

use std::{ops::Bound, sync::Arc};

use imbl::{OrdMap, ordmap::DiffItem};
use omega_proto::v1::{self, Band, Error, Reason, State};

use crate::{
    Attempt, AttemptId, Job, JobId, Node, NodeId, Revision, Setback, Spec, TaskId, Usage,
    configs::Configs,
    indexes::Indexes,
    ledger::Ledger,
    numbered::Numbered,
    ranges::{Kind, Ranges, Set},
    shared::Shared,
    spec::namespace_or_default,
};

/// The whole cell at one revision. A clone is a snapshot: it costs the same at any size, and
/// later changes do not show in it.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub(crate) revision: Revision,
    pub(crate) time_ms: u64,
    pub(crate) info: Arc<v1::CellInfo>,
    pub(crate) members: OrdMap<u64, v1::Member>,
    pub(crate) schedulers: OrdMap<Arc<str>, Shared<v1::Scheduler>>,
    pub(crate) quotas: OrdMap<Arc<str>, Shared<v1::Quota>>,
    /// By [`full_name`].
    pub(crate) aliases: OrdMap<Arc<str>, Shared<v1::Alias>>,
    pub(crate) nodes: Numbered<NodeId, Node>,
    pub(crate) specs: OrdMap<(JobId, u32), Arc<Spec>>,
    pub(crate) jobs: Numbered<JobId, Job>,
    /// By [`full_name`].
    pub(crate) names: OrdMap<Arc<str>, Arc<v1::JobName>>,
    pub(crate) ranges: Ranges,
    pub(crate) reservations: OrdMap<JobId, Shared<v1::Reservation>>,
    pub(crate) setbacks: OrdMap<TaskId, Setback>,
    pub(crate) attempts: OrdMap<AttemptId, Attempt>,
    pub(crate) index: Indexes,
    pub(crate) ledger: Ledger,
    pub(crate) configs: Configs,
}

pub(crate) fn full_name(namespace: &str, name: &str) -> String {
    format!("{namespace}/{name}")
}

/// The cell as a whole.
impl Cell {
    /// Its version.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The time of its last change, since the Unix epoch.
    pub fn time_ms(&self) -> u64 {
        self.time_ms
    }

    /// Its identity and counters.
    pub fn info(&self) -> &v1::CellInfo {
        &self.info
    }

    /// The replicas of its store, by id.
    pub fn members(&self) -> impl Iterator<Item = &v1::Member> {
        self.members.values()
    }

    /// One replica of its store.
    pub fn member(&self, id: u64) -> Option<&v1::Member> {
        self.members.get(&id)
    }

    /// Its schedulers, by name.
    pub fn schedulers(&self) -> impl Iterator<Item = &v1::Scheduler> {
        self.schedulers.values().map(|scheduler| &**scheduler)
    }

    /// One scheduler.
    pub fn scheduler(&self, name: &str) -> Option<&v1::Scheduler> {
        self.schedulers.get(name).map(|scheduler| &**scheduler)
    }

    /// Its quotas, by namespace.
    pub fn quotas(&self) -> impl Iterator<Item = &v1::Quota> {
        self.quotas.values().map(|quota| &**quota)
    }

    /// A namespace's quota.
    pub fn quota(&self, namespace: &str) -> Option<&v1::Quota> {
        self.quotas.get(namespace).map(|quota| &**quota)
    }

    /// What a namespace's live attempts hold in a band, if it has any there.
    pub fn usage(&self, namespace: &str, band: Band) -> Option<&Usage> {
        self.index.usage.get(&(Arc::from(namespace), band))
    }
}

/// Nodes.
impl Cell {
    /// All nodes, by id.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.nodes.records()
    }

    /// One node.
    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id)
    }

    /// The node with a name.
    pub fn node_named(&self, name: &str) -> Option<&Node> {
        self.node(*self.index.node_names.get(name)?)
    }

    /// The nodes whose names come after `name`, in that order.
    #[doc(hidden)]
    pub fn nodes_after(&self, name: &str) -> impl Iterator<Item = &Node> {
        let names =
            self.index.node_names.range::<_, str>((Bound::Excluded(name), Bound::Unbounded));
        names.filter_map(|(_, &id)| self.node(id))
    }

    /// The nodes on which a label has a value, by id.
    pub fn nodes_labelled(
        &self,
        label: &str,
        value: &str,
    ) -> impl Iterator<Item = &Node> + use<'_> {
        self.nodes_labelled_from(label, value, NodeId(0))
    }

    /// The nodes on which a label has a value, from one id on.
    pub fn nodes_labelled_from(
        &self,
        label: &str,
        value: &str,
        first: NodeId,
    ) -> impl Iterator<Item = &Node> + use<'_> {
        let (label, value) = (Arc::<str>::from(label), Arc::<str>::from(value));
        let keys = (label.clone(), value.clone(), first)..=(label, value, NodeId(u32::MAX));
        self.index.labelled.range(keys).filter_map(|&(_, _, id)| self.node(id))
    }

    /// The values that a label has on any node, in order.
    pub fn label_values(&self, label: &str) -> impl Iterator<Item = &str> + use<'_> {
        let label = Arc::<str>::from(label);
        let mut from = (label.clone(), Arc::from(""), NodeId(0));
        std::iter::from_fn(move || {
            let (_, value, _) = self.index.labelled.get_next(&from).filter(|key| key.0 == label)?;
            from = (label.clone(), value.clone(), NodeId(u32::MAX));
            Some(&**value)
        })
    }

    /// The ready nodes that the cell has taken out of service because tasks kept failing on them.
    #[doc(hidden)]
    pub fn blamed_nodes(&self) -> impl Iterator<Item = &Node> {
        self.index.blamed_nodes.iter().filter_map(|&id| self.node(id))
    }

    /// Whether one more may be. A job can make any node look broken, so half of them always stay.
    #[doc(hidden)]
    pub fn can_blame_another_node(&self) -> bool {
        2 * (self.index.blamed_nodes.len() + 1) <= self.index.ready_nodes.len()
    }

    /// A node's attempts that have not ended: the live ones and those that are stopping.
    pub fn attempts_on(&self, node: NodeId) -> impl Iterator<Item = &Attempt> {
        self.node(node)
            .into_iter()
            .flat_map(|node| &*node.attempts)
            .filter_map(|&id| self.attempt(id))
    }

    /// How many live attempts of a job a node has.
    pub fn live_on(&self, node: NodeId, job: JobId) -> u32 {
        let ids = self.node(node).map_or(&[][..], |node| node.attempts_of(job));
        ids.iter().filter(|&&id| self.attempt(id).is_some_and(Attempt::is_live)).count() as u32
    }
}

/// Jobs.
impl Cell {
    /// All runs, by id. That is the order of submission.
    pub fn jobs(&self) -> impl ExactSizeIterator<Item = &Job> {
        self.jobs.records()
    }

    /// One run.
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(id)
    }

    /// The latest run of a name, unless it has been cleaned up.
    pub fn job_named(&self, namespace: &str, name: &str) -> Option<&Job> {
        self.job(JobId(self.job_name(namespace, name)?.job_id))
    }

    /// One version of a job's spec.
    pub fn spec(&self, job: JobId, version: u32) -> Option<&Spec> {
        self.specs.get(&(job, version)).map(|spec| &**spec)
    }

    /// The versions of a job's spec that are kept, oldest first. The last is the current one.
    pub fn versions(&self, job: JobId) -> impl DoubleEndedIterator<Item = &Spec> {
        self.specs.range((job, 0)..=(job, u32::MAX)).map(|(_, spec)| &**spec)
    }

    /// A scheduler's jobs that have demand and are neither held nor fenced, in order of submission.
    pub fn jobs_with_demand(&self, scheduler: &str) -> impl Iterator<Item = &Job> + use<'_> {
        let key = |id| (Arc::from(scheduler), JobId(id));
        self.index.wanting.range(key(0)..=key(u64::MAX)).filter_map(|&(_, id)| self.job(id))
    }

    /// The jobs that wait for this one to succeed.
    pub fn dependents(&self, job: JobId) -> impl Iterator<Item = JobId> {
        self.index.dependents.range((job, JobId(0))..=(job, JobId(u64::MAX))).map(|&(_, id)| id)
    }

    /// The system jobs that have not ended.
    #[doc(hidden)]
    pub fn system_jobs(&self) -> impl Iterator<Item = JobId> {
        self.index.system_jobs.iter().copied()
    }

    /// The runs that have ended, and when, oldest first.
    #[doc(hidden)]
    pub fn ended_jobs(&self) -> impl ExactSizeIterator<Item = (u64, JobId)> {
        self.index.ended_jobs.iter().copied()
    }

    pub(crate) fn job_name(&self, namespace: &str, name: &str) -> Option<&v1::JobName> {
        self.names.get(full_name(namespace, name).as_str()).map(|name| &**name)
    }

    /// The names from `namespace/name` on, in that order.
    #[doc(hidden)]
    pub fn job_names_from(&self, from: &str) -> impl Iterator<Item = &v1::JobName> {
        self.names
            .range::<_, str>((Bound::Included(from), Bound::Unbounded))
            .map(|(_, name)| &**name)
    }

    /// The run that a user means. It may have been cleaned up, but it was not deleted.
    #[doc(hidden)]
    pub fn resolve(&self, job: &v1::JobRef) -> Result<v1::JobName, Error> {
        let not_found = |what| Error::new(Reason::NotFound, format!("there is no job {what}"));
        if job.id == 0 {
            let namespace = namespace_or_default(&job.namespace);
            let found = self.job_name(namespace, &job.name).cloned();
            return found
                .ok_or_else(|| not_found(format!("{:?} in namespace {namespace}", job.name)));
        }
        let found = match self.job(JobId(job.id)) {
            Some(job) if job.status.deleted => None,
            Some(job) => Some(job.spec.job_name()),
            None => (self.index.cleaned_up.get(&JobId(job.id)))
                .and_then(|name| Some(v1::JobName::clone(self.names.get(name)?))),
        };
        found.ok_or_else(|| not_found(format!("with id {}", job.id)))
    }
}

/// Tasks and attempts.
impl Cell {
    /// A job's tasks that are ready to be placed, by index.
    pub fn demand(&self, job: &Job) -> impl Iterator<Item = TaskId> + use<'_> {
        let stage = job.open_stage().map_or(0, |(stage, _)| stage);
        let set = Set { job: job.id(), stage, kind: Kind::Demand(job.spec.version()) };
        self.ranges.after(set, 0).flatten().map(move |index| set.job.task(stage, index))
    }

    /// Whether a task is ready to be placed.
    pub fn in_demand(&self, task: TaskId) -> bool {
        let version = self.job(task.job).map_or(0, |job| job.spec.version());
        self.ranges.contains(Set::of(task, Kind::Demand(version)), task.index)
    }

    /// Whether a task has succeeded or has failed for good, if it has done either.
    pub fn outcome(&self, task: TaskId) -> Option<State> {
        [(Kind::Succeeded, State::Succeeded), (Kind::Failed, State::Failed)]
            .into_iter()
            .find(|&(kind, _)| self.ranges.contains(Set::of(task, kind), task.index))
            .map(|(_, state)| state)
    }

    /// Whether a task is neither in demand, nor live, nor finished: the controllers' move. An
    /// outgoing attempt does not count.
    #[doc(hidden)]
    pub fn is_idle(&self, task: TaskId) -> bool {
        self.live_attempts(task).all(Attempt::is_outgoing)
            && !self.in_demand(task)
            && self.outcome(task).is_none()
    }

    /// What an unfinished task remembers of its attempts that ended.
    pub fn setback(&self, task: TaskId) -> Option<&Setback> {
        self.setbacks.get(&task)
    }

    /// The setbacks of a job's tasks.
    pub fn setbacks_of(&self, job: JobId) -> impl Iterator<Item = &Setback> {
        self.setbacks.range(job.tasks()).map(|(_, setback)| setback)
    }

    /// One attempt, unless its details have been dropped.
    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.attempts.get(&id)
    }

    /// A task's latest attempt whose details are kept.
    pub fn latest_attempt(&self, task: TaskId) -> Option<&Attempt> {
        let (id, attempt) = self.attempts.get_prev(&task.attempt(u32::MAX))?;
        (id.task == task).then_some(attempt)
    }

    /// A task's live attempts, newest first: one, or two if it has a backup or a surge.
    pub fn live_attempts(&self, task: TaskId) -> impl Iterator<Item = &Attempt> {
        self.recent_attempts(task).filter(|attempt| attempt.is_live())
    }

    /// The attempt that stands for a task: the one that succeeded, else a healthy one, else a live
    /// one, else the latest.
    #[doc(hidden)]
    pub fn current_attempt(&self, task: TaskId) -> Option<&Attempt> {
        self.recent_attempts(task).max_by_key(|it| {
            let runs = it.started_at_ms().is_some() && it.is_live();
            (it.succeeded(), it.is_healthy(), it.is_live(), runs, it.id)
        })
    }

    /// A task's latest attempt, and the earlier ones that can be live: the one that a backup races,
    /// or one of a service that has outlasted any number of successors.
    fn recent_attempts(&self, task: TaskId) -> impl Iterator<Item = &Attempt> {
        let latest = self.latest_attempt(task);
        let raced = latest
            .filter(|it| it.spec.allows_backups())
            .and_then(|it| self.attempt(task.attempt(it.id.number.checked_sub(1)?)));
        let lasting = (latest.filter(|it| !it.spec.is_finite()).into_iter())
            .flat_map(move |it| self.index.unended.range(task.attempt(0)..it.id).rev())
            .filter_map(|&id| self.attempt(id));
        latest.into_iter().chain(raced).chain(lasting)
    }

    /// When a live attempt will have run out its job's time limit, if there is one.
    pub fn latest_end_ms(&self, attempt: &Attempt) -> Option<u64> {
        let limit_ms = Some(self.job(attempt.id.task.job)?.spec.declared().time_limit_ms)
            .filter(|&limit| limit > 0)?;
        Some(attempt.started_at_ms().unwrap_or(attempt.placed_at_ms).saturating_add(limit_ms))
    }

    /// A job's attempts, ended ones included, by stage, index and number.
    pub fn attempts_of(&self, job: JobId) -> impl Iterator<Item = &Attempt> {
        self.attempts_from(job.task(0, 0))
    }

    /// The attempts of a task's job, ended ones included, from that task on.
    pub fn attempts_from(&self, task: TaskId) -> impl Iterator<Item = &Attempt> {
        self.attempts
            .range(task.attempt(0)..=*task.job.attempts().end())
            .map(|(_, attempt)| attempt)
    }

    /// The healthy attempts of a service or a system job, by index.
    pub fn endpoints(&self, job: JobId) -> impl Iterator<Item = &Attempt> {
        self.unended_from(job.task(0, 0)).filter(|attempt| attempt.is_healthy())
    }

    /// The attempts of a service, a system job or a stop-first job that are live or stopping, from
    /// one task on.
    #[doc(hidden)]
    pub fn unended_from(&self, task: TaskId) -> impl Iterator<Item = &Attempt> {
        let ids = self.index.unended.range(task.attempt(0)..=*task.job.attempts().end());
        ids.filter_map(|&id| self.attempt(id))
    }

    /// The attempts that succeeded, or the other ended ones, oldest first.
    #[doc(hidden)]
    pub fn ended_attempts(&self, succeeded: bool) -> impl ExactSizeIterator<Item = AttemptId> {
        let queue = if succeeded { &self.index.successes } else { &self.index.failures };
        queue.iter().map(|&(_, id)| id)
    }
}

/// Reservations.
impl Cell {
    /// All reservations, by job.
    pub fn reservations(&self) -> impl ExactSizeIterator<Item = &v1::Reservation> {
        self.reservations.values().map(|reservation| &**reservation)
    }

    /// A job's reservation.
    pub fn reservation(&self, job: JobId) -> Option<&v1::Reservation> {
        self.reservations.get(&job).map(|reservation| &**reservation)
    }

    /// The reservations that count on a node: each one's holder, itself, and its tasks there.
    pub fn reserved_on(&self, node: NodeId) -> impl Iterator<Item = (&Job, &v1::Reservation, u32)> {
        let after = move |job| self.index.reserved.get_next(&(node, JobId(job)));
        let rooms =
            std::iter::successors(after(0), move |((_, job), _)| after(job.0.checked_add(1)?));
        rooms
            .take_while(move |((on, _), _)| *on == node)
            .filter_map(|(&(_, job), &tasks)| Some((self.job(job)?, self.reservation(job)?, tasks)))
    }
}

/// What differs between two snapshots: added, changed or removed. Each costs in proportion to
/// the difference, and may name a record that was rewritten with the same content.
impl Cell {
    /// Nodes that differ, in what they declare or in what runs on them.
    pub fn changed_nodes<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = NodeId> {
        self.nodes.differing(&other.nodes)
    }

    /// Jobs that differ, in spec, status or counts.
    pub fn changed_jobs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = JobId> {
        self.jobs.differing(&other.jobs)
    }

    /// Attempts that differ.
    pub fn changed_attempts<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = AttemptId> {
        differing(&other.attempts, &self.attempts).copied()
    }

    /// Tasks whose setback differs.
    pub fn changed_setbacks<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = TaskId> {
        differing(&other.setbacks, &self.setbacks).copied()
    }

    /// Jobs whose reservation differs.
    pub fn changed_reservations<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = JobId> {
        differing(&other.reservations, &self.reservations).copied()
    }

    /// Namespaces whose quota differs.
    pub fn changed_quotas<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        differing(&other.quotas, &self.quotas).map(|namespace| &**namespace)
    }
}

fn differing<'a, K: Ord, V: PartialEq>(
    old: &'a OrdMap<K, V>,
    new: &'a OrdMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    old.diff(new).map(|item| match item {
        DiffItem::Add(key, _)
        | DiffItem::Remove(key, _)
        | DiffItem::Update { new: (key, _), .. } => key,
    })
}
