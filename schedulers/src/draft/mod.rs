//! A round's claims, judged by the store's own rules, and the cell as if they were made.

mod draw;
mod place;
mod reserve;
mod sample;

use std::collections::BTreeMap;

use omega_cell::{AttemptId, Cell, Fit, Job, JobId, NodeId, TaskId, Trial, limits::MAX_CLAIMS};
use omega_proto::v1::{Claim, Refusal, Transaction};
use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::{
    Settings,
    limits::{REASON_BYTES, ROUND_JOBS},
    room::Room,
};

/// A round's claims, and the cell as if they were made.
///
/// Each job's claims become one transaction. A gang's claims must follow one another: unless they
/// cover it when the scheduler turns to another job, they are taken back.
pub struct Draft {
    settings: Settings,
    rng: StdRng,
    trial: Trial,
    room: Room,
    round: Outcome,
    claims: usize,
    /// The gang that is being placed, and the trial before its first claim.
    open_gang: Option<(JobId, Trial)>,
}

/// What a round came to.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) transactions: Vec<Transaction>,
    pub(crate) turns: BTreeMap<JobId, Turn>,
    /// The job that the scheduler turned to last.
    pub(crate) latest: Option<JobId>,
    /// The highest priority of a job that wants more than one round allows. Lower priorities wait
    /// for it, or they would take its room only to be evicted.
    pub(crate) floor: u32,
    pub(crate) is_full: bool,
}

/// What became of one job that the round handed out.
#[derive(Default)]
pub(crate) struct Turn {
    /// The position of its transaction.
    pub(crate) transaction: Option<usize>,
    pub(crate) reason: Option<String>,
    pub(crate) retry_at_ms: Option<u64>,
    /// Whether the round had no space for its claims.
    pub(crate) crowded_out: bool,
    /// Its priority, if it got all the tasks that its policy allowed and may have room for more.
    cut_short_at: Option<u32>,
    /// What was wrong with its last invalid claim.
    pub(crate) mistake: Option<String>,
}

/// Why a draft did not take a claim.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClaimError {
    /// The round, or the job's share of it, is full. The job will come back.
    #[error("this round has no space for more claims of the job")]
    RoundFull,
    /// The job did not come from this [`Round`](crate::Round).
    #[error("this round has not handed out the job")]
    NotHandedOut,
    /// The store would refuse it.
    #[error("{}", .0.message)]
    Refused(Refusal),
}

impl Draft {
    /// The cell as if the claims so far were committed.
    pub fn cell(&self) -> &Cell {
        self.trial.cell()
    }

    /// The fit rule for a job, and the cell that it is true of.
    pub fn fit(&mut self, job: JobId) -> Option<(&Fit, &Cell)> {
        self.trial.fit(job)
    }

    /// A seeded random source. A scheduler that uses no other can be replayed.
    ///
    /// ```
    /// use omega_schedulers::{Draft, rand::Rng};
    ///
    /// fn jitter_ms(draft: &mut Draft) -> u64 {
    ///     draft.rng().random_range(0..1000)
    /// }
    /// ```
    pub fn rng(&mut self) -> &mut impl Rng {
        &mut self.rng
    }

    /// The jobs that the round has handed out so far, by id.
    #[doc(hidden)]
    pub fn handed_out(&self) -> impl Iterator<Item = JobId> {
        self.round.turns.keys().copied()
    }

    /// A job's first task that is still in demand.
    pub fn next_task(&self, job: JobId) -> Option<TaskId> {
        self.cell().demand(self.cell().job(job)?).next()
    }

    /// Claims a node for a task, with no alternates and no victims.
    pub fn claim(&mut self, task: TaskId, node: NodeId) -> Result<AttemptId, ClaimError> {
        self.claim_with(task, Claim { node_id: node.0, ..Default::default() })
    }

    /// Makes any claim: with alternates, victims, GPU devices, a lower priority, or for a backup.
    /// The draft fills in the task's stage, index and spec version.
    pub fn claim_with(&mut self, task: TaskId, claim: Claim) -> Result<AttemptId, ClaimError> {
        self.turn_to(task.job)?;
        let job = self.cell().job(task.job).ok_or(ClaimError::NotHandedOut)?;
        let (spec_version, is_gang) = (job.spec().version(), job.spec().is_gang());
        let claim = Claim { stage: task.stage, index: task.index, spec_version, ..claim };
        if is_gang && self.open_gang.is_none() && self.cell().in_demand(task) {
            self.open_gang = Some((task.job, self.trial.clone()));
        }

        let before = (!claim.victims.is_empty()).then(|| self.cell().clone());
        let attempt =
            self.trial.claim(task.job, &claim).map_err(|it| self.refused(task.job, it))?;
        let cell = self.trial.cell();
        match before {
            Some(before) => self.room.mark_changed(cell.changed_nodes(&before)),
            None => self.room.mark_changed(cell.attempt(attempt).map(|it| it.node())),
        }
        self.transaction(task.job).claims.push(claim);
        self.claims += 1;
        Ok(attempt)
    }

    /// Says why the tasks of a job that the round has handed out wait. `omega explain` shows the
    /// first 256 bytes.
    pub fn wait(&mut self, job: JobId, reason: impl Into<String>) {
        let mut reason = reason.into();
        reason.truncate(reason.floor_char_boundary(REASON_BYTES));
        if let Some(turn) = self.round.turns.get_mut(&job) {
            turn.reason = Some(reason);
        }
    }

