//! Reserves room for a job that waits, and gives it up.

use std::collections::BTreeSet;

use omega_cell::{Fit, Job, JobId, NodeId, limits::MAX_CLAIMS};
use omega_proto::v1::Reservation;

use super::{ClaimError, Draft, sample::random_node};
use crate::{Search, limits::PROBES};

impl Draft {
    /// Reserves room for a job, in place of any that it has. A later claim of the job ends it.
    pub fn reserve(&mut self, job: JobId, reservation: Reservation) -> Result<(), ClaimError> {
        self.check_space(job, reservation.rooms.len())?;
        self.trial.reserve(job, &reservation).map_err(|it| self.refused(job, it))?;
        self.claims += reservation.rooms.len();
        self.transaction(job).reserve = Some(reservation);
        Ok(())
    }

    /// Gives up a job's reservation, if it has one.
    pub fn release(&mut self, job: JobId) -> Result<(), ClaimError> {
        self.check_space(job, 1)?;
        if self.cell().reservation(job).is_some() {
            self.trial.release(job);
            self.claims += 1;
            self.transaction(job).release = true;
        }
        Ok(())
    }

    /// Up to a number of nodes on which room for a task of a job could be reserved, however busy
    /// they are, and fewer only if there are no more. Those that it has reserved come first, then
    /// those with room, then any.
    pub fn reservable_nodes(&mut self, job: &Job, most: usize) -> Vec<NodeId> {
        let (cell, spec) = (self.trial.cell(), job.spec());
        let (mut seen, mut nodes) = (BTreeSet::new(), Vec::new());
        let mut gather = |ids: &mut dyn Iterator<Item = NodeId>| {
            let suits = |id| {
                cell.node(id).is_some_and(|it| Fit::check_reservable(cell, job, it, 1).is_ok())
            };
            let wanted = most - nodes.len();
            nodes.extend(ids.filter(|&id| seen.insert(id) && suits(id)).take(wanted));
        };
        let held = cell.reservation(job.id()).into_iter().flat_map(|it| &it.rooms);
        let first = random_node(cell, &mut self.rng);
        gather(&mut held.map(|room| NodeId(room.node_id)));
        gather(&mut self.room.free(cell, spec, Search::Wide, first));
        gather(&mut (0..PROBES).map(|_| random_node(cell, &mut self.rng)));
        gather(&mut self.room.large_enough(cell, spec, first));
        nodes
    }

    /// The store counts each node of a reservation as a claim.
    fn check_space(&mut self, job: JobId, claims: usize) -> Result<(), ClaimError> {
        self.close_gang();
        let turn = self.round.turns.get_mut(&job).ok_or(ClaimError::NotHandedOut)?;
        if self.claims + claims > MAX_CLAIMS {
            turn.crowded_out = true;
            return Err(ClaimError::RoundFull);
        }
        Ok(())
    }
}
