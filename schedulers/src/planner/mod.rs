//! One instance of a scheduler, with no I/O and no clock: snapshots in, transactions out.

mod commits;
mod interest;
mod line;
mod lot;
mod news;
mod parking;
mod queue;
mod share;

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
};

use commits::{Commit, Commits};
use interest::Interest;
use omega_cell::{Cell, JobId};
use omega_proto::v1::{CommitResponse, SchedulerSession, Transaction};
pub(crate) use queue::Queue;
use share::Share;

use crate::{Draft, Round, Scheduler, Settings, draft::Outcome};

/// One instance of a scheduler, with no I/O and no clock. The live runner, dry runs, tests and
/// simulators all drive a scheduler through it. The same seed and inputs give the same plans.
///
/// Call [`plan`](Self::plan) whenever the mirror changes, a commit is settled or
/// [`wake_at_ms`](Self::wake_at_ms) is reached. Send each plan as one commit, in order and one at
/// a time, and pass each answer to [`settled`](Self::settled).
pub struct Planner {
    scheduler: Box<dyn Scheduler>,
    draft: Draft,
    /// The snapshot that the scheduler was last given.
    previous: Cell,
    /// The scheduler is not called before this, after it has panicked with no job in hand.
    rest_until_ms: u64,
    last_panic: Option<String>,
    handed_out: Vec<JobId>,
    session: Session,
}

/// What a reset forgets.
#[derive(Default)]
struct Session {
    id: SchedulerSession,
    share: Share,
    mirror: Cell,
    queue: Queue,
    commits: Commits,
    /// Whether the draft shows just the mirror with the commits made on it.
    draft_is_current: bool,
    wake_at_ms: Option<u64>,
}

impl Planner {
    /// A planner that has seen nothing yet.
    pub fn new(scheduler: Box<dyn Scheduler>, settings: Settings, seed: u64) -> Self {
        Self {
            scheduler,
            draft: Draft::new(settings.clamped(), seed),
            previous: Cell::default(),
            rest_until_ms: 0,
            last_panic: None,
            handed_out: Vec::new(),
            session: Session::default(),
        }
    }

    /// Runs one round, if any job is worth a look, and answers with the transactions of one commit.
    ///
    /// In `fit` mode it plans one commit ahead of the one in flight, for other jobs. It plans
    /// nothing while the cell is paused or the snapshot does not hold the session.
    pub fn plan(
        &mut self,
        cell: &Cell,
        session: &SchedulerSession,
        now_ms: u64,
    ) -> Option<Vec<Transaction>> {
        self.handed_out.clear();
        if self.session.id != *session {
            self.session = Session { id: session.clone(), ..Session::default() };
        }
        let session = &mut self.session;
        session.wake_at_ms = None;
        let share = Share::of(cell, &session.id).filter(|_| !cell.info().paused)?;
        session.queue.interest = Interest::of(&*self.scheduler);
        session.follow(cell, share, now_ms);
        if !session.commits.allow_another(self.draft.settings()) {
            return None;
        }
        if now_ms < self.rest_until_ms {
            session.wake_at_ms = Some(self.rest_until_ms);
            return None;
        }
        session.wake_at_ms = session.queue.next_timer_ms();
        if !session.commits.is_empty() && !session.needs_round(now_ms) {
            return None;
        }

        let old = self.draft.cell().clone();
        let is_current = std::mem::replace(&mut session.draft_is_current, true);
        let snapshot =
            if is_current { old.clone() } else { session.commits.replay_on(cell, now_ms) };
        self.draft.begin(snapshot, session.commits.floor(), now_ms);
        session.queue.notice(&old, &mut self.draft);
        let Outcome { transactions, floor, turns, .. } = self.run_round(now_ms);

        let session = &mut self.session;
        if !transactions.is_empty() {
            session.commits.push(cell, transactions.clone(), floor);
        }
        let goes_on = !turns.is_empty() || now_ms < self.rest_until_ms;
        session.wake_at_ms = if goes_on && session.has_work() {
            Some(now_ms.max(self.rest_until_ms))
        } else {
            session.queue.next_timer_ms()
        };
        self.handed_out.extend(turns.into_keys());
        (!transactions.is_empty()).then_some(transactions)
    }

