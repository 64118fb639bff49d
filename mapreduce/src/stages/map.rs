//! Runs the map program on one split, and stores its lines sorted, in a section for each reducer.

use std::io::BufReader;

use super::{counted, task_index};
use crate::error::Context;
use crate::program::{self, copy_lines};
use crate::sections::{SectionWriter, Sections};
use crate::sort::Sorter;
use crate::storage::{Output, Split};
use crate::workspace::Workspace;
use crate::{Attempt, Error, Job, Stage};

pub(crate) fn map(job: &Job, attempt: &Attempt) -> Result<String, Error> {
    let workspace = Workspace::open(&Output::new(job, attempt), attempt)?;
    workspace.do_once(Stage::Map, |plan| {
        let split = find_split(&workspace, plan, task_index(Stage::Map, attempt, plan.count)?)?;

        let mut sorter = Sorter::new(attempt, job.reducers);
        let lines = split.read(|input| {
            program::filter(
                Stage::Map,
                &job.map,
                |stdin| copy_lines(input, stdin).map(drop),
                |stdout| sorter.read_from(stdout),
            )
        })?;

        let mut writer = SectionWriter::new(&workspace.objects, workspace.private_name(Stage::Map));
        let partitions = sorter
            .finish(|partition, line| writer.append(partition, line))
            .and_then(|()| writer.finish(job.reducers))
            .cannot(|| "store the output of the map program")?;

        let (range, path, lines) = (&split.range, split.path().display(), counted(lines, "line"));
        Ok((partitions, format!("mapped bytes {range:?} of {path} to {lines}")))
    })
}

fn find_split(workspace: &Workspace, plan: &Sections, index: u32) -> Result<Split, Error> {
    plan.read(&workspace.objects, index)
        .and_then(|json| Ok(serde_json::from_reader(BufReader::new(json))?))
        .cannot(|| "read the plan")
}
