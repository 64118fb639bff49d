//! The programs that Omega's MapReduce tasks run. They know files, and nothing of the cell.
//!
//! A [`Job`] passes through each [`Stage`] in turn, and [`run`] makes one [`Attempt`] at one task.
//! An attempt may be killed at any instant, repeated, or raced by another. It writes under a name
//! of its own and then commits one manifest by create-if-absent, and readers follow only
//! manifests, so exactly one attempt of each task counts. A run that does not reach its last stage
//! leaves its shuffle data for [`sweep`].

mod attempt;
mod error;
mod job;
mod limits;
mod program;
mod sections;
mod sort;
mod stages;
mod storage;
mod workspace;

pub use attempt::{Attempt, JobRun};
pub use error::Error;
pub use job::{Job, Stage};
pub use storage::S3Access;

/// Makes one attempt at one task of `stage`, and prints what it did to standard output.
///
/// The process must ignore `SIGPIPE`, as Rust programs do by default.
///
/// # Panics
///
/// If it is called from async code: it blocks on a runtime of its own.
pub fn run(job: &Job, stage: Stage, attempt: &Attempt) -> Result<(), Error> {
    job.validate()?;
    let summary = match stage {
        Stage::Plan => stages::plan(job, attempt),
        Stage::Map => stages::map(job, attempt),
        Stage::Reduce => stages::reduce(job, attempt),
        Stage::Publish => stages::publish(job, attempt),
    }?;
    println!("{summary}");
    Ok(())
}

/// Removes the shuffle data of a run that has ended, if there is any. It never touches the output.
///
/// # Panics
///
/// If it is called from async code, as [`run`] does.
pub fn sweep(job: &Job, run: &JobRun) -> Result<(), Error> {
    let folder = workspace::locate(job, run)?;
    workspace::remove(&folder, run)?;
    println!("no shuffle data is left in {folder}");
    Ok(())
}