    /// The jobs that the scheduler took in the last call of [`plan`](Self::plan).
    pub fn handed_out(&self) -> &[JobId] {
        &self.handed_out
    }

    /// What the scheduler said when it last panicked. The planner goes on without that round.
    pub fn last_panic(&self) -> Option<&str> {
        self.last_panic.as_deref()
    }

    /// Runs a round that hands out just one job, for a caller that keeps the queue itself. Nothing
    /// is parked or remembered, so the plan need not be settled.
    pub fn plan_job(
        &mut self,
        cell: &Cell,
        session: &SchedulerSession,
        job: JobId,
        now_ms: u64,
    ) -> Vec<Transaction> {
        self.session = Session { id: session.clone(), ..Session::default() };
        cell.job(job).into_iter().for_each(|job| self.session.queue.want(job));
        self.draft.begin(cell.clone(), 0, now_ms);
        self.run_round(now_ms).transactions
    }

    /// Hears the answer to the oldest plan that has had none. Its jobs come back once a snapshot
    /// has reached the answer's revision.
    pub fn settled(&mut self, response: &CommitResponse) {
        self.session.commits.answer(response);
        self.session.wake_at_ms = Some(0);
    }

    /// Forgets every plan that is not settled and looks at all jobs afresh: for a new session, or
    /// after a commit whose fate is unknown.
    pub fn reset(&mut self) {
        self.session = Session { wake_at_ms: Some(0), ..Session::default() };
    }

    /// When to plan again even if nothing changes. It may be in the past.
    pub fn wake_at_ms(&self) -> Option<u64> {
        self.session.wake_at_ms
    }

    /// Why jobs wait, as the scheduler last said, oldest job first. It is a snapshot, and cheap.
    pub fn reasons(&self) -> impl Iterator<Item = (JobId, String)> + Clone + Send + Sync + use<> {
        let (reasons, mut next) = (self.session.queue.reasons.clone(), JobId(0));
        std::iter::from_fn(move || {
            let (&job, reason) = reasons.get_next(&next)?;
            next = JobId(job.0 + 1);
            Some((job, reason.clone()))
        })
    }

    /// Places some jobs round after round, as if every claim were accepted.
    pub(crate) fn rehearse(mut self, mut cell: Cell, jobs: &[JobId], most_claims: usize) -> Cell {
        jobs.iter().filter_map(|&id| cell.job(id)).for_each(|job| self.session.queue.want(job));
        let mut claims = 0;
        while claims < most_claims && self.session.has_work() {
            self.draft.begin(cell.clone(), 0, cell.time_ms());
            let outcome = self.run_round(cell.time_ms());
            cell = self.draft.cell().clone();
            for transaction in outcome.transactions {
                let id = JobId(transaction.job_id);
                self.session.queue.release(id, cell.job(id));
                cell.job(id).into_iter().for_each(|job| self.session.queue.wake_related(job));
                claims += transaction.claims.len();
            }
        }
        cell
    }

    /// Calls the scheduler on the draft that has begun, and files the jobs that got no claims.
    fn run_round(&mut self, now_ms: u64) -> Outcome {
        if !self.session.needs_round(now_ms) {
            return Outcome::default();
        }
        let snapshot = self.draft.cell().clone();
        let previous = std::mem::replace(&mut self.previous, snapshot.clone());
        let (scheduler, queue) = (&self.session.id.scheduler, &mut self.session.queue);
        queue.alarm_ms = None;
        let mut round =
            Round { scheduler, snapshot: &snapshot, previous: &previous, now_ms, queue };
        let schedule = || self.scheduler.schedule(&mut round, &mut self.draft);
        let result = catch_unwind(AssertUnwindSafe(schedule));
        let mut outcome = self.draft.finish();
        match result {
            Ok(()) => self.file_turns(&outcome, &snapshot, now_ms),
            Err(panic) => self.recover(&mut outcome, &*panic, now_ms),
        }
        outcome
    }

