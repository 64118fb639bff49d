//! `omega run`: a batch job without a file.

use std::{
    collections::BTreeMap,
    env,
    io::{self, IsTerminal, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context as _, Result};
use omega_client::Client;
use omega_jobfile::parse;
use omega_proto::v1::{Container, Job, JobSpec, ReadLogsRequest, Resources, TaskSpec};

use crate::{
    context::Context,
    exit::Exit,
    logs::{self, Layout},
    output::{Output, note, warn},
    reads::{read_job, run_with_id},
    submission::{Tasks, start_run},
    values,
    waiting::{self, Awaited, Outcome, Progress, Wait},
};

/// How much of the program's name, and how many random digits, make a job's name.
const NAME_STEM: usize = 40;
const NAME_DIGITS: usize = 8;

/// Run a command as a batch job, in this folder and with your PATH
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega run --wait -- make test
  omega run --name frames --tasks 100 --cpu 2 --memory 1Gi -- sh -c './render $OMEGA_TASK_INDEX'
  omega run --wait --image alpine:3 -- cat /etc/os-release
  omega run --gpu 0.5 --env SEED=7 --env DATASET -- python train.py

With --wait, the tasks' output is printed as it comes.")]
pub(crate) struct Run {
    /// The job's name [default: made from the program's]
    #[arg(long)]
    name: Option<String>,
    /// Run it in a container of this image, which does not see this folder or your PATH
    #[arg(long)]
    image: Option<String>,
    /// How many copies to run. Each finds its number in OMEGA_TASK_INDEX [default: 1]
    #[arg(long, value_name = "N", value_parser = parse::small_count)]
    tasks: Option<u32>,
    /// CPUs reserved for each task [default: 100m]
    #[arg(long, value_name = "QUANTITY", value_parser = parse::cpu)]
    cpu: Option<u64>,
    /// Memory reserved for each task [default: 128Mi]
    #[arg(long, value_name = "QUANTITY", value_parser = parse::memory)]
    memory: Option<u64>,
    /// GPUs for each task: whole devices, or a share of one
    #[arg(long, value_name = "QUANTITY", value_parser = parse::gpu)]
    gpu: Option<u64>,
    /// best-effort, batch, production, monitoring, or 0 to 399 [default: batch]
    #[arg(long, value_parser = parse::priority)]
    priority: Option<u32>,
    /// Start all tasks together or not at all
    #[arg(long)]
    gang: bool,
    /// How many times a failed task is run again
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// The longest that one attempt may run
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    time_limit: Option<Duration>,
    /// Start only once this job has succeeded. May be repeated
    #[arg(long, value_name = "JOB", value_delimiter = ',')]
    after: Vec<String>,
    /// A label, by which -l selects jobs. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = values::pair)]
    #[arg(value_delimiter = ',')]
    labels: Vec<(String, String)>,
    /// Set a variable, or without a value pass yours on. May be repeated
    #[arg(short, long, value_name = "KEY[=VALUE]")]
    env: Vec<String>,
    /// Pass on all your variables except OMEGA_*. Whoever can read the job can read them
    #[arg(long)]
    export_env: bool,
    #[command(flatten)]
    wait: Wait,
    /// The program and its arguments
    #[arg(required_unless_present = "image", trailing_var_arg = true)]
    command: Vec<String>,
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let spec = self.spec(context.namespace())?;
        omega_cell::spec::complete(spec.clone()).map_err(|error| Exit::Usage.because(error))?;
        let client = context.client()?;
        let applied = start_run(&client, spec, Tasks::All).await?;
        if !self.wait.wait {
            return context.output.show(&applied, &applied);
        }
        note(&applied);
        let job = read_job(&client, run_with_id(applied.result.job_id)).await?;
        let ended = waiting::within(self.wait.timeout, attend(&client, &job, context.output));
        let outcomes = Outcome::of_all(&client, &[Awaited::from(&job)], ended.await?).await?;
        for outcome in &outcomes {
            note(outcome);
            context.output.show(outcome, "")?;
        }
        Outcome::check(&outcomes)
    }

    fn spec(&self, namespace: String) -> Result<JobSpec> {
        let workdir = env::current_dir().context("cannot find the current folder")?;
        let workdir = workdir.into_os_string().into_string().map_err(|_| {
            Exit::Usage.because("the current folder's name is not UTF-8; run from another")
        })?;
        let resources = Resources {
            cpu_millis: self.cpu,
            memory_bytes: self.memory,
            gpu_millis: self.gpu,
            ..Default::default()
        };
        let time_limit_ms = self.time_limit.unwrap_or_default().as_nanos().div_ceil(1_000_000);
        let program = self.command.first().or(self.image.as_ref()).map_or("", String::as_str);
        let container = self.image.clone().map(|image| Container { image, ..Default::default() });
        Ok(JobSpec {
            name: self.name.clone().unwrap_or_else(|| fresh_name(program)),
            namespace,
            labels: self.labels.iter().cloned().collect(),
            tasks: self.tasks,
            priority: self.priority,
            after: self.after.clone(),
            gang: self.gang,
            retries: self.retries,
            time_limit_ms: time_limit_ms.try_into().unwrap_or(u64::MAX),
            task: Some(TaskSpec {
                command: self.command.clone(),
                env: self.environment()?,
                workdir: if container.is_some() { String::new() } else { workdir },
                container: container.map(Box::new),
                resources: Some(resources),
                ..Default::default()
            }),
            ..Default::default()
        })
    }

    fn environment(&self) -> Result<BTreeMap<String, String>> {
        let is_passed = |key: &str| match key {
            "PATH" => self.image.is_none(),
            _ => self.export_env && !key.starts_with("OMEGA_"),
        };
        let mut environment: BTreeMap<_, _> = env::vars_os()
            .filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()))
            .filter(|(key, _)| is_passed(key))
            .collect();
        for entry in &self.env {
            let (key, value) = match (entry.split_once('='), env::var(entry)) {
                (Some((key, value)), _) => (key.into(), value.into()),
                (None, Ok(value)) => (entry.clone(), value),
                (None, Err(error)) => {
                    let advice = format!("set it, or write --env {entry}=VALUE");
                    return Err(Exit::Usage.because(format!("--env {entry}: {error}; {advice}")));
                }
            };
            environment.insert(key, value);
        }
        Ok(environment)
    }
}

