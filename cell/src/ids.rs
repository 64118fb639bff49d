//! The names of jobs, nodes, tasks and attempts.

use std::{fmt, ops::RangeInclusive};

use omega_proto::v1;

use crate::numbered::Id;

/// The cell's version. Each change raises it by one.
pub type Revision = u64;

/// Names one run of a job. It is never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

/// Names a node. It is never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

/// Names one index of a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The job.
    pub job: JobId,
    /// The stage, counted from 0.
    pub stage: u32,
    /// The index in the stage, counted from 0.
    pub index: u32,
}

/// Names one run of a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    /// The task.
    pub task: TaskId,
    /// 1 for the task's first attempt. It only rises.
    pub number: u32,
}

impl JobId {
    /// One of this job's tasks.
    pub fn task(self, stage: u32, index: u32) -> TaskId {
        TaskId { job: self, stage, index }
    }

    pub(crate) fn tasks(self) -> RangeInclusive<TaskId> {
        self.task(0, 0)..=self.task(u32::MAX, u32::MAX)
    }

    pub(crate) fn attempts(self) -> RangeInclusive<AttemptId> {
        self.tasks().start().attempt(0)..=self.tasks().end().attempt(u32::MAX)
    }
}

impl TaskId {
    /// One of this task's attempts.
    pub fn attempt(self, number: u32) -> AttemptId {
        AttemptId { task: self, number }
    }
}

impl Id for JobId {
    fn number(self) -> u64 {
        self.0
    }

    fn from_number(number: u64) -> Self {
        Self(number)
    }
}

impl Id for NodeId {
    fn number(self) -> u64 {
        self.0.into()
    }

    fn from_number(number: u64) -> Self {
        Self(number as u32)
    }
}

impl From<v1::AttemptId> for AttemptId {
    fn from(id: v1::AttemptId) -> Self {
        JobId(id.job_id).task(id.stage, id.index).attempt(id.number)
    }
}

impl From<AttemptId> for v1::AttemptId {
    fn from(AttemptId { task, number }: AttemptId) -> Self {
        Self { job_id: task.job.0, stage: task.stage, index: task.index, number }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.job, self.stage, self.index)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.task, self.number)
    }
}
