//! Waits for jobs to end or become healthy.

mod awaited;
mod evidence;
mod outcome;
mod progress;

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
pub(crate) use awaited::Awaited;
use omega_client::{Client, Error};
use omega_jobfile::parse;
use omega_proto::v1::{Job, WatchJobsRequest};
use omega_views::{applied::Applied, job::JobView};
pub(crate) use outcome::Outcome;
pub(crate) use progress::Progress;

use crate::{
    exit::Exit,
    output::Output,
    reads::{RECONNECT_PAUSE, read_job, run_with_id},
};

/// The options of a command that submits jobs and can stay to see how they go.
#[derive(clap::Args)]
pub(crate) struct Wait {
    /// Stay until finite jobs end and services are healthy, and exit 1 if one fails or is rolled back
    #[arg(long)]
    pub(crate) wait: bool,
    /// Stop waiting after this long, and exit 3. The jobs go on
    #[arg(long, value_name = "DURATION", value_parser = parse::duration, requires = "wait")]
    pub(crate) timeout: Option<Duration>,
}

impl Wait {
    /// Makes the command's result what became of one job's spec or, with `--wait`, how the job went.
    pub(crate) async fn conclude(
        &self,
        client: &Client,
        applied: &Applied,
        output: Output,
    ) -> Result<()> {
        if !self.wait {
            return output.show(applied, applied);
        }
        output.preface(applied)?;
        report(client, Awaited::from(&applied.result), self.timeout, output).await
    }
}

/// Waits for jobs with their progress on show, and says how each went.
pub(crate) async fn outcomes(
    client: &Client,
    awaited: &[Awaited],
    timeout: Option<Duration>,
) -> Result<Vec<Outcome>> {
    let ids = Awaited::ids(awaited);
    let jobs = within(timeout, settled(client, &ids, &mut Progress::new())).await?;
    Outcome::of_all(client, awaited, jobs).await
}

/// Waits for one job, and makes how it went the command's result.
pub(crate) async fn report(
    client: &Client,
    awaited: Awaited,
    timeout: Option<Duration>,
    output: Output,
) -> Result<()> {
    let outcomes = outcomes(client, &[awaited], timeout).await?;
    outcomes.iter().try_for_each(|outcome| output.show(outcome, outcome))?;
    Outcome::check(&outcomes)
}

/// Gives up on a wait after the user's time-out.
pub(crate) async fn within<T>(
    timeout: Option<Duration>,
    wait: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(timeout) = timeout else {
        return wait.await;
    };
    tokio::time::timeout(timeout, wait).await.map_err(|_| {
        Exit::TimedOut.because(format_args!(
            "timed out after {}; the work goes on, and `omega get jobs` shows how far it is",
            humantime::format_duration(timeout)
        ))
    })?
}

/// The jobs, in the order of `ids`, once all have settled. It outlasts changes of leader.
pub(crate) async fn settled(
    client: &Client,
    ids: &[u64],
    progress: &mut Progress,
) -> Result<Vec<Job>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let request =
        WatchJobsRequest { jobs: ids.iter().copied().map(run_with_id).collect(), filter: None };
    let mut jobs = BTreeMap::new();
    loop {
        let mut stream = client.watch_jobs(request.clone()).await?;
        loop {
            let mut news = match stream.message().await.map_err(Error::from) {
                Ok(Some(news)) => news,
                Err(error) if !error.is_transient() => return Err(error.into()),
                _ => break,
            };
            // A run that was cleaned up can still be read, and one that was deleted is an error.
            for id in news.removed {
                news.jobs.push(read_job(client, run_with_id(id)).await?);
            }
            jobs.extend(news.jobs.into_iter().map(|job| (job.id, job)));
            if ids.iter().all(|id| jobs.get(id).is_some_and(Job::is_settled)) {
                return Ok(ids.iter().filter_map(|id| jobs.remove(id)).collect());
            }
            progress.show(&jobs);
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
