//! Tasks as users see them.

use std::collections::BTreeMap;

use omega_cell::{Attempt, Cell, Fit, Job, JobId, NodeId, TaskId};
use omega_proto::v1::{self, Error, ListTasksRequest, ListTasksResponse, Phase, State};

use super::{
    pages::{Selection, foreign_token, full_name, page},
    progress::stage_size,
    reasons::TaskReasons,
};
use crate::access::Caller;

pub(super) fn list(
    cell: &Cell,
    caller: &Caller,
    request: &ListTasksRequest,
) -> Result<ListTasksResponse, Error> {
    let (from_job, from_stage, from_index) =
        parse_token(&request.page_token).ok_or_else(foreign_token)?;
    let selection;
    let jobs: Box<dyn Iterator<Item = &Job>> = if request.job.is_some() {
        Box::new(cell.job(JobId(caller.resolve(cell, request.job.as_ref())?.job_id)).into_iter())
    } else {
        selection = Selection::new(caller, request.filter.clone())?;
        Box::new(selection.jobs(cell, from_job))
    };
    let candidates = jobs.flat_map(|job| {
        let (stage, index) =
            if full_name(job) == from_job { (from_stage, from_index) } else { (0, 0) };
        let tasks: Box<dyn Iterator<Item = TaskId>> = match request.state() {
            State::Running => Box::new(live_tasks_from(cell, job.id().task(stage, index))),
            _ => Box::new(tasks_from(cell, job, stage, index)),
        };
        tasks.map(move |task| (job, task))
    });
    let wanted = |job, task| {
        request.state() == State::Unspecified || request.state() == state(cell, job, task)
    };
    let mut viewer = Viewer::new(cell);
    let candidates = candidates.map(|(job, task)| {
        ((job, task), wanted(job, task).then(|| viewer.show(job, task, cell.current_attempt(task))))
    });
    let (tasks, next) = page(request.page_size, candidates);
    let next_page_token = next
        .map(|(job, task)| format!("{} {} {}", full_name(job), task.stage, task.index))
        .unwrap_or_default();
    Ok(ListTasksResponse { revision: cell.revision(), tasks, next_page_token })
}

fn parse_token(token: &str) -> Option<(&str, u32, u32)> {
    match token.split(' ').collect::<Vec<_>>()[..] {
        [""] => Some(("", 0, 0)),
        [job, stage, index] => Some((job, stage.parse().ok()?, index.parse().ok()?)),
        _ => None,
    }
}

fn tasks_from<'a>(
    cell: &'a Cell,
    job: &'a Job,
    stage: u32,
    index: u32,
) -> impl Iterator<Item = TaskId> + 'a {
    let (spec, stages) = (job.spec(), job.status().stages.len().max(1) as u32);
    let end = move |stage| {
        if spec.is_system() { cell.info().last_node_id + 1 } else { stage_size(job, stage) }
    };
    let exists = move |task: &TaskId| {
        !spec.is_system()
            || cell.node(NodeId(task.index)).is_some_and(|node| Fit::belongs(cell, job, node))
    };
    (stage..stages)
        .flat_map(move |at| {
            (if at == stage { index } else { 0 }..end(at))
                .map(move |index| job.id().task(at, index))
        })
        .filter(exists)
}

/// An array can have millions of tasks, and few that run.
fn live_tasks_from(cell: &Cell, first: TaskId) -> impl Iterator<Item = TaskId> {
    let stands_for_task = |attempt: &&Attempt| {
        attempt.is_live() && cell.current_attempt(attempt.id().task) == Some(attempt)
    };
    cell.attempts_from(first).filter(stands_for_task).map(|attempt| attempt.id().task)
}

fn state(cell: &Cell, job: &Job, task: TaskId) -> State {
    cell.outcome(task).unwrap_or_else(|| match cell.current_attempt(task).map(Attempt::phase) {
        _ if !job.is_active() => State::Cancelled,
        Some(Phase::Running | Phase::Ready) => State::Running,
        _ => State::Pending,
    })
}

/// Shows the tasks of one answer.
pub(super) struct Viewer<'a> {
    cell: &'a Cell,
    reasons: TaskReasons<'a>,
}

impl<'a> Viewer<'a> {
    pub(super) fn new(cell: &'a Cell) -> Self {
        Self { cell, reasons: TaskReasons::new(cell) }
    }

    /// A task with this attempt, though another may stand for it.
    pub(super) fn show_with(&mut self, job: &Job, attempt: &Attempt) -> v1::Task {
        self.show(job, attempt.id().task, Some(attempt))
    }

    fn show(&mut self, job: &Job, task: TaskId, attempt: Option<&Attempt>) -> v1::Task {
        let cell = self.cell;
        let (state, setback) = (state(cell, job, task), cell.setback(task));
        let ending = attempt.and_then(Attempt::ending);
        v1::Task {
            job: job.name().into(),
            job_id: job.id().0,
            namespace: job.namespace().into(),
            stage: job.spec().stage_name(task.stage).into(),
            index: task.index,
            state: state.into(),
            reason: self.reasons.of(job, task, state, attempt),
            attempt: attempt
                .map(Attempt::id)
                .or(setback.map(|setback| setback.last))
                .map_or(0, |id| id.number),
            node: attempt.map(|attempt| node_name(cell, attempt.node())).unwrap_or_default(),
            exit_code: ending.and_then(|ending| ending.exit_code),
            signal: ending.and_then(|ending| ending.signal),
            ports: attempt.map(ports).unwrap_or_default(),
            gpus: attempt.map(|attempt| attempt.gpus().to_vec()).unwrap_or_default(),
            started_at_ms: attempt.and_then(Attempt::started_at_ms).unwrap_or(0),
            ended_at_ms: ending.map_or(0, |ending| ending.at_ms),
            failures: setback.map_or(0, |setback| setback.failures),
            healthy: attempt.is_some_and(Attempt::is_healthy),
            spec_version: attempt.map_or(0, |attempt| attempt.spec().version()),
            restart_at_ms: cell.restart_at_ms(task).unwrap_or(0),
        }
    }
}

/// An attempt's port numbers, by name.
pub(super) fn ports(attempt: &Attempt) -> BTreeMap<String, u32> {
    let ports = attempt.spec().ports().iter().zip(attempt.ports());
    ports.map(|(port, &number)| (port.name.clone(), number)).collect()
}

pub(super) fn node_name(cell: &Cell, node: NodeId) -> String {
    cell.node(node).map_or_else(|| format!("deleted-{node}"), |node| node.name().into())
}
