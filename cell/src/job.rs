//! A job: its status, its current spec, and how many of its tasks are in each state.

use std::sync::Arc;

use omega_proto::v1::{self, State};

use crate::{JobId, Spec};

/// MapReduce has the most stages.
pub(crate) const MAX_STAGES: usize = 4;

/// One run of a job.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) status: Arc<v1::JobStatus>,
    pub(crate) spec: Arc<Spec>,
    pub(crate) counts: [Counts; MAX_STAGES],
}

/// How many of a stage's tasks are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Ready to be placed.
    pub demand: u32,
    /// Attempts that hold room: placed, running or ready. A task with a backup or a surge has two.
    pub live: u32,
    /// Of the live ones, those above the lowest priority.
    pub regular: u32,
    /// Of the live ones, those that have started.
    pub running: u32,
    /// Of the running ones, those that are healthy. A task has at most one.
    pub ready: u32,
    /// Attempts that were told to stop and have not yet gone.
    pub stopping: u32,
    /// Finished well.
    pub succeeded: u32,
    /// Failed for good.
    pub failed: u32,
}

impl Job {
    /// Its id.
    pub fn id(&self) -> JobId {
        JobId(self.status.id)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.spec.name()
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.spec.namespace()
    }

    /// Its current spec, which is also the one that its demand is for.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The system's view of it.
    pub fn status(&self) -> &v1::JobStatus {
        &self.status
    }

    /// Where it is in its life.
    pub fn state(&self) -> State {
        self.status.state()
    }

    /// Whether it has yet to end.
    pub fn is_active(&self) -> bool {
        matches!(self.state(), State::Pending | State::Running)
    }

    /// The last stage that has opened, and its number. Only it can have unfinished tasks.
    pub fn open_stage(&self) -> Option<(u32, &v1::StageStatus)> {
        let stages = &self.status.stages;
        Some((stages.len().checked_sub(1)? as u32, stages.last()?))
    }

    /// The counts of the open stage.
    pub fn counts(&self) -> Counts {
        self.open_stage().map(|(stage, _)| self.counts_of(stage)).unwrap_or_default()
    }

    /// The counts of any stage.
    pub fn counts_of(&self, stage: u32) -> Counts {
        self.counts.get(stage as usize).copied().unwrap_or_default()
    }

    /// The tasks of the open stage that have not finished. A gang places all of them at once.
    pub fn unfinished(&self) -> u32 {
        let Counts { succeeded, failed, .. } = self.counts();
        self.open_stage().map_or(0, |(_, stage)| stage.tasks.saturating_sub(succeeded + failed))
    }

    /// How many of its tasks must start together: one, or all of a gang.
    pub fn tasks_at_once(&self) -> u32 {
        if self.spec().is_gang() { self.unfinished() } else { 1 }
    }

    /// How many more tasks its `parallelism` and `workers` let it start at a priority: 0 if it is
    /// held or fenced, and `u32::MAX` if nothing caps it.
    pub fn headroom(&self, priority: u32) -> u32 {
        if self.is_barred() {
            return 0;
        }
        let (spec, counts) = (self.spec.declared(), self.counts());
        let left = |cap: u32, used| if cap == 0 { u32::MAX } else { cap.saturating_sub(used) };
        let workers = spec.mapreduce.as_ref().filter(|_| priority > 0).map_or(0, |job| job.workers);
        left(spec.parallelism, counts.live).min(left(workers, counts.regular))
    }

    /// Whether it has demand and is neither held nor fenced.
    pub fn wants_room(&self) -> bool {
        !self.is_barred() && self.counts.iter().any(|counts| counts.demand > 0)
    }

    fn is_barred(&self) -> bool {
        self.status.held || self.status.fenced
    }

    /// The rollout that has yet to complete: of a first release, an update or a rollback.
    #[doc(hidden)]
    pub fn rollout(&self) -> Option<&v1::RolloutStatus> {
        self.status.rollout.as_ref()
    }

    /// Whether that rollout has failed and is not being undone, so that waiting for it is in vain.
    #[doc(hidden)]
    pub fn rollout_has_failed(&self) -> bool {
        self.rollout().is_some_and(|rollout| rollout.failed)
    }

    /// Whether it is in an update from tasks that had been rolled out in full. A rollback is none.
    #[doc(hidden)]
    pub fn has_way_back(&self) -> bool {
        ![0, self.spec.task_version()].contains(&self.status.rolled_out_version)
            && !self.rollout().is_some_and(|rollout| rollout.rollback)
    }

    /// Whether it is a MapReduce job that has come to rest with shuffle data left behind.
    #[doc(hidden)]
    pub fn needs_sweeping(&self) -> bool {
        // A plan that fails has written nothing.
        let wrote = self.status.stages.len() > 1
            || (self.state() == State::Cancelled && self.status.started_at_ms > 0);
        let ended_badly = matches!(self.state(), State::Failed | State::Cancelled);
        self.spec.declared().mapreduce.is_some()
            && ended_badly
            && wrote
            && !self.status.swept
            && !self.occupies_nodes()
    }

    /// Whether any of its attempts holds room or is still stopping.
    pub fn occupies_nodes(&self) -> bool {
        self.counts.iter().any(|counts| counts.live + counts.stopping > 0)
    }
}
