//! The attempts that a simulated node pretends to run.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use omega_cell::AttemptId;
use omega_proto::v1::{self, EndCause, Ending, Phase};
use tokio::time::Instant;

use crate::jobs;

#[derive(Default)]
pub(super) struct Tasks {
    /// Each with when it next moves on, and to what, if it ever does.
    running: BTreeMap<AttemptId, Option<(Instant, Phase)>>,
    timers: BTreeSet<(Instant, AttemptId)>,
    pub(super) outbox: Vec<v1::AttemptReport>,
}

impl Tasks {
    pub(super) fn assign(&mut self, news: v1::Assignments, now: Instant) {
        news.removed.iter().for_each(|&id| self.forget(id.into()));
        for assignment in &news.assignments {
            let id = assignment.attempt.unwrap_or_default().into();
            match (assignment.phase(), news.templates.get(assignment.template as usize)) {
                (Phase::Stopping, _) => {
                    self.end(id, Ending { signal: Some(nix::libc::SIGTERM), ..Default::default() });
                }
                (Phase::Placed, Some(template)) if !self.running.contains_key(&id) => {
                    self.start(id, template, now);
                }
                _ => {}
            }
        }
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.timers.first().map(|&(at, _)| at)
    }

    pub(super) fn advance(&mut self, now: Instant) {
        while self.next_due().is_some_and(|at| at <= now)
            && let Some((_, id)) = self.timers.pop_first()
        {
            match self.running.get(&id).copied().flatten() {
                Some((_, Phase::Ready)) => self.report(id, Phase::Ready, None),
                _ => self.end(id, Ending { exit_code: Some(0), ..Default::default() }),
            }
        }
    }

    fn start(&mut self, id: AttemptId, template: &v1::TaskTemplate, now: Instant) {
        let ends = jobs::run_time(template).map(|time| (now + time, Phase::Ended));
        let ready_after = template.ready_after_ms.map(Duration::from_millis);
        let next = ends.or(ready_after.map(|time| (now + time, Phase::Ready)));
        self.running.insert(id, next);
        self.timers.extend(next.map(|(at, _)| (at, id)));
        self.report(id, Phase::Running, None);
    }

    fn end(&mut self, id: AttemptId, ending: Ending) {
        self.forget(id);
        self.report(id, Phase::Ended, Some(Ending { cause: EndCause::Exited.into(), ..ending }));
    }

    fn report(&mut self, id: AttemptId, phase: Phase, ending: Option<Ending>) {
        let (attempt, phase) = (Some(id.into()), phase.into());
        self.outbox.push(v1::AttemptReport { attempt, phase, ending, ..Default::default() });
    }

    fn forget(&mut self, id: AttemptId) {
        if let Some(Some((at, _))) = self.running.remove(&id) {
            self.timers.remove(&(at, id));
        }
    }
}
