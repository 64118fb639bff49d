//! `omega bench launch`: how fast a real agent starts real processes.

use std::time::{Duration, Instant, UNIX_EPOCH};

use omega_cell::limits::MAX_ARRAY_TASKS;
use omega_client::{Client, Mirror};
use omega_proto::v1::{JobRef, ReadLogsRequest, State, WaitJobRequest};
use serde::Serialize;
use tokio::time::sleep;

use crate::{
    Error, Host, Result, jobs,
    limits::MAX_SAMPLES,
    testbed::{Testbed, patiently},
    timings::Timings,
    values,
};

const CPU_MILLIS: u64 = 10;
const MEMORY_BYTES: u64 = 8 << 20;
/// Lets the cell come to rest between two tasks that are timed alone.
const REST: Duration = Duration::from_millis(20);

/// How much to launch.
#[derive(clap::Args, Clone, Debug, Serialize)]
pub struct Settings {
    /// Runs of /bin/true, in one job, each reserving 10m CPU of this machine
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = values::count(1, MAX_ARRAY_TASKS as usize))]
    tasks: u32,
    /// Jobs of one task that are timed first, one at a time, from submission to a running process
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = values::count(0, MAX_SAMPLES))]
    samples: u32,
}

/// What came of it.
#[derive(Debug, Serialize)]
pub struct Report {
    succeeded: u32,
    /// From submission to the last result.
    elapsed_s: f64,
    tasks_per_s: f64,
    /// From submission until the process itself reads the clock.
    start_p50_ms: Option<f64>,
    start_p99_ms: Option<f64>,
    settings: Settings,
}

/// Runs the benchmark on one member, with its built-in schedulers, and one `omega agent`.
pub async fn run(host: &Host, settings: Settings) -> Result<Report> {
    Testbed::run(host, 1, &[], async |bed| {
        start_agent(bed).await?;
        let (client, mut starts) = (bed.client()?, Vec::new());
        bed.tell(format_args!("timing {} single tasks", settings.samples));
        for number in 1..=settings.samples {
            sleep(REST).await;
            starts.push(patiently("a task has run", time_start(&client, number)).await?);
        }
        let starts = Timings::from_iter(starts);

        bed.tell(format_args!("running {} tasks", settings.tasks));
        let began = Instant::now();
        let (_, succeeded) = run_job(&client, "all".into(), settings.tasks, &["/bin/true"]).await?;
        let elapsed_s = began.elapsed().as_secs_f64();
        Ok(Report {
            succeeded,
            elapsed_s,
            tasks_per_s: f64::from(succeeded) / elapsed_s,
            start_p50_ms: starts.percentile_ms(50),
            start_p99_ms: starts.percentile_ms(99),
            settings: settings.clone(),
        })
    })
    .await
}

async fn start_agent(bed: &Testbed<'_>) -> Result<()> {
    let mut agent = bed.omega();
    agent.args(["agent", "--name", "node-1", "--address", "127.0.0.1", "--stop-tasks"]);
    agent.arg("--config").arg(bed.path("cell/agent.toml")).arg("--data").arg(bed.path("node"));
    bed.start_guest("the agent", agent)?;
    let mut mirror = Mirror::start(bed.client()?).await?;
    let ready = mirror.until(|cell| cell.nodes().len() == 1 && cell.scheduler("batch").is_some());
    patiently("the agent has registered", ready).await.map(drop)
}

/// Answers with the job and how many tasks succeeded, once all have.
async fn run_job(
    client: &Client,
    name: String,
    tasks: u32,
    command: &[&str],
) -> Result<(JobRef, u32)> {
    let spec = jobs::job(name.clone(), tasks, jobs::resources(CPU_MILLIS, MEMORY_BYTES), command);
    jobs::submit(client, [spec]).await?;
    let named = JobRef { name, ..Default::default() };
    let ended = client.wait_job(WaitJobRequest { job: Some(named.clone()) }).await?;
    let job = ended.job.unwrap_or_default();
    if job.state() != State::Succeeded {
        return Err(Error::Failed(format!("`{}` failed: {}", command.join(" "), job.reason)));
    }
    Ok((named, job.stages.iter().map(|stage| stage.succeeded).sum()))
}

/// The task prints the time, so neither its report nor our wait for that is counted.
async fn time_start(client: &Client, number: u32) -> Result<Duration> {
    let submitted = UNIX_EPOCH.elapsed().unwrap_or_default();
    let (job, _) = run_job(client, format!("single-{number}"), 1, &["date", "+%s%N"]).await?;
    let mut log =
        client.read_logs(ReadLogsRequest { job: Some(job), ..Default::default() }).await?;
    let mut output = String::new();
    while let Some(piece) = log.message().await.map_err(omega_client::Error::from)? {
        output += &String::from_utf8_lossy(&piece.data);
    }
    let started = output.trim().parse().ok().map(Duration::from_nanos);
    started.and_then(|started| started.checked_sub(submitted)).ok_or_else(|| {
        Error::Failed(format!(
            "`date +%s%N` printed {output:?}, and not the present in nanoseconds; \
             --samples 0 does without it"
        ))
    })
}
