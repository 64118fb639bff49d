//! The life of one attempt's processes, whatever runs them: the order in which they start and stop,
//! whether the attempt is healthy, and how it ends.
//!
//! It has no I/O and no clock. A driver gives it inputs, and does what [`Lifecycle::step`] says.

mod bulletin;
mod member;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use omega_proto::v1::{self, EndCause, ProcessKind};

pub(crate) use self::member::Exit;
use self::{
    bulletin::{Bulletin, Health},
    member::{Member, State},
};
use crate::{
    attempt::ending,
    checks::Verdict,
    driver::{Status, Task},
    limits,
};

/// Processes go by their position in the task.
#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    /// Answered by `started`, `exited` and `gone`, or by `failed_to_start` alone. If it is stopped
    /// before it has started, by `gone` alone.
    Start(usize),
    /// SIGTERM now, unless it has had one, and SIGKILL at this time. Its checks end.
    Stop(usize, Instant),
    /// A line for the log.
    Note(String),
    Report(Status),
    /// No process is left. This is the last action.
    End(v1::Ending),
}

pub(crate) struct Lifecycle {
    members: Vec<Member>,
    grace: Duration,
    stop_delay: Duration,
    /// Set for a task of a service or a system job.
    ready_after: Option<Duration>,
    /// When the stop delay of a retiring attempt is over.
    stop_at: Option<Instant>,
    /// Set once the attempt is on its way out. All its processes share the one grace.
    kill_at: Option<Instant>,
    /// Why it is being stopped from outside. A process that ends by itself meanwhile overrules it.
    reason: Option<v1::Ending>,
    /// What its processes have settled.
    ending: Option<v1::Ending>,
    /// What its driver is waiting for.
    remark: Option<String>,
    bulletin: Bulletin,
    notes: VecDeque<String>,
}

impl Lifecycle {
    pub(crate) fn new(task: &Task, now: Instant) -> Self {
        let is_alone = task.processes.len() == 1;
        Self {
            members: task.processes.iter().map(|process| Member::new(process, is_alone)).collect(),
            grace: limits::delay(task.stop_grace_ms),
            stop_delay: limits::delay(task.stop_delay_ms),
            ready_after: task.ready_after_ms.map(limits::delay),
            stop_at: None,
            kill_at: None,
            reason: None,
            ending: None,
            remark: None,
            bulletin: Bulletin::new(task.attempt, now),
            notes: VecDeque::new(),
        }
    }

    pub(crate) fn started(&mut self, index: usize, now: Instant) {
        self.members[index].started(now);
    }

    pub(crate) fn failed_to_start(
        &mut self,
        index: usize,
        cause: EndCause,
        why: &str,
        now: Instant,
    ) {
        let member = &mut self.members[index];
        let why = member.says(why);
        self.notes.push_back(why.clone());
        if member.started_at.is_none() {
            member.state = State::Gone;
            self.conclude(ending(cause, &why), now);
        } else {
            member.trouble = Some(why);
            member.rest(now);
        }
    }

    pub(crate) fn judged(&mut self, index: usize, verdict: Verdict, now: Instant) {
        let member = &mut self.members[index];
        if member.state != State::Running {
            return;
        }
        let Some(why) = member.judged(verdict) else { return };
        self.notes.push_back(format!("{why}; stopping it"));
        match member.kind {
            ProcessKind::Sidecar => member.kill_at = Some(now + self.grace),
            _ => self.conclude(ending(EndCause::Unhealthy, &why), now),
        }
    }

    /// The process has exited. What it started may live on.
    pub(crate) fn exited(&mut self, index: usize, exit: Exit, now: Instant) {
        let member = &mut self.members[index];
        member.exited(exit, now);
        let kind = member.kind;
        let is_well = exit.succeeded() && !exit.was_stopped;
        if kind == ProcessKind::Sidecar || (kind == ProcessKind::Init && is_well) {
            return;
        }
        let own = match self.reason.clone().filter(|_| exit.was_stopped) {
            Some(reason) => reason,
            None if member.is_alone || (is_well && self.ready_after.is_none()) => {
                ending(EndCause::Exited, "")
            }
            None => ending(EndCause::Exited, &format!("{} {exit}", member.title())),
        };
        let others_work = self.mains().any(|main| main.exit.is_none());
        if !is_well || !others_work || self.ready_after.is_some() {
            self.conclude(v1::Ending { exit_code: exit.code, signal: exit.signal, ..own }, now);
        }
    }

    /// Nothing is left of the process, and its output is in the log.
    pub(crate) fn gone(&mut self, index: usize, now: Instant) {
        let member = &mut self.members[index];
        member.state = State::Gone;
        if member.kind == ProcessKind::Sidecar && self.kill_at.is_none() {
            let pause = member.rest(now);
            let trouble = member.trouble.iter();
            self.notes.extend(trouble.map(|why| format!("{why}; starting it again in {pause:?}")));
        }
    }

    /// The driver is waiting for something, such as an image, or is no longer.
    pub(crate) fn remark(&mut self, remark: Option<String>) {
        self.remark = remark;
    }

