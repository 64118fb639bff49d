//! A private copy of the cell, on which claims are judged by the store's own rules.

use omega_proto::v1::{Claim, ConflictMode, Refusal, RefusalReason, Reservation};

use crate::{
    AttemptId, Cell, Fit, JobId,
    apply::{Edit, Placer},
};

/// A snapshot with claims made on it. Cloning it is cheap, and a way to take claims back.
#[derive(Clone, Debug)]
pub struct Trial {
    cell: Cell,
    /// For the job that was asked about last. Claims of any other job make it stale.
    placer: Option<Placer>,
}

impl Trial {
    /// Starts from a snapshot, which stays as it is.
    pub fn new(cell: Cell) -> Self {
        Self { cell, placer: None }
    }

    /// Moves its clock on, which decides what may run before a reservation starts.
    pub fn advance_to(&mut self, now_ms: u64) {
        (self.cell.time_ms, self.placer) = (self.cell.time_ms.max(now_ms), None);
    }

    /// Judges a reservation as the store would, and makes it in place of any that the job has.
    pub fn reserve(&mut self, job: JobId, reservation: &Reservation) -> Result<(), Refusal> {
        let now_ms = self.cell.time_ms;
        Edit::new(&mut self.cell, "", now_ms).reserve(job, reservation)
    }

    /// Gives up a job's reservation.
    pub fn release(&mut self, job: JobId) {
        let now_ms = self.cell.time_ms;
        Edit::new(&mut self.cell, "", now_ms).release(job);
    }

    /// The cell as if the claims were committed. Its revision is still the snapshot's.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// The fit rule for a job, and the cell that it is true of.
    pub fn fit(&mut self, job: JobId) -> Option<(&Fit, &Cell)> {
        let placer = prepare(&mut self.placer, &self.cell, job)?;
        Some((&placer.fit, &self.cell))
    }

    /// Judges a claim as the store would if nothing changed meanwhile, and makes it. What is
    /// asked of a whole transaction is not judged: that the job is active and the scheduler's own,
    /// and that its claims cover a gang.
    pub fn claim(&mut self, job: JobId, claim: &Claim) -> Result<AttemptId, Refusal> {
        let placer = prepare(&mut self.placer, &self.cell, job).ok_or_else(|| Refusal {
            reason: RefusalReason::JobEnded.into(),
            message: format!("there is no job {job}"),
            ..Default::default()
        })?;
        let now_ms = self.cell.time_ms;
        let placed = placer.claim(&mut Edit::new(&mut self.cell, "", now_ms), claim);
        placed
            .map(|placed| placed.attempt)
            .map_err(|refusal| Refusal { node_id: claim.node_id, ..refusal })
    }
}

fn prepare<'a>(placer: &'a mut Option<Placer>, cell: &Cell, job: JobId) -> Option<&'a mut Placer> {
    if placer.as_ref().is_none_or(|placer| placer.fit.spec().job() != job) {
        *placer =
            Some(Placer::new(cell, cell.job(job)?, ConflictMode::Fit, cell.revision, cell.time_ms));
    }
    placer.as_mut()
}
