//! Replaces the attempts of a service that are out of date or on a drained node, within its bounds.
//!
//! An attempt either surges, and runs on until its successor is healthy, or is stopped, which puts its
//! task back in demand. Rollouts and drains draw on the same counts, so the bounds hold for both
//! together. A decision reads counts, and only the attempts that it acts on.

use omega_cell::{Attempt, Cell, Fit, Fitness, Job, Standing, limits::MAX_BATCH};
use omega_proto::{
    internal::{Surge, operation::Kind},
    v1::EndCause,
};

use crate::{decision::Decision, rollout};

/// The outgoing attempts that are tried for whether their room would do. Each try can ask every node.
const ROOM_TRIES: usize = 4;

pub(crate) fn decide(cell: &Cell, job: &Job, tasks: u32, now_ms: u64, decision: &mut Decision) {
    let service = Service { cell, job, tasks };
    let before = decision.operations.len();
    let is_undecided = |decision: &Decision| decision.operations.len() == before;
    service.end_needless_surges(decision);
    if rollout::is_barred(job) {
        return;
    }
    // Each step changes the counts that the next goes by.
    for step in [Service::stop_starting, Service::surge, Service::stop_in_place] {
        if is_undecided(decision) {
            step(&service, decision);
        }
    }
    if is_undecided(decision) {
        service.make_room(now_ms, decision);
    }
}

struct Service<'a> {
    cell: &'a Cell,
    job: &'a Job,
    tasks: u32,
}