/// Such as `train-py-3fa9c2d1`.
fn fresh_name(program: &str) -> String {
    let file = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }
    };
    let stem: String = file.chars().map(plain).take(NAME_STEM).collect();
    let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("run");
    format!("{stem}-{}", &omega_client::random_id()[..NAME_DIGITS])
}

/// Waits for a job while its output is printed: on standard output, unless that is kept for JSON.
async fn attend(client: &Client, job: &Job, output: Output) -> Result<Vec<Job>> {
    let mut progress = Progress::new();
    let screen = progress.screen();
    let (mut sink, on_terminal): (Box<dyn Write>, _) = match output {
        Output::Text => (Box::new(io::stdout()), io::stdout().is_terminal()),
        Output::Json => (Box::new(io::stderr()), io::stderr().is_terminal()),
    };
    let request = ReadLogsRequest { follow: true, ..Default::default() };
    let layout = match Layout::suiting(job, &request, on_terminal) {
        // The bar would be drawn over a line that has not ended.
        Layout::Raw if on_terminal => Layout::Lines,
        layout => layout,
    };
    let write = |bytes: &[u8]| screen.suspend(|| sink.write_all(bytes).and_then(|()| sink.flush()));
    let printing = async {
        if let Err(error) = logs::copy(client, job, request, layout, write).await {
            screen.suspend(|| warn(format_args!("the output is cut short: {error:#}")));
        }
        Ok(())
    };
    let ids = [job.id];
    let (jobs, ()) = tokio::try_join!(waiting::settled(client, &ids, &mut progress), printing)?;
    Ok(jobs)
}
