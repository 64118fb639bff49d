//! A scheduler that takes as long over its decisions as the paper's model says, and times them.

use std::{
    collections::BTreeSet,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use omega_cell::JobId;
use omega_schedulers::{Draft, Round, Scheduler};
use parking_lot::Mutex;

pub(super) struct Racer {
    pub(super) scheduler: Box<dyn Scheduler>,
    pub(super) t_job: Duration,
    pub(super) t_task: Duration,
    pub(super) decisions: Arc<Mutex<Decisions>>,
}

/// What a racer's finished decisions add up to.
#[derive(Default)]
pub(super) struct Decisions {
    /// The time in those that made a transaction.
    pub(super) busy: Duration,
    /// The jobs that have had one.
    pub(super) jobs: BTreeSet<JobId>,
    /// The sum of their waits, from submission to the start of the first.
    pub(super) wait_first_ms: u64,
}

impl Scheduler for Racer {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        let (began, snapshot) = (Instant::now(), round.snapshot());
        self.scheduler.schedule(round, draft);
        let jobs: Vec<_> = draft.handed_out().filter_map(|id| snapshot.job(id)).collect();
        sleep(jobs.iter().map(|job| self.t_job + self.t_task * job.counts().demand).sum());

        let mut decisions = self.decisions.lock();
        if draft.cell().changed_attempts(snapshot).next().is_some() {
            decisions.busy += began.elapsed();
        }
        for job in jobs {
            if decisions.jobs.insert(job.id()) {
                decisions.wait_first_ms +=
                    round.now_ms().saturating_sub(job.status().submitted_at_ms);
            }
        }
    }

    fn watches_running_jobs(&self) -> bool {
        self.scheduler.watches_running_jobs()
    }
}