impl<'a> Service<'a> {
    fn select(&self, wanted: impl Fn(Standing) -> bool) -> impl Iterator<Item = &'a Attempt> {
        self.cell.select(self.job.id(), wanted)
    }

    /// An update that has failed stops where it is, unless there is nothing better to keep.
    fn is_to_update(&self, it: Standing) -> bool {
        let has_stopped = self.job.rollout_has_failed() && self.job.has_way_back();
        it.task_version != self.job.spec().task_version() && !has_stopped
    }

    fn is_to_go(&self, it: Standing) -> bool {
        self.is_to_update(it) || it.draining
    }

    fn unavailable(&self) -> u32 {
        self.tasks.saturating_sub(self.job.counts().ready)
    }

    /// After a rollback or an uncordon, or when the job has become stop-first.
    fn end_needless_surges(&self, decision: &mut Decision) {
        let spec = self.job.spec();
        let may_stay = |it: Standing| it.task_version == spec.task_version() && !it.draining;
        for attempt in
            self.select(|it| it.outgoing && (may_stay(it) || spec.is_stop_first())).take(MAX_BATCH)
        {
            decision.push(Kind::EndSurge(attempt.id().into()));
        }
    }

    /// An attempt that has never been healthy is no loss.
    fn stop_starting(&self, decision: &mut Decision) {
        self.stop(self.select(|it| it.fitness == Fitness::Starting && self.is_to_go(it)), decision);
    }

    fn surge(&self, decision: &mut Decision) {
        let outgoing = self.cell.count(self.job.id(), |it| it.outgoing);
        let most = self.job.spec().max_surge(self.tasks).saturating_sub(outgoing) as usize;
        // A successor that was ready only together with a failing check is not its task's only attempt.
        let is_successor = |it: &&Attempt| self.cell.live_attempts(it.id().task).count() > 1;
        let ailing =
            self.select(|it| it.fitness == Fitness::Ailing && !it.outgoing && self.is_to_go(it));
        let mut successors = ailing.filter(is_successor).peekable();
        if successors.peek().is_some() {
            return self.stop(successors, decision);
        }
        for attempt in self.select(|it| !it.outgoing && self.is_to_go(it)).take(most.min(MAX_BATCH))
        {
            let (attempt, spec_version) = (Some(attempt.id().into()), self.job.spec().version());
            decision.push(Kind::Surge(Surge { attempt, spec_version }));
        }
    }

    /// An update uses both of its bounds. A drain costs availability only if it cannot surge.
    fn stop_in_place(&self, decision: &mut Decision) {
        let (spec, before) = (self.job.spec(), decision.operations.len());
        let outdated = |it: Standing| self.is_to_update(it);
        let candidates = self.select(|it| !it.outgoing && outdated(it));
        self.stop(self.within(spec.max_unavailable(self.tasks), outdated, candidates), decision);
        if decision.operations.len() == before && spec.max_surge(self.tasks) == 0 {
            let (budget, draining) =
                (spec.disruption_budget(self.tasks), |it: Standing| it.draining);
            self.stop(
                self.within(budget, draining, self.select(|it| !it.outgoing && it.draining)),
                decision,
            );
        }
    }

    /// Gives up on starting successors first where they cannot be placed, as far as the bounds allow.
    fn make_room(&self, now_ms: u64, decision: &mut Decision) {
        let (cell, job, spec) = (self.cell, self.job, self.job.spec());
        if job.counts().demand == 0 || cell.count(job.id(), |it| it.outgoing) == 0 {
            return;
        }
        let (outdated, draining) =
            (|it: Standing| self.is_to_update(it), |it: Standing| it.draining);
        let waits = |attempt: &&Attempt| cell.in_demand(attempt.id().task);
        // Without this a small service could not be updated in a full cell, unless its user planned for that.
        let most =
            spec.max_unavailable(self.tasks).max(spec.pace().max_unavailable.is_none().into());
        let updating = self.select(|it| it.outgoing && outdated(it)).filter(waits);
        let mut updating = self.within(most, outdated, updating).peekable();
        let moving = self.select(|it| it.outgoing && it.draining).filter(waits);
        let mut moving =
            self.within(spec.disruption_budget(self.tasks), draining, moving).peekable();
        if updating.peek().is_none() && moving.peek().is_none() {
            return;
        }
        if Fit::has_room(cell, job, None) {
            decision.look_again(now_ms);
        } else if moving.peek().is_some() {
            self.stop(moving, decision);
        } else {
            // A release that fits nowhere must not cost the old one a task.
            let updating: Vec<_> = updating.take(MAX_BATCH).collect();
            let helps = |attempt: &&Attempt| Fit::has_room(cell, job, Some(attempt));
            if let Some(first) = updating.iter().take(ROOM_TRIES).position(helps) {
                self.stop(updating.into_iter().skip(first), decision);
            }
        }
    }

    /// The first of some attempts, ailing ones first, that can be stopped with at most `bound` tasks
    /// unavailable. Stopping an ailing one makes none unavailable, but it might have recovered; so that a
    /// check that fails everywhere does not cost them all, the bound holds for those that are being replaced.
    fn within(
        &self,
        bound: u32,
        is_to_go: impl Fn(Standing) -> bool,
        attempts: impl Iterator<Item = &'a Attempt>,
    ) -> impl Iterator<Item = &'a Attempt> {
        let ailing =
            self.cell.count(self.job.id(), |it| it.fitness == Fitness::Ailing && is_to_go(it));
        let mut unavailable = self.unavailable();
        let mut replaced = unavailable.saturating_sub(ailing);
        let attempts = attempts.take(if replaced < bound { usize::MAX } else { 0 });
        attempts.take_while(move |attempt| {
            replaced += 1;
            unavailable += u32::from(attempt.is_healthy());
            replaced <= bound && (unavailable <= bound || !attempt.is_healthy())
        })
    }

    fn stop(&self, attempts: impl Iterator<Item = &'a Attempt>, decision: &mut Decision) {
        for attempt in attempts.take(MAX_BATCH) {
            let is_current = attempt.spec().task_version() == self.job.spec().task_version();
            let cause = if is_current { EndCause::Drained } else { EndCause::Replaced };
            decision.stop(self.job, [attempt].into_iter(), cause);
        }
    }
}