    /// Asks for a job that the round has handed out, and that gets no claims, to come back at a
    /// time, if nothing brings it back sooner.
    pub fn retry_at(&mut self, job: JobId, at_ms: u64) {
        if let Some(turn) = self.round.turns.get_mut(&job) {
            turn.retry_at_ms = Some(at_ms);
        }
    }

    /// Checks that a job may make one more claim.
    fn turn_to(&mut self, id: JobId) -> Result<(), ClaimError> {
        if self.open_gang.as_ref().is_some_and(|&(gang, _)| gang == id) {
            return Ok(());
        }
        self.close_gang();
        let (Some(turn), Some(job)) = (self.round.turns.get(&id), self.cell().job(id)) else {
            return Err(ClaimError::NotHandedOut);
        };
        let made = turn.transaction.map_or(0, |at| self.round.transactions[at].claims.len());
        let has_space = if job.spec().is_gang() {
            self.claims + job.unfinished() as usize <= MAX_CLAIMS
        } else {
            made < self.settings.job_claims
        };
        let priority = job.spec().priority();
        self.round.latest = Some(id);
        if has_space && !self.is_full() {
            return Ok(());
        }
        self.turn(id).crowded_out = true;
        self.round.floor = self.round.floor.max(priority);
        Err(ClaimError::RoundFull)
    }

    fn refused(&mut self, job: JobId, refusal: Refusal) -> ClaimError {
        if refusal.invalid {
            self.turn(job).mistake = Some(refusal.message.clone());
        }
        ClaimError::Refused(refusal)
    }

    fn transaction(&mut self, job: JobId) -> &mut Transaction {
        let next = self.round.transactions.len();
        let at = *self.turn(job).transaction.get_or_insert(next);
        if at == next {
            self.round.transactions.push(Transaction {
                job_id: job.0,
                snapshot_revision: self.cell().revision(),
                conflict_mode: self.settings.conflict_mode.into(),
                commit_mode: self.settings.commit_mode.into(),
                ..Transaction::default()
            });
        }
        &mut self.round.transactions[at]
    }

    /// Takes the open gang's claims back, unless they cover it.
    fn close_gang(&mut self) {
        let Some((id, before)) = self.open_gang.take() else { return };
        if self.cell().job(id).is_some_and(|job| job.counts().live >= job.unfinished()) {
            return;
        }
        self.show(before);
        let Some(at) = self.turn(id).transaction else { return };
        let gang = &mut self.round.transactions[at];
        self.claims -= std::mem::take(&mut gang.claims).len();
        if gang.reserve.is_none() && !gang.release {
            self.round.transactions.pop();
            self.turn(id).transaction = None;
        }
    }

    fn show(&mut self, trial: Trial) {
        self.room.mark_changed(trial.cell().changed_nodes(self.trial.cell()));
        self.trial = trial;
    }

    fn turn(&mut self, job: JobId) -> &mut Turn {
        self.round.turns.entry(job).or_default()
    }

    fn is_full(&self) -> bool {
        self.claims >= self.settings.round_claims
    }
}

/// The planner's side.
impl Draft {
    pub(crate) fn new(settings: Settings, seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        Self {
            settings,
            room: Room::new(rng.random()),
            rng,
            trial: Trial::new(Cell::default()),
            round: Outcome::default(),
            claims: 0,
            open_gang: None,
        }
    }

    /// Starts a round, which hands out no job below the priority `floor`.
    pub(crate) fn begin(&mut self, cell: Cell, floor: u32, now_ms: u64) {
        self.show(Trial::new(cell));
        self.trial.advance_to(now_ms);
        self.round = Outcome { floor, ..Outcome::default() };
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn room(&mut self) -> (&mut Room, &Cell) {
        (&mut self.room, self.trial.cell())
    }

    /// Nothing, if the round can take no more jobs.
    pub(crate) fn lowest_priority_to_hand_out(&mut self) -> Option<u32> {
        self.close_gang();
        (!self.is_full() && self.round.turns.len() < ROUND_JOBS).then_some(self.round.floor)
    }

    pub(crate) fn begin_turn(&mut self, job: &Job) {
        self.turn(job.id());
        self.round.latest = Some(job.id());
    }

    pub(crate) fn has_handed_out(&self, job: JobId) -> bool {
        self.round.turns.contains_key(&job)
    }

    pub(crate) fn finish(&mut self) -> Outcome {
        self.close_gang();
        // The store reserves after all claims, so it would bring back what a later claim has ended.
        // And it judges one job at a time, so room that was released and reserved again would not be
        // free for the jobs in between.
        let count = self.round.transactions.len();
        for (at, transaction) in self.round.transactions.iter_mut().enumerate() {
            let has_ended = self.trial.cell().reservation(JobId(transaction.job_id)).is_none();
            let was_lent = transaction.release && at + 1 < count;
            transaction.reserve.take_if(|_| has_ended || was_lent);
        }
        let cut_short = self.round.turns.values().filter_map(|turn| turn.cut_short_at);
        self.round.floor = cut_short.fold(self.round.floor, u32::max);
        self.round.is_full = self.is_full();
        self.claims = 0;
        std::mem::take(&mut self.round)
    }
}
