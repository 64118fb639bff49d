//! Sets of task indexes, kept as ranges.
//!
//! Each range is a record of its own, so changing one task costs the same however scattered the
//! set has become.

use std::ops::Range;

use imbl::OrdMap;

use crate::{JobId, TaskId};

/// What the tasks of a set have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// Ready to be placed, at this spec version.
    Demand(u32),
    Failed,
    Succeeded,
}

/// Names one set of tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Set {
    pub(crate) job: JobId,
    pub(crate) stage: u32,
    pub(crate) kind: Kind,
}

impl Set {
    pub(crate) fn of(task: TaskId, kind: Kind) -> Self {
        Self { job: task.job, stage: task.stage, kind }
    }
}

/// All sets. A range is keyed by its end, so taking its first task leaves the key as it was.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranges(pub(crate) OrdMap<(Set, u32), u32>);

impl Ranges {
    /// The ranges of a set that end after `index`, in order.
    pub(crate) fn after(&self, set: Set, mut index: u32) -> impl Iterator<Item = Range<u32>> {
        // Most callers want only the first, and a look-up costs less than setting up a walk.
        std::iter::from_fn(move || {
            let (&(of, end), &start) = self.0.get_next(&(set, index.checked_add(1)?))?;
            (of == set).then(|| {
                index = end;
                start..end
            })
        })
    }

    pub(crate) fn contains(&self, set: Set, index: u32) -> bool {
        self.after(set, index).next().is_some_and(|range| range.contains(&index))
    }

    pub(crate) fn of_job(&self, job: JobId) -> impl Iterator<Item = (Set, Range<u32>)> {
        let first = Set { job, stage: 0, kind: Kind::Demand(0) };
        let all = self.0.range((first, 0)..).map(|(&(set, end), &start)| (set, start..end));
        all.take_while(move |(set, _)| set.job == job)
    }
}
