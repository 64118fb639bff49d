//! The jobs that benchmarks submit.

use std::time::Duration;

use omega_cell::{Cell, JobId};
use omega_client::{Client, Mirror};
use omega_proto::v1::{
    ApplyRequest, Document, JobSpec, JobType, Resources, TaskSpec, TaskTemplate, document::Kind,
};

use crate::{Result, limits::JOBS_PER_APPLY, testbed::patiently};

pub(crate) fn resources(cpu_millis: u64, memory_bytes: u64) -> Resources {
    Resources {
        cpu_millis: Some(cpu_millis),
        memory_bytes: Some(memory_bytes),
        ..Default::default()
    }
}

/// The size of a task in the peers' benchmarks.
pub(crate) fn standard_task() -> Resources {
    resources(100, 500 << 20)
}

/// A batch job.
pub(crate) fn job(name: String, tasks: u32, needs: Resources, command: &[&str]) -> JobSpec {
    let command = command.iter().map(|&word| word.into()).collect();
    JobSpec {
        name,
        r#type: JobType::Batch.into(),
        tasks: Some(tasks),
        task: Some(TaskSpec { command, resources: Some(needs), ..Default::default() }),
        ..Default::default()
    }
}

/// A batch job whose tasks run for a time, or for ever, on a simulated node as on a real one.
pub(crate) fn sleeper(
    name: String,
    tasks: u32,
    needs: Resources,
    time: Option<Duration>,
) -> JobSpec {
    let seconds = time.map_or("infinity".into(), |time| format!("{:.3}", time.as_secs_f64()));
    job(name, tasks, needs, &["sleep", &seconds])
}

/// How long a task of a [`sleeper`] runs, unless that is for ever.
pub(crate) fn run_time(template: &TaskTemplate) -> Option<Duration> {
    Duration::try_from_secs_f64(template.task.as_ref()?.command.last()?.parse().ok()?).ok()
}

/// Answers with the jobs' ids, in order.
pub(crate) async fn submit(
    client: &Client,
    jobs: impl IntoIterator<Item = JobSpec>,
) -> Result<Vec<JobId>> {
    let document = |job| Document { kind: Some(Kind::Job(job)), ..Default::default() };
    let (mut jobs, mut ids) = (jobs.into_iter().peekable(), Vec::new());
    while jobs.peek().is_some() {
        let documents = jobs.by_ref().take(JOBS_PER_APPLY).map(document).collect();
        let response = client.apply(ApplyRequest { documents, ..Default::default() }).await?;
        ids.extend(response.results.iter().map(|result| JobId(result.job_id)));
    }
    Ok(ids)
}

/// Waits until the controllers have put some jobs' tasks in demand.
pub(crate) async fn until_open(mirror: &mut Mirror, mut jobs: &[JobId]) -> Result<Cell> {
    let all_open = mirror.until(|cell| {
        let is_open = |&id: &JobId| cell.job(id).is_some_and(|job| job.open_stage().is_some());
        jobs = &jobs[jobs.iter().take_while(|id| is_open(id)).count()..];
        jobs.is_empty()
    });
    patiently("the jobs have demand", all_open).await
}
