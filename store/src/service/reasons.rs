//! Why a job or a task is as it is, for people.

use std::collections::BTreeMap;

use omega_cell::{Attempt, AttemptId, Cell, Job, NodeId, TaskId};
use omega_proto::v1::{EndCause, Ending, Obstacle, Phase, StageProgress, State};

use super::tasks::node_name;

/// Finding what a drain waits for can ask every node, so one answer does so for only this many.
const MAX_EXPLAINED_DRAINS: usize = 16;

/// The news of a job's update, what holds it up, and what a drain asks of it.
pub(super) fn of_job(cell: &Cell, job: &Job, progress: &StageProgress, healthy: bool) -> String {
    if !job.is_active() {
        return job.status().reason.clone();
    }
    let hindrance = if healthy { None } else { hindrance(cell, job) };
    // A first release that is held up has no other news.
    let is_first = job.status().rolled_out_version == 0 && job.status().failed_rollout.is_none();
    let update = update(job, progress).filter(|_| !is_first || hindrance.is_none());
    let hindrance = hindrance.filter(|it| !update.as_ref().is_some_and(|said| said.contains(it)));
    Vec::from_iter([update, hindrance, drain(cell, job)].into_iter().flatten()).join("; ")
}

fn update(job: &Job, progress: &StageProgress) -> Option<String> {
    let so_far = format!("{} of {} tasks up to date", progress.up_to_date, progress.tasks);
    let Some(failed) = &job.status().failed_rollout else {
        let version = job.spec().version();
        return job.rollout().map(|_| format!("rolling out version {version}, with {so_far}"));
    };
    let outcome = match (job.rollout(), failed.rolled_back_to) {
        (None, 0) => return None,
        (None, to) => format!("was rolled back to version {to}"),
        (Some(rollout), 0) if rollout.failed && job.has_way_back() => {
            format!("has stopped, with {so_far}")
        }
        (Some(_), 0) => format!("is still being tried, with {so_far}"),
        (Some(_), to) => format!("is being rolled back to version {to}, with {so_far}"),
    };
    Some(format!("version {} failed, and {outcome}: {}", failed.spec_version, failed.reason))
}

fn hindrance(cell: &Cell, job: &Job) -> Option<String> {
    match cell.obstacle(job) {
        Some((Obstacle::BackOff, summary)) => {
            Some(back_off(cell, job, &summary).unwrap_or(summary))
        }
        Some((Obstacle::None, summary)) if job.spec().declared().schedule.is_some() => {
            Some(summary)
        }
        // With no demand, this asks no node.
        Some((Obstacle::None, _)) if !job.spec().is_finite() && job.counts().demand == 0 => {
            cell.trouble(job)
        }
        Some((Obstacle::None | Obstacle::Parallelism, _)) => None,
        Some((_, summary)) => Some(summary),
        None => Some(format!("{} waiting for a node", job.counts().demand)),
    }
}

fn back_off(cell: &Cell, job: &Job, summary: &str) -> Option<String> {
    let setback =
        cell.awaiting_restart(job).find(|it| it.is_failure() && !it.is_final(job.spec()))?;
    let cause = of_ending(cell.attempt(setback.last)?.ending()?);
    Some(match cell.restart_at_ms(setback.last.task) {
        Some(at_ms) => format!("{summary}: {cause} (back-off until {})", time_of_day(at_ms)),
        None => format!("{summary}: {cause}"),
    })
}

