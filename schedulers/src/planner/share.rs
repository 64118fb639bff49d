//! Which of a scheduler's jobs are one instance's.

use omega_cell::{Cell, Job, JobId};
use omega_proto::v1::SchedulerSession;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::interest::Interest;

/// Divides jobs by rendezvous hash, so only the jobs of an instance that comes or goes move.
#[derive(Default, PartialEq)]
pub(super) struct Share {
    pub(super) scheduler: String,
    own: String,
    instances: Vec<String>,
}

impl Share {
    /// Nothing, if the snapshot does not hold the session.
    pub(super) fn of(cell: &Cell, session: &SchedulerSession) -> Option<Self> {
        let own = cell.instance_of(session).ok()?.name.clone();
        let instances = &cell.scheduler(&session.scheduler)?.instances;
        let instances = instances.iter().map(|instance| instance.name.clone()).collect();
        Some(Self { scheduler: session.scheduler.clone(), own, instances })
    }

    /// The job, if it is this instance's and of interest.
    pub(super) fn wanting<'a>(
        &self,
        cell: &'a Cell,
        id: JobId,
        interest: Interest,
    ) -> Option<&'a Job> {
        let weight = |name: &&String| xxh3_64_with_seed(name.as_bytes(), id.0);
        cell.job(id).filter(|job| {
            interest.covers(job)
                && job.spec().scheduler() == self.scheduler
                && self.instances.iter().max_by_key(weight) == Some(&self.own)
        })
    }
}
