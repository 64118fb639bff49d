//! Lets the cell remove the shuffle data of MapReduce jobs that went wrong, before it stops.

use std::time::Duration;

use omega_cell::{Cell, Job, JobId};
use omega_client::Mirror;
use omega_proto::v1::JobType;
use omega_views::job::JobView;
use tokio::time::{sleep, timeout};

use crate::{output::warn, waiting::Outcome};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A sweep takes a moment, unless it has no node to run on.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn finish(mirror: &Mirror, outcomes: &[Outcome]) {
    let ended_badly: Vec<_> = (outcomes.iter().filter(|outcome| !outcome.is_good()))
        .map(|outcome| &outcome.job)
        .filter(|job| job.has_ended() && job.kind() == Some(JobType::Mapreduce))
        .map(|job| JobId(job.id))
        .collect();
    if ended_badly.is_empty() {
        return;
    }
    let swept = async {
        while is_sweeping(&mirror.snapshot(), &ended_badly) {
            sleep(LOOK_EVERY).await;
        }
    };
    if timeout(PATIENCE, swept).await.is_err() {
        warn("there was no time to remove the shuffle data of a MapReduce job that went wrong");
    }
}

/// The snapshot may be from before the jobs ended.
fn is_sweeping(cell: &Cell, ids: &[JobId]) -> bool {
    let awaits_sweep = |job: &Job| job.is_active() || job.occupies_nodes() || job.needs_sweeping();
    ids.iter().filter_map(|&id| cell.job(id)).any(awaits_sweep)
        || cell.jobs().any(|job| job.status().sweeps && job.is_active())
}
