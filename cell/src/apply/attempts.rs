//! An attempt's life after its placement, and what its end means for its task.

use std::sync::Arc;

use omega_proto::v1::{Condition, EndCause, Ending, Phase, State};

use super::Edit;
use crate::{
    Attempt, AttemptId, Job, JobId, Setback, TaskId,
    limits::MAX_CONDITION_BYTES,
    ranges::{Kind, Set},
    records::Key,
};

/// An attempt that ran this long wipes out its task's back-off.
const STEADY_MS: u64 = 60_000;

impl Edit<'_> {
    /// Moves an attempt that has not ended on to running or ready, or gives it a new condition, or both.
    pub(super) fn advance(&mut self, was: Attempt, phase: Phase, condition: Option<&Condition>) {
        let mut attempt = was.clone();
        if matches!(phase, Phase::Running | Phase::Ready) && phase > was.phase {
            (attempt.phase, attempt.started_at_ms) =
                (phase, was.started_at_ms().unwrap_or(self.now_ms));
            self.note_started(was.id.task.job);
            if phase == Phase::Ready {
                self.clear_failures(was.node);
            }
        }
        if let Some(new) =
            condition.filter(|it| it.sequence > was.condition().map_or(0, |it| it.sequence))
        {
            let message =
                new.message[..new.message.floor_char_boundary(MAX_CONDITION_BYTES)].into();
            attempt.condition = Some(Arc::new(Condition { message, ..*new }));
        }
        if attempt != was {
            self.put_attempt(attempt.clone());
        }
        if attempt.is_healthy() && !was.is_healthy() {
            self.take_over(&attempt);
        }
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
            outgoing: false,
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
                given_up_until_ms: self.cell.setback(task).map_or(0, |own| own.given_up_until_ms),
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
        let mut ended = Attempt {
            phase: Phase::Ended,
            ending: Some(Arc::new(ending)),
            outgoing: false,
            ..attempt.clone()
        };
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
        self.count_false_start(attempt, &mut setback);
        // Two attempts that race spend one retry between them.
        let races = attempt.spec.is_finite() && self.cell.live_attempts(task).next().is_some();
        if setback.is_failure() && !races {
            setback.failures = setback.failures.saturating_add(1);
            setback.recent_failures = setback.recent_failures.saturating_add(1);
        }
        self.put_setback(setback);
    }

    /// A rollout is judged only by its own attempts, and they inherit no back-off.
    fn count_false_start(&self, attempt: &Attempt, setback: &mut Setback) {
        let rollout = self.cell.job(attempt.id.task.job).and_then(Job::rollout);
        let Some(rollout) = rollout.filter(|it| it.task_version == attempt.spec.task_version())
        else {
            return;
        };
        if setback.rollout != rollout.spec_version {
            (setback.rollout, setback.false_starts) = (rollout.spec_version, 0);
            setback.recent_failures = 0;
        }
        setback.false_starts = match attempt.phase {
            Phase::Ready => 0,
            _ => setback.false_starts.saturating_add(setback.is_failure().into()),
        };
    }
}
