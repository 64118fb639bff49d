//! Which jobs a scheduler is called for.

use omega_cell::{Cell, Job, JobId};

use crate::Scheduler;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Interest {
    #[default]
    Demand,
    /// Also the jobs that only run.
    Running,
}

impl Interest {
    pub(super) fn of(scheduler: &dyn Scheduler) -> Self {
        if scheduler.watches_running_jobs() { Self::Running } else { Self::Demand }
    }

    pub(super) fn covers(self, job: &Job) -> bool {
        job.wants_room() || (self == Self::Running && job.counts().live > 0)
    }

    /// At least the jobs that it covers. It may walk every job, so it is only for when instances
    /// come and go.
    pub(super) fn jobs(self, cell: &Cell, scheduler: &str) -> Vec<JobId> {
        match self {
            Self::Demand => cell.jobs_with_demand(scheduler).map(Job::id).collect(),
            Self::Running => {
                let ours = cell.jobs().filter(|job| job.spec().scheduler() == scheduler);
                ours.map(Job::id).collect()
            }
        }
    }
}
