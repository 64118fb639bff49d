//! Checks that the job can succeed, and fixes what each map task will read.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::{counted, task_index};
use crate::error::Context;
use crate::limits::MAX_SPLITS;
use crate::sections::{SectionWriter, Sections};
use crate::storage::{InputFile, Output, find_files};
use crate::workspace::Workspace;
use crate::{Attempt, Error, Job, Stage};

pub(crate) fn plan(job: &Job, attempt: &Attempt) -> Result<String, Error> {
    task_index(Stage::Plan, attempt, 1)?;
    let output = Output::new(job, attempt);
    output.check_writable()?;
    let files = find_files(&job.input)?;
    output.check_spares(&files)?;

    let workspace = Workspace::open(&output, attempt)?;
    let committed = write_splits(&workspace, &files, job.split_size_bytes)
        .and_then(|splits| workspace.commit(Stage::Plan, &splits));
    if output.is_from_this_run() == Some(true) {
        // This attempt outlived its run, and must not start it again.
        workspace.remove();
        return Err(Error::RunEnded);
    }
    committed?;

    // Another attempt may have been first, and may have seen other files.
    let splits = workspace.plan()?.count;
    fs::write(&attempt.result_file, splits.to_string())
        .cannot(|| format!("write {}", attempt.result_file.display()))?;
    Ok(format!("cut {} into {}", counted(files.len() as u64, "file"), counted(splits, "split")))
}

fn write_splits(
    workspace: &Workspace,
    files: &BTreeSet<PathBuf>,
    size_bytes: u64,
) -> Result<Sections, Error> {
    let action = || format!("write the plan in {}", workspace.objects.folder().display());
    let mut writer = SectionWriter::new(&workspace.objects, workspace.private_name(Stage::Plan));
    let mut count = 0;
    for path in files {
        let mut file = InputFile::open(path)?;
        while let Some(split) = file.next_split(size_bytes)? {
            if count == MAX_SPLITS {
                return Err(Error::TooManySplits);
            }
            writer.append(count, &serde_json::to_vec(&split).cannot(action)?).cannot(action)?;
            count += 1;
        }
    }
    writer.finish(count).cannot(action)
}
