//! Races a stage's stragglers with second attempts on other nodes.

use omega_cell::{Attempt, AttemptId, Cell, Job};
use omega_proto::v1::Claim;

use super::{
    idle::{self, IdleRoom},
    timing::Timing,
};
use crate::Draft;

/// A straggler has run this many times as long as the stage's median task.
const STRAGGLER_FACTOR: u64 = 3;
/// Below this, a backup would cost about as much to start as it could save.
const STRAGGLER_MS: u64 = 5000;
/// A stage may have one backup at a time for each so many tasks, or part of them.
const TASKS_PER_BACKUP: u32 = 10;
const MOST_BACKUPS: u32 = 32;
/// The longest-running attempts that one look goes through.
const ATTEMPTS_LOOKED_AT: usize = 256;

/// Claims backups for a job that has nothing in demand, longest-running task first.
pub(super) fn claim(
    job: &Job,
    timing: &Timing,
    now_ms: u64,
    most_live: u32,
    idle: &IdleRoom,
    draft: &mut Draft,
) {
    let patience_ms = patience_ms(job, timing).filter(|_| job.spec().allows_backups());
    let Some(patience_ms) = patience_ms else { return };
    let cell = draft.cell().clone();
    let oldest = || timing.running(now_ms).take(ATTEMPTS_LOOKED_AT);
    let racing = oldest().filter(|&(id, _)| has_backup(&cell, id)).count() as u32;
    let allowed = most_backups(job).saturating_sub(racing);
    let allowed = allowed.min(most_live.saturating_sub(job.counts().live));

    let stragglers = oldest()
        .take_while(|&(_, ran_ms)| ran_ms >= patience_ms)
        .filter_map(|(id, _)| cell.attempt(id))
        .filter(|attempt| may_get_backup(&cell, attempt));
    let mut claimed = 0;
    for straggler in stragglers.take(MOST_BACKUPS as usize) {
        if claimed == allowed {
            return;
        }
        let Ok(policy) = idle.policy(job) else { return };
        let elsewhere = policy.filter(|node| node.id() != straggler.node());
        let Some(&node) = draft.candidates(job, &elsewhere).first() else { continue };
        let backup = Claim { backup: true, ..idle::claim(node) };
        claimed += u32::from(draft.claim_with(straggler.id().task, backup).is_ok());
    }
}

/// Nothing until half the stage has succeeded: the first to finish are not typical.
fn patience_ms(job: &Job, timing: &Timing) -> Option<u64> {
    let median_ms = timing.median_ms().filter(|_| job.counts().succeeded >= job.unfinished())?;
    Some(median_ms.saturating_mul(STRAGGLER_FACTOR).max(STRAGGLER_MS))
}

fn most_backups(job: &Job) -> u32 {
    let tasks = job.open_stage().map_or(0, |(_, stage)| stage.tasks);
    tasks.div_ceil(TASKS_PER_BACKUP).min(MOST_BACKUPS)
}

fn has_backup(cell: &Cell, id: AttemptId) -> bool {
    cell.live_attempts(id.task).any(|other| other.id() > id)
}

/// An attempt gets one backup, however that ends.
fn may_get_backup(cell: &Cell, attempt: &Attempt) -> bool {
    let id = attempt.id();
    cell.live_attempts(id.task).count() == 1 && cell.setback(id.task).is_none_or(|it| it.last < id)
}
