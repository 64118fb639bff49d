//! What a task of each stage does. Each returns a summary for the user.

mod map;
mod plan;
mod publish;
mod reduce;

pub(crate) use map::map;
pub(crate) use plan::plan;
pub(crate) use publish::publish;
pub(crate) use reduce::reduce;

use crate::{Attempt, Error, Stage};

/// The attempt's task, if it is one of the stage's `count`.
fn task_index(stage: Stage, attempt: &Attempt, count: u32) -> Result<u32, Error> {
    let index = attempt.task_index;
    if index < count { Ok(index) } else { Err(Error::NoSuchTask { stage, index, count }) }
}

/// Spells "1 line" and "2 lines".
fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
