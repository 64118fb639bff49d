//! The trait that a scheduler implements, and what it is given.

use omega_cell::{Cell, Job, JobId, NodeId};

use crate::{Draft, planner::Queue};

/// Decides where tasks go.
///
/// Its own state can only be a cache: a claim may be refused, and its jobs may move to another
/// instance at any time.
pub trait Scheduler: Send + 'static {
    /// Takes jobs from the round, and adds claims or reasons for waiting to the draft.
    ///
    /// A job that gets claims comes back once they are settled, if it still has demand. One that
    /// gets none is parked until the job changes, or room or quota appears that it could use.
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft);
}

impl Scheduler for Box<dyn Scheduler> {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        (**self).schedule(round, draft);
    }
}

/// What a scheduler is given for one decision.
pub struct Round<'a> {
    pub(crate) snapshot: &'a Cell,
    pub(crate) previous: &'a Cell,
    pub(crate) now_ms: u64,
    pub(crate) queue: &'a mut Queue,
}

impl<'a> Round<'a> {
    /// The cell as the round begins, with this instance's unsettled claims as if accepted.
    pub fn snapshot(&self) -> &'a Cell {
        self.snapshot
    }

    /// The snapshot of the round before. For the first round, an empty cell.
    pub fn previous(&self) -> &'a Cell {
        self.previous
    }

    /// The nodes that were added, changed or removed since the round before.
    pub fn changed_nodes(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        self.snapshot.changed_nodes(self.previous)
    }

    /// The jobs, of any scheduler, that were added, changed or removed since the round before.
    pub fn changed_jobs(&self) -> impl Iterator<Item = JobId> + use<'a> {
        self.snapshot.changed_jobs(self.previous)
    }

    /// The time, since the Unix epoch. In a simulator it is not the clock's.
    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    /// This instance's next job that has demand and is worth a look: highest priority first, and
    /// then in order of submission. It ends when the draft is full; the rest come in later rounds.
    pub fn next_job(&mut self, draft: &mut Draft) -> Option<Job> {
        let lowest_priority = draft.lowest_priority_to_offer()?;
        let job = self.queue.pop(draft, lowest_priority)?;
        draft.offer(&job);
        Some(job)
    }
}
