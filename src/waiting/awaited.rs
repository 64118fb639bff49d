//! Which jobs a command waits for, and for which of their updates.

use anyhow::Result;
use omega_client::Client;
use omega_proto::v1::{self, FailedRollout, GetJobRequest, Job, JobRef};
use omega_views::applied::Applied;

use crate::reads::at_revision;

/// A run of a job, and the version of its spec when the wait began.
#[derive(Clone, Copy)]
pub(crate) struct Awaited {
    pub(crate) id: u64,
    spec_version: u32,
}

impl Awaited {
    /// The jobs that some documents declare, and then those that their configs and secrets rolled.
    pub(crate) async fn all(client: &Client, applied: &[Applied]) -> Result<Vec<Self>> {
        let jobs = applied.iter().filter(|applied| applied.job_id().is_some());
        let mut all: Vec<_> = jobs.map(|applied| Self::from(&applied.result)).collect();
        for Applied { result, revision, .. } in applied {
            for name in &result.rolled_jobs {
                let job = JobRef { namespace: result.namespace.clone(), name: name.clone(), id: 0 };
                let consistency = at_revision(Some(*revision));
                let found =
                    client.get_job(GetJobRequest { job: Some(job), consistency }).await?.job;
                let new = found.filter(|job| all.iter().all(|known| known.id != job.id));
                all.extend(new.as_ref().map(Self::from));
            }
        }
        Ok(all)
    }

    pub(crate) fn ids(all: &[Self]) -> Vec<u64> {
        all.iter().map(|awaited| awaited.id).collect()
    }

    /// How the update failed, if it did. One that had been rolled back before the wait is past, and
    /// so is one that stopped and has since become healthy.
    pub(super) fn failure(self, job: &Job) -> Option<FailedRollout> {
        job.failed_rollout.clone().filter(|failed| match failed.rolled_back_to {
            0 => !job.healthy,
            _ => failed.spec_version >= self.spec_version,
        })
    }
}

impl From<&Job> for Awaited {
    fn from(job: &Job) -> Self {
        Self { id: job.id, spec_version: job.spec_version }
    }
}

impl From<&v1::Applied> for Awaited {
    fn from(applied: &v1::Applied) -> Self {
        Self { id: applied.job_id, spec_version: applied.spec_version }
    }
}
