//! A disk that can fill up, and lose power in the middle of a write.

use std::{cell::RefCell, io, rc::Rc};

use omega_cell::Cell;
use omega_proto::internal::StateChunk;
use omega_store::core::{Batch, Disk, Log, Point, State};

/// The member's core holds one clone, and the simulation another that outlives a crash.
#[derive(Clone, Default)]
pub(crate) struct SimulatedDisk(pub(crate) Rc<RefCell<Platter>>);

#[derive(Default)]
pub(crate) struct Platter {
    batches: Vec<Batch>,
    snapshot: (Point, Vec<StateChunk>),
    pub(crate) full: bool,
    /// The power fails during the next write. This says whether that write lands all the same.
    pub(crate) fails_in_next_write: Option<bool>,
    /// For a disk that lies: how many of the latest batches are not yet durable.
    pub(crate) unsynced: Option<usize>,
}

impl SimulatedDisk {
    /// Stores a state through its real encoding, unless a later one is there.
    pub(crate) fn save(&self, state: &State) {
        let mut platter = self.0.borrow_mut();
        if state.point.index >= platter.snapshot.0.index {
            platter.snapshot = (state.point, state.cell.state_chunks().collect());
        }
    }

    pub(crate) fn lose_power(&self) {
        let mut platter = self.0.borrow_mut();
        let durable = platter.batches.len().saturating_sub(platter.unsynced.unwrap_or(0));
        platter.batches.truncate(durable);
        platter.fails_in_next_write = None;
    }

    pub(crate) fn read_back(&self) -> Result<(Log, State), String> {
        let (platter, mut log, mut cell) = (self.0.borrow(), Log::default(), Cell::default());
        platter.batches.iter().try_for_each(|batch| log.add(batch.clone()))?;
        let (point, chunks) = &platter.snapshot;
        chunks
            .iter()
            .try_for_each(|chunk| cell.load_state(chunk.clone()))
            .map_err(|error| error.to_string())?;
        Ok((log, State { point: *point, cell }))
    }
}

impl Disk for SimulatedDisk {
    fn reserve(&mut self, _: usize) -> io::Result<()> {
        if self.0.borrow().full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let mut platter = self.0.borrow_mut();
        let failure = platter.fails_in_next_write.take();
        if failure != Some(false) {
            platter.batches.push(batch.clone());
        }
        failure.map_or(Ok(()), |_| Err(io::Error::other("the power failed")))
    }

    fn discard_through(&mut self, index: u64) -> io::Result<()> {
        let batches = &mut self.0.borrow_mut().batches;
        let covered = batches
            .iter()
            .take_while(|batch| batch.entries.iter().all(|entry| entry.index <= index))
            .count();
        batches.drain(..covered.min(batches.len().saturating_sub(1)));
        Ok(())
    }
}
