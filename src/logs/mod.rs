//! Reads what tasks wrote, and passes it on.

mod lines;
mod previous;
mod stream;

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
};

use anyhow::{Context, Result};
use omega_client::Client;
use omega_proto::v1::{Job, JobType, ReadLogsRequest};
use omega_views::{job::JobView, log::Log, task};

pub(crate) use self::previous::{previous_attempt, request_for};
use self::{lines::Lines, stream::Source};
use crate::output::warn;

/// Enough for the end of a stack trace, or for the preview that a MapReduce job ends with.
const LAST_LINES: u32 = 10;
/// Lines can be of any length.
const LAST_BYTES: usize = 4096;

/// How the output of tasks is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Exactly the bytes that were written.
    Raw,
    /// Whole lines, so that those of different tasks do not mix.
    Lines,
    /// Whole lines, each after the name of its task.
    Prefixed,
}

impl Layout {
    /// What suits a request unless the user asks for prefixes.
    pub(crate) fn suiting(job: &Job, request: &ReadLogsRequest, on_terminal: bool) -> Self {
        let one_stage = job.kind() != Some(JobType::Mapreduce) || !request.stage.is_empty();
        let only_task = job.spec.as_ref().is_some_and(|spec| spec.tasks == Some(1));
        match (one_stage && (request.index.is_some() || only_task), on_terminal) {
            (true, _) => Self::Raw,
            (false, false) => Self::Lines,
            (false, true) => Self::Prefixed,
        }
    }
}

/// Passes a job's output to `write` until it ends or its reader leaves. Returns how many logs could
/// not be read, having warned of each.
pub(crate) async fn copy(
    client: &Client,
    job: &Job,
    request: ReadLogsRequest,
    layout: Layout,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<usize> {
    let prefix = (layout == Layout::Prefixed).then(|| job.name.clone());
    let mut lines = Lines::new(prefix, request.follow);
    let mut unreadable = 0;
    let copied = stream::read(client, job.id, request, |piece| {
        if !piece.unavailable.is_empty() {
            let task = task::title(&job.name, &piece.stage, piece.index);
            warn(format_args!("cannot read the output of {task}: {}", piece.unavailable));
            unreadable += 1;
        }
        if layout == Layout::Raw { write(&piece.data) } else { write(&lines.push(&piece)) }
    });
    match copied.await?.and_then(|()| write(&lines.flush())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
        written => written.map(|()| unreadable).context("cannot write the output"),
    }
}

/// The whole output of each attempt that a request selects.
pub(crate) async fn gather(
    client: &Client,
    job_id: u64,
    request: ReadLogsRequest,
) -> Result<Vec<Log>> {
    let mut logs = BTreeMap::new();
    let reading = stream::read(client, job_id, request, |piece| {
        let log = logs.entry(Source::of(&piece)).or_insert_with(|| Log::starting_with(&piece));
        log.output.extend(piece.data);
        log.unavailable = piece.unavailable;
        Ok(())
    });
    reading.await??;
    Ok(logs.into_values().collect())
}

/// The end of one task's output, or why it cannot be read.
pub(crate) async fn last_output(client: &Client, job_id: u64, request: ReadLogsRequest) -> String {
    let request = ReadLogsRequest { tail_lines: Some(LAST_LINES), ..request };
    let unreadable = |why| format!("(its output cannot be read: {why})");
    match gather(client, job_id, request).await.map(|mut logs| logs.pop()) {
        Ok(Some(log)) if log.output.is_empty() && !log.unavailable.is_empty() => {
            unreadable(log.unavailable)
        }
        Ok(Some(Log { output, .. })) => {
            String::from_utf8_lossy(&output[output.len().saturating_sub(LAST_BYTES)..]).into()
        }
        Ok(None) => String::new(),
        Err(error) => unreadable(error.to_string()),
    }
}