    /// Whether the attempt is on its way out, and its grace is over.
    pub(crate) fn is_overdue(&self, now: Instant) -> bool {
        self.kill_at.is_some_and(|at| at <= now)
    }

    /// The attempt has left its job's endpoints. Its clients get time to notice, if it has had any.
    pub(crate) fn retire(&mut self, now: Instant) {
        let delay = if self.bulletin.has_been_ready() { self.stop_delay } else { Duration::ZERO };
        self.stop_at.get_or_insert(now + delay);
    }

    /// Stops the attempt, with `overdue` less than its grace. A repeat can only shorten that.
    pub(crate) fn stop(&mut self, reason: v1::Ending, overdue: Duration, now: Instant) {
        self.reason.get_or_insert(reason);
        let kill_at = now + self.grace.saturating_sub(overdue);
        self.kill_at = Some(self.kill_at.map_or(kill_at, |known| known.min(kill_at)));
    }

    /// The next thing to do, until there is none.
    pub(crate) fn step(&mut self, now: Instant) -> Option<Action> {
        if self.stop_at.take_if(|at| *at <= now).is_some() {
            self.stop(stopped_by_its_node(), Duration::ZERO, now);
        }
        if let Some(note) = self.notes.pop_front() {
            return Some(Action::Note(note));
        }
        if let Some(kill_at) = self.kill_at {
            if !self.members.iter().any(Member::has_processes) {
                let ending = self.ending.take().or(self.reason.take());
                return Some(Action::End(ending.unwrap_or_default()));
            }
            self.wind_down(kill_at, now);
        }
        (self.next_stop())
            .or_else(|| self.next_start(now).map(|index| self.start(index)))
            .or_else(|| self.bulletin.update(self.health(now), now).map(Action::Report))
    }

    /// When to step again, if no input comes before then.
    pub(crate) fn due(&self, now: Instant) -> Option<Instant> {
        let members = self.members.iter().filter_map(Member::due);
        let own = [self.stop_at, self.kill_at, self.ripe_at(), self.bulletin.due(now)];
        own.into_iter().flatten().chain(members).filter(|&at| at > now).min()
    }

    fn conclude(&mut self, ending: v1::Ending, now: Instant) {
        self.ending.get_or_insert(ending);
        self.kill_at.get_or_insert(now + self.grace);
    }

    /// Sidecars go last, in reverse order, unless the grace is over.
    fn wind_down(&mut self, kill_at: Instant, now: Instant) {
        let mut is_needed = false;
        for member in self.members.iter_mut().rev().filter(|member| member.has_processes()) {
            if member.kind != ProcessKind::Sidecar || !is_needed || kill_at <= now {
                member.kill_at = Some(member.kill_at.map_or(kill_at, |own| own.min(kill_at)));
            }
            is_needed = true;
        }
    }

    fn next_stop(&mut self) -> Option<Action> {
        let mut members = self.members.iter_mut().enumerate();
        members.find_map(|(index, member)| Some(Action::Stop(index, member.stop()?)))
    }

    fn next_start(&self, now: Instant) -> Option<usize> {
        if self.kill_at.is_some() {
            return None;
        }
        let position =
            |test: &dyn Fn(State) -> bool| self.members.iter().position(|it| test(it.state));
        position(&|state| matches!(state, State::Resting(until) if until <= now)).or_else(|| {
            position(&|state| state == State::Unstarted)
                .filter(|&next| self.members[..next].last().is_none_or(Member::lets_the_next_start))
        })
    }

    fn start(&mut self, index: usize) -> Action {
        self.members[index].starting();
        Action::Start(index)
    }

    fn mains(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.kind == ProcessKind::Main)
    }

    /// When it has run for long enough to be ready, if that is all that it takes.
    fn ripe_at(&self) -> Option<Instant> {
        let is_checked = self.members.iter().any(|member| member.has_readiness);
        let wait = self.ready_after.map(|wait| if is_checked { Duration::ZERO } else { wait })?;
        Some(self.members.last()?.started_at? + wait)
    }

    fn health(&self, now: Instant) -> Health {
        let is_ready = self.kill_at.is_none()
            && self.ripe_at().is_some_and(|at| at <= now)
            && self.members.iter().all(|member| member.is_ready(self.bulletin.has_been_ready()));
        let message = match (self.ending.as_ref().or(self.reason.as_ref()), self.kill_at) {
            (Some(ending), Some(_)) => ending.message.clone(),
            _ => {
                let troubles = self.members.iter().filter_map(|member| member.complaint(now));
                self.remark.clone().into_iter().chain(troubles).collect::<Vec<_>>().join("; ")
            }
        };
        let has_started = self.members.iter().any(|member| member.started_at.is_some());
        Health { has_started, is_ready, message }
    }
}

/// The reason for a stop that the agent or the node's operator asked for.
pub(crate) fn stopped_by_its_node() -> v1::Ending {
    ending(EndCause::Lost, "its node stopped it")
}
