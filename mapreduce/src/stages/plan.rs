//! Checks that the job can succeed, and fixes what each map task will read.

use std::fs;

use super::{counted, task_index};
use crate::error::Context;
use crate::limits::MAX_SPLITS;
use crate::sections::{SectionWriter, Sections};
use crate::storage::{InputFile, Split, find_files, open_output};
use crate::workspace::Workspace;
use crate::{Attempt, Error, Job, S3Access, Stage};

pub(crate) fn plan(job: &Job, attempt: &Attempt) -> Result<String, Error> {
    task_index(Stage::Plan, attempt, 1)?;
    let s3 = &attempt.run.s3;
    let output = open_output(job, &attempt.run)?;
    output.check_writable()?;
    let files = find_files(&job.input, s3)?;
    output.check_spares(&files)?;

    let workspace = Workspace::open(job, attempt)?;
    let committed = write_splits(&workspace, &files, job.split_size_bytes, s3)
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
    files: &[InputFile],
    size_bytes: u64,
    s3: &S3Access,
) -> Result<Sections, Error> {
    let action = || format!("write the plan in {}", workspace.objects.folder());
    let mut writer = SectionWriter::new(&workspace.objects, workspace.private_name(Stage::Plan));
    let mut count = 0;
    for file in files {
        Split::cut(file, size_bytes, s3, |split| {
            if count == MAX_SPLITS {
                return Err(Error::TooManySplits);
            }
            writer.append(count, &serde_json::to_vec(&split).cannot(action)?).cannot(action)?;
            count += 1;
            Ok(())
        })?;
    }
    writer.finish(count).cannot(action)
}
