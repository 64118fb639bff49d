//! Carries out the controllers' operations. Each has a precondition, so one that was decided on
//! an old snapshot, or by a deposed leader, does nothing.

use omega_proto::{
    internal::{Control, SetStage, Stop, operation::Kind as Op},
    v1::{EndCause, Phase, StageStatus, State},
};

use super::Edit;
use crate::{
    AttemptId, Fit, Job, JobId, NodeId, TaskId,
    limits::{MAX_ARRAY_TASKS, MAX_CONTROL_WRITES},
    ranges::{Kind, Set},
    records::Key,
};

impl Edit<'_> {
    pub(super) fn control(&mut self, control: &Control) {
        for operation in control.operations.iter().filter_map(|operation| operation.kind.as_ref()) {
            // What is left over is decided again, like an operation whose precondition failed.
            if self.cell.info.paused || self.written() >= MAX_CONTROL_WRITES {
                return;
            }
            self.operate(operation);
        }
    }

    /// Answers `None` if the precondition fails.
    fn operate(&mut self, operation: &Op) -> Option<()> {
        match operation {
            Op::SetStage(stage) => self.set_stage(stage)?,
            &Op::Demand(id) => {
                let task = AttemptId::from(id).task;
                let may_start = |job: &&Job| self.cell.task_fence(job, task).is_down(self.now_ms);
                let version = self.job_of_idle(id.into()).filter(may_start)?.spec.version();
                self.add_tasks(Set::of(task, Kind::Demand(version)), task.index..task.index + 1);
            }
            &Op::Withdraw(id) => {
                let task = AttemptId::from(id).task;
                self.active(id.job_id)
                    .filter(|job| job.spec.is_system() && !self.node_matches(job, task))?;
                self.withdraw(task);
            }
            &Op::FailTask(id) => {
                self.job_of_idle(id.into()).filter(|job| job.spec.is_finite())?;
                self.finish_task(AttemptId::from(id).task, Kind::Failed);
            }
            Op::Stop(stop) => self.order_stop(stop)?,
            Op::EndJob(end) => {
                let id = self
                    .active(end.job_id)
                    .filter(|job| job.spec.version() == end.spec_version)?
                    .id();
                let state = Some(end.state())
                    .filter(|state| matches!(state, State::Succeeded | State::Failed))?;
                self.end_job(id, state, &end.reason);
            }
            Op::DependencyMet(met) => {
                self.cell
                    .job(JobId(met.dependency_id))
                    .filter(|job| job.state() == State::Succeeded)?;
                let id = self
                    .active(met.job_id)
                    .filter(|job| job.status.waiting_for.contains(&met.dependency_id))?
                    .id();
                self.update_job(id, |status| {
                    status.waiting_for.retain(|&id| id != met.dependency_id)
                });
            }
            Op::RolledOut(done) => self.complete_rollout(done)?,
            Op::RolloutProgress(progress) => self.note_progress(progress)?,
            Op::FailRollout(failure) => self.fail_rollout(failure)?,
            Op::Surge(surge) => self.surge(surge)?,
            &Op::EndSurge(id) => self.end_surge(id.into())?,
            &Op::LiftFence(job) => self.lift_fence(JobId(job))?,
            Op::LoseNode(lost) => {
                let node = self
                    .cell
                    .node(NodeId(lost.node_id))
                    .filter(|node| node.is_ready() && node.epoch() == lost.epoch)?;
                self.lose_node(node.id(), "its agent fell silent");
            }
            Op::ExpireScheduler(session) => self.end_session(session, "lost"),
            &Op::Fold(id) => {
                self.cell.attempt(id.into()).filter(|attempt| attempt.phase == Phase::Ended)?;
                self.remove(Key::Attempt(id.into()));
            }
            &Op::Purge(job) => self.purge(JobId(job)),
            &Op::ExpireReservation(job) => {
                self.cell
                    .reservation(JobId(job))
                    .filter(|reservation| reservation.expires_at_ms <= self.now_ms)?;
                self.release(JobId(job));
            }
            Op::RunSchedule(run) => self.run_schedule(run)?,
            &Op::Sweep(job) => self.sweep(JobId(job))?,
            &Op::Cordon(node) => self.cordon_failing(NodeId(node))?,
            &Op::Uncordon(node) => {
                self.cell.node(NodeId(node))?.cordon().filter(|cordon| cordon.automatic)?;
                self.set_cordon(NodeId(node), None);
            }
            &Op::BlameNode(last) => {
                self.job_of_idle(last.into())?;
                self.blame_node(last.into())?;
            }
        }
        Some(())
    }

    fn order_stop(&mut self, stop: &Stop) -> Option<()> {
        let attempt = self.cell.attempt(stop.attempt?.into())?;
        self.cell.job(attempt.id.task.job).filter(|job| job.spec.version() == stop.spec_version)?;
        let cause = stop.cause();
        use EndCause::*;
        let may = match cause {
            // Only an agent can say that a process ended or did not start.
            Unspecified | Exited | StartFailed | NodeFault | OutOfMemory | Unhealthy => false,
            Drained => self.cell.node(attempt.node)?.is_draining() && !attempt.spec.is_system(),
            TimeLimit | Lost | Evicted | Cancelled | Replaced | Gang => true,
        };
        self.stop(may.then_some(attempt.id)?, cause, String::new());
        Some(())
    }

    pub(super) fn active(&self, job: u64) -> Option<&Job> {
        self.cell.job(JobId(job)).filter(|job| job.is_active())
    }

    /// Whether a system job belongs on the node that one of its tasks stands for.
    fn node_matches(&self, job: &Job, task: TaskId) -> bool {
        let node = self.cell.node(NodeId(task.index));
        node.is_some_and(|node| Fit::check_match(job.spec(), node).is_ok())
    }

    /// The job of a task that exists, is idle, and has had no attempt since this one.
    fn job_of_idle(&self, AttemptId { task, number }: AttemptId) -> Option<&Job> {
        let job = self.active(task.job.0)?;
        let (open, stage) = job.open_stage()?;
        let exists = if job.spec.is_system() {
            self.node_matches(job, task)
        } else {
            task.index < stage.tasks
        };
        let latest = self.cell.setback(task).map_or(0, |setback| setback.last.number);
        (open == task.stage && exists && latest == number && self.cell.is_idle(task)).then_some(job)
    }

    fn set_stage(
        &mut self,
        &SetStage { job_id, spec_version, stage, tasks }: &SetStage,
    ) -> Option<()> {
        let job = self.active(job_id).filter(|job| {
            job.spec.version() == spec_version
                && job.status.waiting_for.is_empty()
                && job.spec.declared().schedule.is_none()
        })?;
        let had = match job.open_stage() {
            // A service can be resized. A stage of a finite job is opened once.
            Some((open, old)) if open == stage => {
                (!job.spec.is_finite() && old.spec_version < spec_version).then_some(old.tasks)?
            }
            Some((open, old)) => {
                (stage == open + 1 && job.counts().succeeded == old.tasks).then_some(0)?
            }
            None => (stage == 0).then_some(0)?,
        };
        let most = if job.spec.is_system() { 0 } else { MAX_ARRAY_TASKS };
        if stage as usize >= job.spec.stage_names().len() || tasks > most {
            return None;
        }
        let (id, system) = (job.id(), job.spec.is_system());
        self.update_job(id, |status| {
            status.stages.truncate(stage as usize);
            status.stages.push(StageStatus { tasks, spec_version, result: String::new() });
        });
        if system {
            return Some(());
        }
        let demand = Set { job: id, stage, kind: Kind::Demand(spec_version) };
        self.take_tasks(demand, tasks..u32::MAX);
        self.add_tasks(demand, had..tasks);
        // A service that grows straight after shrinking can still have attempts at the new indexes.
        let first = id.task(stage, had);
        let staying = self.cell.unended_from(first).filter(|it| it.is_live() && !it.outgoing);
        for task in staying.map(|attempt| attempt.id.task).collect::<Vec<_>>() {
            self.withdraw(task);
        }
        self.withhold_fenced(first);
        Some(())
    }
}
