//! The recent past: a few checkpoints and every change since the first, bounded in bytes.

use std::sync::Arc;

use bytes::Bytes;
use imbl::Vector;
use omega_cell::{Cell, Revision};
use omega_proto::v1::Change;
use prost::Message;

/// The history is dropped a checkpoint at a time, so at least three quarters of it is always there.
const CHECKPOINTS: usize = 4;
/// What a step costs beyond its change.
const STEP_OVERHEAD_BYTES: usize = 160;

/// One revision.
#[derive(Debug)]
pub struct Step {
    /// Its number.
    pub revision: Revision,
    /// Its time, since the Unix epoch.
    pub time_ms: u64,
    /// Who made it.
    pub actor: String,
    /// For a routine change, which has no event of its own, what kind it is.
    pub routine: Option<&'static str>,
    /// Its [`Change`], encoded once for all watchers.
    pub change: Bytes,
}

/// A clone costs the same at any size, so each view has its own and readers take no lock.
#[derive(Clone)]
pub struct History {
    /// Oldest first, and never empty.
    checkpoints: Arc<Vec<Cell>>,
    /// Every revision after the first checkpoint.
    steps: Vector<Arc<Step>>,
    bytes_since_checkpoint: usize,
}

impl History {
    pub(super) fn new(cell: Cell) -> Self {
        Self { checkpoints: Arc::new(vec![cell]), steps: Vector::new(), bytes_since_checkpoint: 0 }
    }

    /// `cell` is the state after the step.
    pub(super) fn push(&mut self, step: Step, cell: &Cell, budget_bytes: usize) {
        self.bytes_since_checkpoint += step.change.len() + STEP_OVERHEAD_BYTES;
        self.steps.push_back(Arc::new(step));
        if self.bytes_since_checkpoint < budget_bytes / CHECKPOINTS {
            return;
        }
        self.bytes_since_checkpoint = 0;
        let checkpoints = Arc::make_mut(&mut self.checkpoints);
        checkpoints.push(cell.clone());
        if checkpoints.len() > CHECKPOINTS {
            let dropped = checkpoints.remove(0);
            self.steps =
                self.steps.split_off((checkpoints[0].revision() - dropped.revision()) as usize);
        }
    }

    /// The oldest revision that can be read, or resumed from.
    pub fn oldest(&self) -> Revision {
        self.checkpoints[0].revision()
    }

    /// The steps after a revision, if it is within the history.
    pub fn after(&self, revision: Revision) -> Option<impl DoubleEndedIterator<Item = &Step>> {
        let from = usize::try_from(revision.checked_sub(self.oldest())?)
            .ok()
            .filter(|&from| from <= self.steps.len())?;
        Some((from..self.steps.len()).map(|at| &*self.steps[at]))
    }

    /// Rebuilds what a mirror saw at a revision, if it is within the history.
    pub fn at(&self, revision: Revision) -> Option<Cell> {
        let mut cell =
            self.checkpoints.iter().rev().find(|cell| cell.revision() <= revision)?.clone();
        for step in self.after(cell.revision())?.take_while(|step| step.revision <= revision) {
            cell.follow(Change::decode(step.change.clone()).ok()?).ok()?;
        }
        (cell.revision() == revision).then_some(cell)
    }
}
