//! `omega up --once`: applies the files, and sees their jobs through.

use std::time::{Duration, Instant};

use anyhow::Result;
use omega_cell::JobId;
use omega_client::{Client, Mirror};
use tokio::time::sleep;

use super::{
    dead_ends::{self, DeadEnds},
    local_cell::Ready,
    summary::Summary,
};
use crate::{
    output::Output,
    reads::{read_job, run_with_id},
    submission::Files,
    views::{applied::Applied, job::JobView},
    waiting::{self, Outcome, Progress},
};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// On a busy machine a node or a scheduler can miss its lease, and be back at once.
const LOOKS_TO_BE_SURE: usize = 5;

pub(super) async fn run(
    ready: &Ready,
    files: &Files,
    output: Output,
    began: Instant,
) -> Result<()> {
    let Ready { client, mirror, .. } = ready;
    let since_ms = mirror.snapshot().time_ms();
    let applied = files.apply(client, false).await?;
    let ids: Vec<_> = applied.iter().filter_map(Applied::job_id).collect();

    let mut progress = Progress::new();
    let outcomes = tokio::select! {
        jobs = waiting::settled(client, &ids, &mut progress) => Outcome::of_all(client, jobs?).await?,
        dead_ends = stuck(mirror, &ids, since_ms) => give_up(client, &ids, dead_ends).await?,
    };
    drop(progress);

    let summary = Summary::gather(ready, outcomes, began.elapsed()).await?;
    output.show(&summary, &summary)?;
    Outcome::check(summary.outcomes())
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

async fn give_up(client: &Client, ids: &[u64], mut dead_ends: DeadEnds) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for &id in ids {
        let job = read_job(client, run_with_id(id)).await?;
        let dead_end = dead_ends.remove(&JobId(id)).filter(|_| !job.has_ended());
        outcomes.push(Outcome::of(client, job, dead_end).await?);
    }
    Ok(outcomes)
}
