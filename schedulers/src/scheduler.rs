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

    /// Whether rounds also hand out its jobs that have live attempts and no demand: at first sight,
    /// when they change, and at the time given to [`Draft::retry_at`]. The answer must not vary.
    fn watches_running_jobs(&self) -> bool {
        false
    }
}

impl Scheduler for Box<dyn Scheduler> {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        (**self).schedule(round, draft);
    }

    fn watches_running_jobs(&self) -> bool {
        (**self).watches_running_jobs()
    }
}

/// What a scheduler is given for one decision.
pub struct Round<'a> {
    pub(crate) scheduler: &'a str,
    pub(crate) snapshot: &'a Cell,
    pub(crate) previous: &'a Cell,
    pub(crate) now_ms: u64,
    pub(crate) queue: &'a mut Queue,
}

impl<'a> Round<'a> {
    /// The name under which the scheduler runs. Empty in a dry run.
    pub fn scheduler(&self) -> &'a str {
        self.scheduler
    }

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
    /// then in order of submission or as [set](Self::set_order). It ends when the draft is full;
    /// the rest come in later rounds.
    pub fn next_job(&mut self, draft: &mut Draft) -> Option<Job> {
        self.hand_out(draft, 0, None)
    }

    /// The same among one namespace's jobs of a priority or above.
    pub fn next_job_of(
        &mut self,
        draft: &mut Draft,
        priority: u32,
        namespace: &str,
    ) -> Option<Job> {
        self.hand_out(draft, priority, Some(namespace))
    }

    /// The highest priority at which the round may have a job to hand out. A job that is not taken
    /// keeps its place, and is there again when the cell next changes.
    pub fn next_priority(&self, draft: &mut Draft) -> Option<u32> {
        let lowest_priority = draft.lowest_priority_to_hand_out()?;
        self.queue.next_priority().filter(|&priority| priority >= lowest_priority)
    }

    /// Moves one of this instance's jobs in line. Within a priority, lower orders are handed out
    /// first, and equal ones by submission. It is 0 until set, and again after a change of session.
    pub fn set_order(&mut self, job: JobId, order: u64) {
        self.queue.set_order(job, order);
    }

    /// Whether a job is this instance's, and one that rounds hand out.
    pub fn owns(&self, job: JobId) -> bool {
        self.queue.contains(job)
    }

    /// Hands out a parked job although it has no new room, as to reserve some for it. Answers
    /// whether the round has now handed it out: not if it is in line, or in an unsettled commit.
    pub fn recall(&mut self, draft: &mut Draft, id: JobId) -> bool {
        if let Some(job) = draft.cell().job(id).cloned()
            && self.queue.recall(id)
        {
            draft.begin_turn(&job);
            self.queue.reasons.get(&id).into_iter().for_each(|reason| draft.wait(id, reason));
        }
        draft.has_handed_out(id)
    }

    /// Asks for the next round to come by a time, even if no job is worth a look.
    pub fn wake_at(&mut self, at_ms: u64) {
        // A time that has passed would make a hot loop.
        let at_ms = at_ms.max(self.now_ms + 1);
        self.queue.alarm_ms = Some(self.queue.alarm_ms.map_or(at_ms, |other| other.min(at_ms)));
    }

    fn hand_out(
        &mut self,
        draft: &mut Draft,
        priority: u32,
        namespace: Option<&str>,
    ) -> Option<Job> {
        let lowest_priority = draft.lowest_priority_to_hand_out()?.max(priority);
        let job = self.queue.pop(draft, lowest_priority, namespace)?;
        draft.begin_turn(&job);
        Some(job)
    }
}