    fn file_turns(&mut self, outcome: &Outcome, snapshot: &Cell, now_ms: u64) {
        let (queue, cell) = (&mut self.session.queue, self.draft.cell());
        for (&id, turn) in &outcome.turns {
            match &turn.reason {
                Some(reason) => queue.reasons.insert(id, reason.clone()),
                None => queue.reasons.remove(&id),
            };
            let Some(job) = cell.job(id).filter(|_| turn.transaction.is_none()) else { continue };
            if let Some(mistake) = &turn.mistake {
                refuse(queue, cell, id, mistake, now_ms);
            } else if turn.crowded_out || (outcome.is_full && turn.reason.is_none()) {
                queue.release(id, Some(job));
            } else {
                // A time that has passed would make a hot loop.
                queue.park(cell, job, turn.retry_at_ms.map(|at_ms| at_ms.max(now_ms + 1)));
            }
        }
        // An eviction can free more room than its claim takes, and a gang's on other nodes too.
        let evicts =
            outcome.transactions.iter().flat_map(|it| &it.claims).any(|it| !it.victims.is_empty());
        let frees =
            cell.changed_reservations(snapshot).any(|it| snapshot.reservation(it).is_some());
        if evicts || frees {
            queue.notice(snapshot, &mut self.draft);
        }
    }

    /// Drops the claims of a round that panicked. The job in hand waits, and the others go again.
    fn recover(&mut self, outcome: &mut Outcome, panic: &dyn Any, now_ms: u64) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let reason = format!("the scheduler panicked: {text}");
        tracing::error!(scheduler = self.session.id.scheduler, "{reason}");

        self.last_panic = Some(text.into());
        outcome.transactions.clear();
        self.session.draft_is_current = false;
        let queue = &mut self.session.queue;
        outcome.turns.keys().for_each(|&id| queue.release(id, self.previous.job(id)));
        match outcome.latest {
            Some(job) => queue.back_off(job, now_ms, reason),
            None => self.rest_until_ms = now_ms + queue::back_off_ms(0),
        }
    }
}

impl Session {
    /// Whether a job is worth a look, and need not wait for a commit.
    fn has_work(&self) -> bool {
        let allowed = self.commits.floor()..=self.commits.ceiling();
        self.queue.next_priority().is_some_and(|priority| allowed.contains(&priority))
    }

    fn needs_round(&self, now_ms: u64) -> bool {
        self.has_work() || self.queue.alarm_ms.is_some_and(|at_ms| at_ms <= now_ms)
    }

    /// Brings the queue up to a new snapshot of the mirror.
    fn follow(&mut self, cell: &Cell, share: Share, now_ms: u64) {
        let old = std::mem::replace(&mut self.mirror, cell.clone());
        self.draft_is_current &= old.revision() == cell.revision();
        if self.share != share {
            self.share = share;
            let wanting = self.queue.interest.jobs(cell, &self.share.scheduler);
            self.queue.jobs().into_iter().chain(wanting).for_each(|job| self.review(job));
        } else {
            for id in cell.changed_jobs(&old) {
                self.review(id);
                let live = |cell: &Cell| cell.job(id).map(|job| job.counts().live);
                if let Some(job) = cell.job(id).filter(|_| live(cell) != live(&old)) {
                    self.queue.wake_related(job);
                }
            }
        }
        while let Some(commit) = self.commits.pop_seen(cell.revision()) {
            self.draft_is_current = false;
            self.release(&commit, now_ms);
        }
        self.queue.ring_timers(now_ms);
    }

    fn review(&mut self, id: JobId) {
        match self.share.wanting(&self.mirror, id, self.queue.interest) {
            Some(job) => self.queue.want(job),
            None => self.queue.forget(id),
        }
    }

    fn release(&mut self, commit: &Commit, now_ms: u64) {
        let mut results = commit.response.iter().flat_map(|response| &response.results);
        for transaction in &commit.transactions {
            let id = JobId(transaction.job_id);
            self.queue.release(id, self.share.wanting(&self.mirror, id, self.queue.interest));
            let mut refusals = results.next().into_iter().flat_map(|result| &result.refusals);
            match refusals.find(|refusal| refusal.invalid) {
                Some(refusal) => {
                    refuse(&mut self.queue, &self.mirror, id, &refusal.message, now_ms)
                }
                None => self.queue.pardon(id),
            }
        }
    }
}

/// Backs a job off after an invalid claim, which trying again at once would only repeat.
fn refuse(queue: &mut Queue, cell: &Cell, id: JobId, message: &str, now_ms: u64) {
    let reason = format!("the scheduler made an invalid claim: {message}");
    tracing::warn!(job = cell.job(id).map(|job| job.name()), "{reason}");
    queue.back_off(id, now_ms, reason);
}
