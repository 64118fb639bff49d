//! An attempt's life after its placement, and what its end means for its task.

use std::sync::Arc;

use omega_proto::v1::{EndCause, Ending, Phase, State};

use super::Edit;
use crate::{
    Attempt, AttemptId, Job, JobId, Setback, TaskId,
    ranges::{Kind, Set},
    records::Key,
};

/// An attempt that ran this long wipes out its task's back-off.
const STEADY_MS: u64 = 60_000;

impl Edit<'_> {
    /// Moves a live attempt on to running or ready.
    pub(super) fn advance(&mut self, attempt: Attempt, phase: Phase) {
        let started_at_ms = attempt.started_at_ms().unwrap_or(self.now_ms);
        self.note_started(attempt.id.task.job);
        if phase == Phase::Ready {
            self.clear_failures(attempt.node);
        }
        self.put_attempt(Attempt { phase, started_at_ms, ..attempt });
    }

    fn note_started(&mut self, job: JobId) {
        if self.cell.job(job).is_some_and(|job| job.state() == State::Pending) {
            let now_ms = self.now_ms;
            self.update_job(job, |status| {
                (status.state, status.started_at_ms) = (State::Running.into(), now_ms)
            });
        }
    }

    /// Tells a live attempt to stop, and frees its room. Answers how many attempts that stopped.
    pub(super) fn stop(&mut self, id: AttemptId, cause: EndCause, message: String) -> u32 {
        let Some(attempt) = self.cell.attempt(id).filter(|attempt| attempt.is_live()).cloned()
        else {
            return 0;
        };
        self.stop_alone(&attempt, cause, message);
        1 + self.stop_gang(&attempt)
    }

    fn stop_alone(&mut self, attempt: &Attempt, cause: EndCause, message: String) {
        let ending =
            Ending { cause: cause.into(), message, at_ms: self.now_ms, ..Default::default() };
        self.put_attempt(Attempt {
            phase: Phase::Stopping,
            ending: Some(Arc::new(ending)),
            ..attempt.clone()
        });
        self.stamp(attempt.node, None);
        self.set_back(attempt, cause);
    }

    /// A gang never runs in part: when one attempt goes without succeeding, the others go too.
    fn stop_gang(&mut self, gone: &Attempt) -> u32 {
        let task = gone.id.task;
        if !gone.spec.is_gang() || !self.cell.job(task.job).is_some_and(Job::is_active) {
            return 0;
        }
        let others: Vec<_> =
            self.cell.attempts_of(task.job).filter(|other| other.is_live()).cloned().collect();
        for other in &others {
            self.stop_alone(
                other,
                EndCause::Gang,
                format!("task {} of the gang ended", task.index),
            );
        }
        self.set_gang_back(task);
        others.len() as u32
    }

    /// A gang retries as one: its tasks share one count of failures, and those that had succeeded run again.
    fn set_gang_back(&mut self, culprit: TaskId) {
        let (Some(job), Some(&setback)) = (self.cell.job(culprit.job), self.cell.setback(culprit))
        else {
            return;
        };
        let spec = job.spec.declared();
        if setback.failures > spec.retries {
            return;
        }
        let tasks = spec.tasks();
        self.take_tasks(Set::of(culprit, Kind::Succeeded), 0..tasks);
        for task in
            (0..tasks).map(|index| TaskId { index, ..culprit }).filter(|&task| task != culprit)
        {
            let last = task.attempt(setback.last.number);
            self.put_setback(Setback {
                last,
                cause: EndCause::Gang,
                suspect_node: None,
                ..setback
            });
        }
    }

    /// Records that an attempt has gone. `result` counts only if it succeeded.
    pub(super) fn end(&mut self, attempt: Attempt, mut ending: Ending, result: &str) {
        let task = attempt.id.task;
        ending.at_ms = self.now_ms;
        let job_is_active = self.cell.job(task.job).is_some_and(Job::is_active);
        let mut succeeded = attempt.spec.is_finite() && crate::attempt::is_success(&ending);
        if let Some(told) = attempt.ending() {
            // It can finish just before the stop reaches it. Unless its task has moved on, that counts.
            let moved_on = self.cell.latest_attempt(task).map(Attempt::id) != Some(attempt.id)
                || self.cell.setback(task).map(|setback| setback.last) != Some(attempt.id);
            succeeded &= job_is_active && !moved_on && !attempt.spec.is_gang();
            if !succeeded {
                (ending.cause, ending.message) = (told.cause, told.message.clone());
            }
        }
        let cause = ending.cause();
        let mut ended =
            Attempt { phase: Phase::Ended, ending: Some(Arc::new(ending)), ..attempt.clone() };
        if cause == EndCause::Exited {
            ended.started_at_ms = attempt.started_at_ms().unwrap_or(self.now_ms);
            self.note_started(task.job);
        }
        self.put_attempt(ended);
        if attempt.is_live() {
            self.stamp(attempt.node, None);
        }
        if succeeded {
            self.finish_task(task, Kind::Succeeded);
            self.keep_result(task, result);
            self.clear_failures(attempt.node);
            if let Some(rival) = self.cell.live_attempts(task).map(Attempt::id).last() {
                self.stop(
                    rival,
                    EndCause::Replaced,
                    "another attempt finished the task first".into(),
                );
            }
        } else if attempt.is_live() {
            self.set_back(&attempt, cause);
            self.stop_gang(&attempt);
        }
    }

    pub(super) fn finish_task(&mut self, task: TaskId, outcome: Kind) {
        if self.cell.setback(task).is_some() {
            self.remove(Key::Setback(task));
            self.withdraw(task);
        }
        self.add_tasks(Set::of(task, outcome), task.index..task.index + 1);
    }

    /// Takes a task out of demand, if it is there.
    pub(super) fn withdraw(&mut self, task: TaskId) {
        let version = self.cell.job(task.job).map_or(0, |job| job.spec.version());
        self.take_tasks(
            Set::of(task, Kind::Demand(version)),
            task.index..task.index.saturating_add(1),
        );
    }

    fn keep_result(&mut self, task: TaskId, result: &str) {
        if task.index == 0 && !result.is_empty() {
            self.update_job(task.job, |status| {
                if let Some(stage) = status.stages.get_mut(task.stage as usize) {
                    stage.result = result.into();
                }
            });
        }
    }

    fn set_back(&mut self, attempt: &Attempt, cause: EndCause) {
        let task = attempt.id.task;
        if !self.cell.job(task.job).is_some_and(Job::is_active) || self.cell.outcome(task).is_some()
        {
            return;
        }
        let suspect_node = self.may_be_nodes_fault(attempt, cause).then_some(attempt.node);
        suspect_node.into_iter().for_each(|node| self.count_failure(node, task.job));
        let earlier = self.cell.setback(task).copied().unwrap_or_default();
        // A backup can end before the attempt that it races.
        let last = attempt.id.max(earlier.last);
        let mut setback =
            Setback { last, cause, ended_at_ms: self.now_ms, suspect_node, ..earlier };
        if attempt.started_at_ms().is_some_and(|at| self.now_ms.saturating_sub(at) >= STEADY_MS) {
            setback.recent_failures = 0;
        }
        // Two attempts that race spend one retry between them.
        if setback.is_failure() && self.cell.live_attempts(task).next().is_none() {
            setback.failures = setback.failures.saturating_add(1);
            setback.recent_failures = setback.recent_failures.saturating_add(1);
        }
        self.put_setback(setback);
    }
}
