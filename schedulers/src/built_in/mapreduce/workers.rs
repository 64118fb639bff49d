//! The tasks that a job has asked for, which run at its own priority.

use omega_cell::{Job, priority::BEST_EFFORT};

use crate::{Draft, Policy};

/// The job's `workers`, if it sets a limit.
pub(super) fn asked_for(job: &Job) -> Option<u32> {
    Some(job.spec().declared().mapreduce.as_ref()?.workers).filter(|&workers| workers > 0)
}

/// How many more tasks a job of any kind may start without being widened.
pub(super) fn vacancies(job: &Job) -> u32 {
    let headroom = job.headroom(job.spec().priority());
    unenforced(job).map_or(headroom, |it| headroom.min(it.saturating_sub(job.counts().live)))
}

/// The store holds a job to its `workers` only above the lowest priority.
fn unenforced(job: &Job) -> Option<u32> {
    asked_for(job).filter(|_| job.spec().priority() == BEST_EFFORT)
}

/// Tasks are bound by disks and networks, which nobody reserves, so they go to the least loaded nodes.
pub(super) fn place(job: &Job, draft: &mut Draft) {
    if job.counts().demand == 0 {
        return;
    }
    let policy = Policy::balance(draft.cell(), job);
    if unenforced(job).is_none() {
        draft.place(job, policy.preempting());
        return;
    }
    for _ in 0..vacancies(job) {
        let Some(task) = draft.next_task(job.id()) else { return };
        let Some(&node) = draft.candidates(job, &policy).first() else { return };
        if let Err(error) = draft.claim(task, node) {
            return draft.wait(job.id(), error.to_string());
        }
    }
}
