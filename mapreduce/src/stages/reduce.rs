//! Merges one partition of every map's output into the reduce program, and stores what it writes.

use std::io::{BufWriter, Write};
use std::process::ChildStdin;

use serde::{Deserialize, Serialize};

use super::{counted, task_index};
use crate::error::Context;
use crate::program::{self, copy_lines};
use crate::sections::Sections;
use crate::sort::{Merger, Run};
use crate::workspace::Workspace;
use crate::{Attempt, Error, Job, Stage};

/// The manifest of a reduce task: one file of the output.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) object: String,
    pub(super) lines: u64,
}

pub(crate) fn reduce(job: &Job, attempt: &Attempt) -> Result<String, Error> {
    let partition = task_index(Stage::Reduce, attempt, job.reducers)?;
    let workspace = Workspace::open(job, attempt)?;
    workspace.do_once(Stage::Reduce, |plan| {
        let merger = gather(&workspace, attempt, plan.count, partition)?;
        let mut lines_in = 0_u64;
        let feed = |stdin: &mut ChildStdin| {
            let mut stdin = BufWriter::new(stdin);
            merger.finish(|_, line| {
                lines_in += 1;
                stdin.write_all(line)
            })?;
            stdin.flush()
        };

        let action = || "store the output of the reduce program";
        let object = workspace.private_name(Stage::Reduce);
        let mut writer = workspace.objects.writer(&object);
        let lines = program::filter("reduce", &job.reduce, feed, |stdout| {
            copy_lines(stdout, &mut writer).cannot(action)
        })?;
        writer.finish().cannot(action)?;

        Ok((Part { object, lines }, format!("reduced {} to {lines}", counted(lines_in, "line"))))
    })
}

fn gather<'a>(
    workspace: &'a Workspace,
    attempt: &'a Attempt,
    maps: u32,
    partition: u32,
) -> Result<Merger<'a>, Error> {
    // All these lines are in one partition, so the merge need not hash them again.
    let mut merger = Merger::new(attempt, 1);
    for index in 0..maps {
        let partitions: Sections = workspace.manifest(Stage::Map, index)?;
        let lines = partitions
            .read(&workspace.objects, partition)
            .cannot(|| format!("read the output of map task {index}"))?;
        if !lines.is_empty() {
            merger.add(Run::new(lines, partitions.longest_record_bytes)).cannot(|| {
                format!("merge the output of the maps in {}", attempt.scratch.display())
            })?;
        }
    }
    Ok(merger)
}
