//! `omega logs`: prints what tasks wrote.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context as _, Result, ensure};
use omega_client::Client;
use omega_proto::v1::{Job, ReadLogsRequest, State, Task};

use crate::{
    context::Context,
    logs::{self, Layout},
    output::{Output, counted},
    reads::{first_tasks, read_job},
};

/// The API takes one attempt's number for all tasks, so `--previous` lists them and asks for each.
const TASKS_SEARCHED: usize = 100_000;

/// Print what a job's tasks wrote
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega logs render/7
  omega logs web -f --tail 20
  omega logs web/2 --previous
  omega logs wordcount/0 --stage reduce --attempt 1

One task's output comes exactly as it was written. That of several comes in whole lines.")]
pub(crate) struct Logs {
    /// A job's name or @ID, alone or with one task's index
    #[arg(value_name = "JOB[/INDEX]", value_parser = Tasks::parse)]
    tasks: Tasks,
    /// Keep printing until the tasks have finished
    #[arg(short, long)]
    follow: bool,
    /// Start this many lines before the end of each task's output
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Only this stage of a MapReduce job: plan, map, reduce or publish
    #[arg(long)]
    stage: Option<String>,
    /// This attempt, from 1 [default: each task's latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// Each task's attempt before, or after a rollback the last that the failed update started
    #[arg(short, long, conflicts_with_all = ["attempt", "follow"])]
    previous: bool,
    /// Start each line with its task's name [default: for several tasks, on a terminal]
    #[arg(long)]
    prefix: bool,
}

#[derive(Clone)]
struct Tasks {
    job: String,
    stage: Option<String>,
    index: Option<u32>,
}

impl Tasks {
    /// Also takes `JOB/STAGE/INDEX`, which is how tables name the tasks of a MapReduce job, and `job/NAME`.
    fn parse(text: &str) -> Result<Self> {
        let Some((job, task)) = text.split_once('/') else {
            return Ok(Self { job: text.into(), stage: None, index: None });
        };
        if job == "job" && !task.starts_with(|c: char| c.is_ascii_digit()) && !task.contains('/') {
            return Self::parse(task);
        }
        let (stage, index) = task.split_once('/').map_or((None, task), |it| (Some(it.0), it.1));
        let index = index.parse().ok().context("a task's index is a number, as in render/7")?;
        Ok(Self { job: job.into(), stage: stage.map(Into::into), index: Some(index) })
    }
}

impl Logs {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job = read_job(&client, context.job_ref(&self.tasks.job)).await?;
        ensure!(
            job.spec.as_ref().is_none_or(|spec| spec.schedule.is_none()),
            "{0} is a schedule, and has no output of its own; `omega get jobs` lists its runs, as {0}-NUMBER",
            job.name
        );
        let request = ReadLogsRequest {
            job: None,
            stage: self.tasks.stage.or(self.stage).unwrap_or_default(),
            index: self.tasks.index,
            attempt: self.attempt.unwrap_or(0),
            tail_lines: self.tail,
            follow: self.follow,
        };
        let mut stdout = io::stdout();
        let suiting = Layout::suiting(&job, &request, stdout.is_terminal());
        let layout = if self.prefix { Layout::Prefixed } else { suiting };
        let requests =
            if self.previous { previous(&client, &job, request).await? } else { vec![request] };

        let (mut gathered, mut unreadable) = (Vec::new(), 0);
        for request in requests {
            match context.output {
                Output::Text => {
                    let write =
                        |bytes: &[u8]| stdout.write_all(bytes).and_then(|()| stdout.flush());
                    unreadable += logs::copy(&client, &job, request, layout, write).await?;
                }
                Output::Json => gathered.extend(logs::gather(&client, job.id, request).await?),
            }
        }
        context.output.show(&gathered, "")?;
        unreadable += gathered.iter().filter(|log| !log.unavailable.is_empty()).count();
        ensure!(unreadable == 0, "{} could not be read", counted(unreadable, "log"));
        Ok(())
    }
}

/// A request for the previous attempt of each selected task that has had one.
async fn previous(
    client: &Client,
    job: &Job,
    request: ReadLogsRequest,
) -> Result<Vec<ReadLogsRequest>> {
    let is_selected = |task: &Task| {
        request.index.is_none_or(|index| index == task.index)
            && (request.stage.is_empty() || request.stage == task.stage)
    };
    let tasks = first_tasks(client, job, State::Unspecified, TASKS_SEARCHED).await?;
    let mut requests = Vec::new();
    for task in tasks.into_iter().filter(is_selected) {
        if let Some(attempt) = logs::previous_attempt(client, &task).await? {
            let whole = logs::request_for(&task, attempt);
            requests.push(ReadLogsRequest { tail_lines: request.tail_lines, ..whole });
        }
    }
    ensure!(
        !requests.is_empty(),
        "found no earlier attempt; leave out --previous, or name one with --attempt"
    );
    Ok(requests)
}
