//! Each namespace's weighted dominant share, and which namespaces wait, for any instance.

use std::collections::BTreeMap;

use omega_cell::{Cell, Fit, Job, JobId, Node, Resources, priority::band};

use super::{lines::Lines, order::FIRST};
use crate::{Draft, Round};

/// The whole cell, as a share at weight 1.
const WHOLE: u64 = 1 << 48;

/// How far a namespace may get ahead of one that another instance serves. With none, instances
/// would take turns at one task for each commit.
const LEAD: u64 = WHOLE / 200;

/// How long room is left for a namespace that could use it and does not: its instance may be dead.
const PATIENCE_MS: u64 = 2000;

/// The jobs of a namespace, oldest first, that are asked whether they could start.
const SPOKESMEN: usize = 8;

/// The largest fraction of any one resource that a namespace holds in a band, over its weight.
pub(super) type Share = u64;

/// A namespace that is due the next task, from another instance or a later round.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    /// The share above which others leave it the room.
    pub(super) ceiling: Share,
    pub(super) until_ms: u64,
}

#[derive(Default)]
pub(super) struct FairShare {
    /// Of the ready nodes, by resource.
    capacity: BTreeMap<String, u128>,
    waiting: Lines,
    /// Since when room has been left for a namespace that has taken none.
    awaited_since_ms: BTreeMap<String, u64>,
}

impl FairShare {
    pub(super) fn follow(&mut self, round: &Round) {
        let (old, new) = (round.previous(), round.snapshot());
        for id in round.changed_nodes() {
            let (was, is) = (old.node(id).and_then(offered), new.node(id).and_then(offered));
            if was != is {
                self.count(is, u128::saturating_add);
                self.count(was, u128::saturating_sub);
            }
        }
        let waits = |job: &&Job| job.wants_room() && job.spec().scheduler() == round.scheduler();
        for id in round.changed_jobs() {
            let is = new.job(id).filter(waits);
            if let Some(was) = old.job(id).filter(waits) {
                self.waiting.remove(was, FIRST);
                if is.is_none_or(|is| is.counts().demand < was.counts().demand) {
                    self.awaited_since_ms.remove(was.namespace());
                }
            }
            is.into_iter().for_each(|job| self.waiting.insert(job, FIRST));
        }
    }

    pub(super) fn share(&self, cell: &Cell, priority: u32, namespace: &str) -> Share {
        let usage = cell.usage(namespace, band(priority));
        usage.map_or(0, |usage| self.dominant(usage.resources())) / weight(cell, namespace)
    }

    /// The namespaces that wait at a priority, with their shares.
    pub(super) fn shares(&self, cell: &Cell, priority: u32) -> impl Iterator<Item = (Share, &str)> {
        self.waiting.namespaces(priority).map(move |it| (self.share(cell, priority, it), it))
    }

    /// How many tasks of a job can start before its namespace may have passed a share. At least one.
    pub(super) fn tasks_to_pass(&self, cell: &Cell, job: &Job, goal: Share) -> usize {
        let gap = goal.saturating_sub(self.share(cell, job.spec().priority(), job.namespace()));
        let step = self.dominant(job.spec().needs()) / weight(cell, job.namespace());
        usize::try_from(gap / step.max(1) + 1).unwrap_or(usize::MAX)
    }

    /// Nothing, if the namespace cannot use the room that there is, or has let it lie too long.
    pub(super) fn rival(
        &mut self,
        draft: &mut Draft,
        priority: u32,
        namespace: &str,
        now_ms: u64,
    ) -> Option<Rival> {
        if !self.waiting.jobs(priority, namespace).take(SPOKESMEN).any(|it| draft.has_room_for(it))
        {
            self.awaited_since_ms.remove(namespace);
            return None;
        }
        let cell = draft.cell();
        let ceiling = self.share(cell, priority, namespace) + LEAD / weight(cell, namespace);
        let since_ms = *self.awaited_since_ms.entry(namespace.into()).or_insert(now_ms);
        Some(Rival { ceiling, until_ms: since_ms + PATIENCE_MS }).filter(|it| now_ms < it.until_ms)
    }

    /// Whether a job's namespace has its part of the cell already, while another that runs tasks
    /// has less and wants more.
    pub(super) fn is_ahead(&self, cell: &Cell, job: &Job) -> bool {
        let priority = job.spec().priority();
        let own = self.share(cell, priority, job.namespace()) + self.promised(cell, job);
        let weights: u64 = self.waiting.namespaces(priority).map(|it| weight(cell, it)).sum();
        let wants_more = |namespace| {
            let jobs = self.waiting.jobs(priority, namespace).take(SPOKESMEN);
            jobs.filter_map(|id| cell.job(id)).any(|job| may_start(cell, job))
        };
        own >= WHOLE / weights.max(1)
            && self.shares(cell, priority).any(|(it, name)| {
                name != job.namespace() && (1..own).contains(&it) && wants_more(name)
            })
    }

    /// Whether another namespace that waits would have a larger share even if a task of a job started.
    pub(super) fn is_behind(&self, cell: &Cell, job: &Job) -> bool {
        let (priority, namespace) = (job.spec().priority(), job.namespace());
        let step = self.dominant(job.spec().needs()) / weight(cell, namespace);
        let own = self.share(cell, priority, namespace);
        self.shares(cell, priority).any(|(other, _)| other > own + step)
    }

    /// The share that is reserved for the other jobs of a job's namespace, by any instance.
    fn promised(&self, cell: &Cell, job: &Job) -> Share {
        let shares = cell.reservations().filter_map(|reservation| {
            let holder = cell
                .job(JobId(reservation.job_id))
                .filter(|it| it.id() != job.id() && it.namespace() == job.namespace())?;
            let tasks: u64 = reservation.rooms.iter().map(|room| u64::from(room.tasks)).sum();
            Some(self.dominant(holder.spec().needs()).saturating_mul(tasks).min(WHOLE))
        });
        shares.fold(0, Share::saturating_add).min(WHOLE) / weight(cell, job.namespace())
    }

    pub(super) fn dominant(&self, resources: &Resources) -> Share {
        let shares = resources.iter().filter_map(|(resource, amount)| {
            (u128::from(amount) * u128::from(WHOLE)).checked_div(*self.capacity.get(resource)?)
        });
        shares.max().map_or(0, |share| share.min(WHOLE.into()) as Share)
    }

    fn count(&mut self, resources: Option<&Resources>, combine: fn(u128, u128) -> u128) {
        for (resource, amount) in resources.into_iter().flat_map(|it| it.iter()) {
            let total = self.capacity.entry(resource.into()).or_default();
            *total = combine(*total, amount.into());
        }
    }
}

/// Whether nothing but room holds a job's next tasks back.
pub(super) fn may_start(cell: &Cell, job: &Job) -> bool {
    let (spec, tasks) = (job.spec(), job.tasks_at_once());
    job.counts().demand.min(job.headroom(spec.priority())) >= tasks
        && Fit::over_quota(cell, spec, spec.priority(), tasks).is_none()
}

fn offered(node: &Node) -> Option<&Resources> {
    node.is_ready().then(|| node.capacity())
}

fn weight(cell: &Cell, namespace: &str) -> u64 {
    let spec = cell.quota(namespace).and_then(|quota| quota.spec.as_ref());
    spec.map_or(1, |spec| spec.weight.max(1)).into()
}