/// A watch sends a reason again only when its job changes, so "in 5s" would go stale.
fn time_of_day(at_ms: u64) -> String {
    let seconds = at_ms.div_ceil(1000);
    format!("{:02}:{:02}:{:02} UTC", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

fn drain(cell: &Cell, job: &Job) -> Option<String> {
    let node = node_name(cell, cell.select(job.id(), |it| it.draining).next()?.node());
    Some(match cell.count(job.id(), |it| it.draining) {
        1 => format!("the drain of {node} waits for 1 task"),
        tasks => {
            format!("{tasks} tasks have yet to leave nodes that are being drained, such as {node}")
        }
    })
}

/// Gives the reasons of the tasks of one answer.
pub(super) struct TaskReasons<'a> {
    cell: &'a Cell,
    drains: BTreeMap<NodeId, BTreeMap<AttemptId, String>>,
}

impl<'a> TaskReasons<'a> {
    pub(super) fn new(cell: &'a Cell) -> Self {
        Self { cell, drains: BTreeMap::new() }
    }

    /// `attempt` is the one that the task is shown with.
    pub(super) fn of(
        &mut self,
        job: &Job,
        task: TaskId,
        state: State,
        attempt: Option<&Attempt>,
    ) -> String {
        match (state, attempt, attempt.and_then(Attempt::ending)) {
            (State::Succeeded, ..) => String::new(),
            (State::Pending, _, Some(ending)) => {
                format!("{}: {}", self.wait(job, task), of_ending(ending))
            }
            (_, _, Some(ending)) => of_ending(ending),
            (State::Pending | State::Running, Some(attempt), _) => {
                let all =
                    [self.condition(attempt), self.last_failure(attempt), self.departure(attempt)];
                Vec::from_iter(all.into_iter().flatten()).join("; ")
            }
            (State::Pending, ..) if job.status().fenced => {
                "stop-first: waiting until nothing from an earlier run can still run".into()
            }
            (State::Pending, ..) if self.cell.in_demand(task) => "waiting for a node".into(),
            _ => String::new(),
        }
    }

    fn wait(&self, job: &Job, task: TaskId) -> &'static str {
        if self.cell.setback(task).is_some_and(|setback| setback.is_final(job.spec())) {
            return "no retry is left";
        }
        let is_fenced = job.spec().is_stop_first()
            && !self.cell.in_demand(task)
            && !self.cell.task_fence(job, task).is_down(self.cell.time_ms());
        match is_fenced {
            true => "stop-first: waiting until its last attempt has surely ended",
            false => "waiting to start again",
        }
    }

    fn condition(&self, attempt: &Attempt) -> Option<String> {
        let said = attempt.condition().map(|it| &it.message).filter(|it| !it.is_empty());
        let stand = match attempt.phase() {
            Phase::Placed => "starting",
            Phase::Ready if attempt.is_healthy() => "ready",
            _ if attempt.spec().is_finite() => return said.cloned(),
            Phase::Ready => "no longer ready",
            _ => "not ready yet",
        };
        Some(said.map_or_else(|| stand.into(), |said| format!("{stand}: {said}")))
    }

    /// A task that keeps failing is running most of the times that anyone looks.
    fn last_failure(&self, attempt: &Attempt) -> Option<String> {
        let setback = self.cell.setback(attempt.id().task)?;
        let failed = setback.is_failure() || setback.cause == EndCause::NodeFault;
        let last = self.cell.attempt(setback.last).filter(|it| failed && it.id() < attempt.id())?;
        Some(format!("attempt {} failed: {}", last.id().number, of_ending(last.ending()?)))
    }

    /// Why an attempt that is to go is still there.
    fn departure(&mut self, attempt: &Attempt) -> Option<String> {
        let (cell, task) = (self.cell, attempt.id().task);
        let node = cell.node(attempt.node())?;
        if node.is_draining() && !attempt.spec().is_system() {
            let drain = format!("the drain of {} waits for it", node.name());
            let why = self.drain_wait(attempt);
            return Some(why.map_or(drain.clone(), |why| format!("{drain}: {why}")));
        }
        let successor = cell.live_attempts(task).find(|other| !other.is_outgoing());
        attempt.is_outgoing().then(|| match successor.map(|it| it.id().number) {
            Some(number) => {
                format!("to be replaced by attempt {number}: {}", cell.task_trouble(task))
            }
            None if cell.in_demand(task) => "its successor is waiting for a node".into(),
            None => format!("its successor is waiting to start again: {}", cell.task_trouble(task)),
        })
    }

    fn drain_wait(&mut self, attempt: &Attempt) -> Option<&String> {
        let node = attempt.node();
        if !self.drains.contains_key(&node) && self.drains.len() < MAX_EXPLAINED_DRAINS {
            let waits = self.cell.drain_waits(node).into_iter().map(|(it, why)| (it.id(), why));
            self.drains.insert(node, waits.collect());
        }
        self.drains.get(&node)?.get(&attempt.id())
    }
}

fn of_ending(ending: &Ending) -> String {
    match (ending.cause(), ending.exit_code, ending.signal) {
        _ if !ending.message.is_empty() => ending.message.clone(),
        (EndCause::Exited, Some(code), _) => format!("exit code {code}"),
        (EndCause::Exited, _, Some(signal)) => format!("killed by signal {signal}"),
        (EndCause::Exited | EndCause::Unspecified, ..) => "ended".into(),
        (EndCause::StartFailed, ..) => "could not be started".into(),
        (EndCause::TimeLimit, ..) => "ran past its time limit".into(),
        (EndCause::Lost, ..) => "lost".into(),
        (EndCause::Evicted, ..) => "evicted".into(),
        (EndCause::Cancelled, ..) => "cancelled".into(),
        (EndCause::Replaced, ..) => "replaced by a new version".into(),
        (EndCause::Gang, ..) => "its gang stopped".into(),
        (EndCause::NodeFault, ..) => "its node is at fault".into(),
        (EndCause::OutOfMemory, ..) => "ran out of memory".into(),
        (EndCause::Unhealthy, ..) => "failed a check".into(),
        (EndCause::Drained, ..) => "its node is being drained".into(),
    }
}
