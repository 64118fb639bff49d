//! Live attempts, grouped by all that a rollout or a drain asks of them. A step of either then costs
//! what it changes, and not what the job has.

use imbl::OrdSet;
use omega_proto::v1::Phase;

use crate::{Attempt, AttemptId, Cell, Job, JobId, resources::Sign};

/// How well a live attempt is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fitness {
    /// It has never been healthy.
    #[default]
    Starting,
    /// It has been, and now fails a readiness check.
    Ailing,
    /// It is among its job's endpoints.
    Healthy,
}

/// What the attempts of a group have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Standing {
    /// How well they are doing.
    pub fitness: Fitness,
    /// The task version that they run.
    pub task_version: u32,
    /// Whether they run only until their successors are healthy.
    pub outgoing: bool,
    /// Whether they must leave a node that is being drained.
    pub draining: bool,
}

/// A finite job's attempts are in groups only while they must leave their node.
#[doc(hidden)]
impl Cell {
    /// How many of a job's live attempts have a standing.
    pub fn count(&self, job: JobId, wanted: impl Fn(Standing) -> bool) -> u32 {
        self.groups(job, wanted).map(|group| group.len() as u32).sum()
    }

    /// Those attempts, the least fit first.
    pub fn select(
        &self,
        job: JobId,
        wanted: impl Fn(Standing) -> bool,
    ) -> impl Iterator<Item = &Attempt> {
        self.groups(job, wanted).flatten().filter_map(|&id| self.attempt(id))
    }

    fn groups(
        &self,
        job: JobId,
        wanted: impl Fn(Standing) -> bool,
    ) -> impl Iterator<Item = &OrdSet<AttemptId>> {
        let groups = self.index.standings.range((job, Standing::default())..);
        groups
            .take_while(move |((of, _), _)| *of == job)
            .filter_map(move |((_, standing), group)| wanted(*standing).then_some(group))
    }

    /// How many tasks of a service or a system job are healthy at its current spec.
    pub fn up_to_date(&self, job: &Job) -> u32 {
        let current = job.spec.task_version();
        self.count(job.id(), |it| it.fitness == Fitness::Healthy && it.task_version == current)
    }

    /// Files an attempt in its group, or takes it out.
    pub(crate) fn group(&mut self, attempt: &Attempt, sign: Sign) {
        let Some(standing) = self.standing(attempt) else { return };
        let key = (attempt.id.task.job, standing);
        let group = self.index.standings.entry(key).or_default();
        crate::indexes::mark(group, attempt.id, sign);
        if group.is_empty() {
            self.index.standings.remove(&key);
        }
    }

    fn standing(&self, attempt: &Attempt) -> Option<Standing> {
        let spec = &attempt.spec;
        let draining = self.index.draining.contains(&attempt.node) && !spec.is_system();
        let fitness = match attempt.phase {
            Phase::Ready if attempt.is_healthy() => Fitness::Healthy,
            Phase::Ready => Fitness::Ailing,
            _ => Fitness::Starting,
        };
        (attempt.is_live() && (draining || !spec.is_finite())).then(|| Standing {
            fitness,
            task_version: spec.task_version(),
            outgoing: attempt.outgoing,
            draining,
        })
    }

    /// Whether there is a reason to replace a live attempt of a service.
    pub fn must_go(&self, attempt: &Attempt) -> bool {
        let current = self.job(attempt.id.task.job).map(|job| job.spec.task_version());
        current != Some(attempt.spec.task_version()) || self.index.draining.contains(&attempt.node)
    }
}
