//! Stop-first: no attempt is placed while an earlier one of its task may still run.
//!
//! A task is kept out of demand while its own attempts may. A whole job is fenced while the cell cannot
//! tell task by task: behind an earlier run of its name, and after a restore.

use super::Edit;
use crate::{Attempt, Job, JobId, Setback, TaskId};

impl Edit<'_> {
    /// Fences a job if it must wait.
    pub(super) fn raise_fence(&mut self, id: JobId) {
        let must_wait = |job: &Job| {
            job.is_active()
                && job.spec.is_stop_first()
                && job.spec.declared().schedule.is_none()
                && !self.cell.run_fence(job).is_down(self.now_ms)
        };
        if self.cell.job(id).is_some_and(must_wait) {
            self.release(id);
            self.update_job(id, |status| status.fenced = true);
        }
    }

    pub(super) fn lift_fence(&mut self, id: JobId) -> Option<()> {
        self.active(id.0)
            .filter(|job| job.status.fenced && self.cell.run_fence(job).is_down(self.now_ms))?;
        self.update_job(id, |status| status.fenced = false);
        Some(())
    }

    /// Agents may run attempts that were placed after the backup. Each is stopped when its agent hears
    /// from the resumed cell, or else when its lease runs out.
    pub(super) fn fence_after_restore(&mut self, node_lease_ms: u64) {
        let lease_ms = self.cell.nodes().map(|it| it.spec().lease_ms).fold(node_lease_ms, u64::max);
        self.info().old_leases_end_at_ms = self.now_ms.saturating_add(lease_ms);
        let jobs = self.cell.jobs().filter(|job| job.spec.is_stop_first()).map(Job::id);
        jobs.collect::<Vec<_>>().into_iter().for_each(|id| self.raise_fence(id));
    }

    /// Takes the tasks that must wait out of demand, from one on. The controllers put them back.
    pub(super) fn withhold_fenced(&mut self, first: TaskId) {
        let cell = &*self.cell;
        let Some(job) = cell.job(first.job).filter(|job| job.spec.is_stop_first()) else { return };
        let set_back = cell.setbacks.range(first..=*first.job.tasks().end()).map(|(&task, _)| task);
        let fenced: Vec<_> = (cell.unended_from(first).map(|attempt| attempt.id.task))
            .chain(set_back)
            .filter(|&task| !cell.task_fence(job, task).is_down(self.now_ms))
            .collect();
        fenced.into_iter().for_each(|task| self.withdraw(task));
    }

    /// The cell has ended an attempt without word from its agent. Its lease has run out by now, so its
    /// node has sent it SIGTERM, and it may be in its grace.
    pub(super) fn give_up(&mut self, attempt: &Attempt) {
        let task = attempt.id.task;
        let job = self.cell.job(task.job);
        if !attempt.spec.is_stop_first() && !job.is_some_and(|job| job.spec.is_stop_first()) {
            return;
        }
        let until_ms = self.now_ms.saturating_add(attempt.spec.dying_ms());
        self.update_job(task.job, |status| {
            status.given_up_until_ms = status.given_up_until_ms.max(until_ms)
        });
        if let Some(&setback) = self.cell.setback(task) {
            let given_up_until_ms = setback.given_up_until_ms.max(until_ms);
            self.put_setback(Setback { given_up_until_ms, ..setback });
        }
    }
}
