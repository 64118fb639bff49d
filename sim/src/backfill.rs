//! The classic policies for one queue in order of submission: EASY backfilling, and none.
//!
//! They plan for the cell's CPUs as one pool, which is what an SWF log describes.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{AttemptId, Cell, Job, JobId};
use omega_schedulers::{Draft, Policy, Round, Scheduler};

use crate::Backfill;

/// What a task with no time limit is taken to last: so long that nothing outlasts it but a later
/// task of the same kind.
const UNLIMITED_MS: u64 = u64::MAX / 4;

pub(crate) fn scheduler(backfill: Backfill) -> Box<dyn Scheduler> {
    let (waiting, running) = Default::default();
    Box::new(OneQueue { backfills: backfill == Backfill::Easy, waiting, running, cpu_millis: 0 })
}

struct OneQueue {
    backfills: bool,
    waiting: BTreeSet<JobId>,
    /// The CPU of each live attempt as the round begins, by when it ends at the latest.
    running: BTreeMap<(u64, AttemptId), u64>,
    cpu_millis: u64,
}

/// What is kept for the first job that waits.
struct Promise {
    start_ms: u64,
    /// What will be free then, beyond what the job needs.
    spare_cpu_millis: u64,
}

impl Scheduler for OneQueue {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        self.follow(round);
        let (mut started, mut promise) = (Vec::new(), None);
        while self.may_go_on(round, draft)
            && let Some(job) = round.next_job(draft)
        {
            let first = self.first(round, draft.cell()).filter(|first| first.id() < job.id());
            let (end_ms, cpu_millis) = (end_ms(&job, round.now_ms()), cpu_of_demand(&job));
            let mut delayed = None;
            if let Some(first) = first {
                let promise = promise.get_or_insert_with(|| self.promise(first, &started, round));
                delayed = Some(promise).filter(|promise| end_ms > promise.start_ms);
                if !self.backfills
                    || delayed.as_ref().is_some_and(|it| cpu_millis > it.spare_cpu_millis)
                {
                    draft.wait(job.id(), format!("{} is ahead of it", first.name()));
                    continue;
                }
            }
            let tasks = draft.place(&job, Policy::pack(draft.cell(), &job)) as u64;
            let taken = tasks.saturating_mul(job.spec().needs().cpu_millis);
            delayed.into_iter().for_each(|promise| promise.spare_cpu_millis -= taken);
            started.push((end_ms, taken));
        }
    }
}

impl OneQueue {
    fn follow(&mut self, round: &Round) {
        let (old, new) = (round.previous(), round.snapshot());
        for id in round.changed_nodes() {
            let cpu = |cell: &Cell| {
                cell.node(id).filter(|it| it.is_ready()).map_or(0, |it| it.capacity().cpu_millis)
            };
            self.cpu_millis = self.cpu_millis.wrapping_add(cpu(new)).wrapping_sub(cpu(old));
        }
        for id in round.changed_jobs() {
            self.waiting.remove(&id);
            self.waiting.extend(new.job(id).filter(|job| job.wants_room()).map(Job::id));
        }
        for id in new.changed_attempts(old) {
            held(old, id).into_iter().for_each(|(key, _)| _ = self.running.remove(&key));
            self.running.extend(held(new, id));
        }
    }

    /// With no backfilling, thousands may wait behind the first job. They are left in line unseen.
    fn may_go_on(&self, round: &Round, draft: &mut Draft) -> bool {
        self.backfills
            || self.first(round, draft.cell()).map(Job::id).is_none_or(|id| draft.has_room_for(id))
    }

    /// A job that is wider than the pool holds no other back.
    fn first<'a>(&self, round: &Round, cell: &'a Cell) -> Option<&'a Job> {
        let mut ours =
            self.waiting.iter().filter(|&&id| round.owns(id)).filter_map(|&id| cell.job(id));
        ours.find(|job| job.wants_room() && cpu_at_once(job) <= self.cpu_millis)
    }

    /// `started` has the ends and the CPU of what this round has placed.
    fn promise(&self, first: &Job, started: &[(u64, u64)], round: &Round) -> Promise {
        let running = self.running.iter().map(|(&(end_ms, _), &cpu)| (end_ms, cpu));
        let mut ends: Vec<_> = running.chain(started.iter().copied()).collect();
        ends.sort_unstable();
        let (needed, mut start_ms) = (cpu_at_once(first), round.now_ms());
        let mut free = self.cpu_millis.saturating_sub(ends.iter().map(|&(_, cpu)| cpu).sum());
        for (end_ms, cpu) in ends {
            if free >= needed && end_ms > start_ms {
                break;
            }
            (free, start_ms) = (free + cpu, start_ms.max(end_ms));
        }
        Promise { start_ms, spare_cpu_millis: free.saturating_sub(needed) }
    }
}

fn held(cell: &Cell, id: AttemptId) -> Option<((u64, AttemptId), u64)> {
    let attempt = cell.attempt(id).filter(|attempt| attempt.is_live())?;
    let unlimited =
        || attempt.started_at_ms().map_or(u64::MAX, |it| it.saturating_add(UNLIMITED_MS));
    let end_ms = cell.latest_end_ms(attempt).unwrap_or_else(unlimited);
    Some(((end_ms, id), attempt.spec().needs().cpu_millis))
}

fn end_ms(job: &Job, start_ms: u64) -> u64 {
    let limit_ms = Some(job.spec().declared().time_limit_ms).filter(|&limit| limit > 0);
    start_ms.saturating_add(limit_ms.unwrap_or(UNLIMITED_MS))
}

fn cpu_of_demand(job: &Job) -> u64 {
    job.spec().needs().cpu_millis.saturating_mul(job.counts().demand.into())
}

fn cpu_at_once(job: &Job) -> u64 {
    if job.spec().is_gang() { cpu_of_demand(job) } else { job.spec().needs().cpu_millis }
}
