//! `omega up --once`: waits for jobs, but not for those that will never settle.

use std::time::Duration;

use anyhow::Result;
use omega_cell::JobId;
use omega_client::{Client, Mirror};
use omega_views::job::JobView;
use tokio::time::sleep;

use super::{
    dead_ends::{self, DeadEnds},
    local_cell::Ready,
};
use crate::{
    reads::{read_job, run_with_id},
    waiting::{self, Awaited, Outcome, Progress},
};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// On a busy machine a node or a scheduler can miss its lease, and be back at once.
const LOOKS_TO_BE_SURE: usize = 5;

/// How each job went. `since_ms` is the cell's time before they were applied.
pub(super) async fn outcomes(
    ready: &Ready,
    awaited: &[Awaited],
    since_ms: u64,
) -> Result<Vec<Outcome>> {
    let Ready { client, mirror, .. } = ready;
    let (ids, mut progress) = (Awaited::ids(awaited), Progress::new());
    tokio::select! {
        jobs = waiting::settled(client, &ids, &mut progress) => {
            Outcome::of_all(client, awaited, jobs?).await
        }
        dead_ends = stuck(mirror, &ids, since_ms) => give_up(client, awaited, dead_ends).await,
    }
}

/// Returns once all the jobs that have not settled never will.
async fn stuck(mirror: &Mirror, ids: &[u64], since_ms: u64) -> DeadEnds {
    let ids: Vec<_> = ids.iter().copied().map(JobId).collect();
    let mut looks = 0;
    loop {
        sleep(LOOK_EVERY).await;
        match dead_ends::find(&mirror.snapshot(), &ids, since_ms) {
            Some(dead_ends) if looks == LOOKS_TO_BE_SURE => return dead_ends,
            Some(_) => looks += 1,
            None => looks = 0,
        }
    }
}

async fn give_up(
    client: &Client,
    all: &[Awaited],
    mut dead_ends: DeadEnds,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for &awaited in all {
        let job = read_job(client, run_with_id(awaited.id)).await?;
        let dead_end = dead_ends.remove(&JobId(job.id)).filter(|_| !job.has_ended());
        outcomes.push(Outcome::of(client, awaited, job, dead_end).await?);
    }
    Ok(outcomes)
}
