//! Puts the output in place, removes the workspace, and shows the user the first lines.

use std::io::{self, BufRead, BufReader, Read};

use super::counted;
use super::reduce::Part;
use crate::error::Context;
use crate::limits::{CHUNK_BYTES, PREVIEW_LINE_BYTES, PREVIEW_LINES};
use crate::program::copy_lines;
use crate::storage::{Output, open_output};
use crate::workspace::Workspace;
use crate::{Attempt, Error, Job, Stage};

pub(crate) fn publish(job: &Job, attempt: &Attempt) -> Result<String, Error> {
    let output = &*open_output(job, &attempt.run)?;
    let workspace = Workspace::open(job, attempt)?;
    let reading = || format!("read output {}", job.output);

    let lines = match install(job, &workspace, output) {
        Ok(lines) => lines,
        Err(_) if was_published(&workspace, output) => count_lines(job, output).cannot(reading)?,
        Err(error) => return Err(error),
    };
    workspace.remove();

    let (lines, parts) = (counted(lines, "line"), counted(job.reducers, "part"));
    let mut summary = vec![format!("wrote {lines} in {parts} to {}", job.output)];
    summary.extend(preview(job, output).cannot(reading)?);
    Ok(summary.join("\n"))
}

/// Returns the number of lines in the output.
fn install(job: &Job, workspace: &Workspace, output: &dyn Output) -> Result<u64, Error> {
    // Without the plan, any manifest here is from an attempt that outlived the run.
    workspace.plan()?;
    let parts = (0..job.reducers)
        .map(|index| workspace.manifest(Stage::Reduce, index))
        .collect::<Result<Vec<Part>, _>>()?;
    let objects: Vec<_> = parts.iter().map(|part| part.object.as_str()).collect();
    output.install(&workspace.objects, &objects, &workspace.private_name(Stage::Publish))?;
    Ok(parts.iter().map(|part| part.lines).sum())
}

/// Whether another attempt has done the work. The workspace goes only once the output is in place.
fn was_published(workspace: &Workspace, output: &dyn Output) -> bool {
    output.is_from_this_run().unwrap_or_else(|| workspace.has_ended()) && output.confirm_whole()
}

fn count_lines(job: &Job, output: &dyn Output) -> io::Result<u64> {
    read_parts(job, output).map(|part| copy_lines(&mut part?, &mut io::sink())).sum()
}

fn preview(job: &Job, output: &dyn Output) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    for part in read_parts(job, output) {
        let mut part = part?;
        while !part.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            part.by_ref().take(PREVIEW_LINE_BYTES as u64).read_until(b'\n', &mut line)?;
            let is_whole =
                line.pop_if(|byte| *byte == b'\n').is_some() || part.skip_until(b'\n')? <= 1;
            let ellipsis = if is_whole { "" } else { "..." };
            lines.push(format!("{}{ellipsis}", String::from_utf8_lossy(&line)));
            if lines.len() == PREVIEW_LINES {
                return Ok(lines);
            }
        }
    }
    Ok(lines)
}

fn read_parts<'a>(
    job: &Job,
    output: &'a dyn Output,
) -> impl Iterator<Item = io::Result<impl BufRead + use<'a>>> + use<'a> {
    (0..job.reducers)
        .map(|index| Ok(BufReader::with_capacity(CHUNK_BYTES, output.read_part(index)?)))
}
