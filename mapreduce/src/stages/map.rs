//! Runs the map program on one split, and stores its lines sorted, in a section for each reducer.

use std::io::{self, BufRead, BufReader};
use std::process::ChildStdin;

use super::{counted, task_index};
use crate::error::Context;
use crate::program::{self, copy_lines};
use crate::sections::{SectionWriter, Sections};
use crate::sort::{Sorter, combine};
use crate::storage::Split;
use crate::workspace::Workspace;
use crate::{Attempt, Error, Job, Stage};

pub(crate) fn map(job: &Job, attempt: &Attempt) -> Result<String, Error> {
    let workspace = Workspace::open(job, attempt)?;
    workspace.do_once(Stage::Map, |plan| {
        let split = find_split(&workspace, plan, task_index(Stage::Map, attempt, plan.count)?)?;

        let sorter = split.read(&attempt.run.s3, |mut input| {
            let feed = |stdin: &mut ChildStdin| match copy_lines(&mut input, stdin) {
                Ok(_) => Ok(()),
                Err(error) => Err(io::Error::new(error.kind(), format!("{split}: {error}"))),
            };
            program::filter("map", &job.map, feed, |stdout| sort(job, attempt, stdout))
        })?;
        let summary = format!("mapped {split} to {}", counted(sorter.lines, "line"));

        let mut writer = SectionWriter::new(&workspace.objects, workspace.private_name(Stage::Map));
        let partitions = sorter
            .finish(|partition, line| writer.append(partition, line))
            .and_then(|()| writer.finish(job.reducers))
            .cannot(|| "store the output of the map program")?;
        Ok((partitions, summary))
    })
}

fn find_split(workspace: &Workspace, plan: &Sections, index: u32) -> Result<Split, Error> {
    plan.read(&workspace.objects, index)
        .and_then(|json| Ok(serde_json::from_reader(BufReader::new(json))?))
        .cannot(|| "read the plan")
}

fn sort<'a>(
    job: &Job,
    attempt: &'a Attempt,
    mapped: &mut impl BufRead,
) -> Result<Sorter<'a>, Error> {
    if job.combine.is_empty() {
        Sorter::read("map", mapped, job.reducers, attempt)
    } else {
        Sorter::read("combine", &mut combine(&job.combine, mapped, attempt)?, job.reducers, attempt)
    }
}
