//! The schedulers' view of the cell, which may be some time behind.

use std::collections::VecDeque;

use omega_cell::Cell;

pub(super) struct Mirror {
    delay_us: u64,
    shown: Cell,
    /// Snapshots on their way, with the times at which they arrive.
    coming: VecDeque<(u64, Cell)>,
}

impl Mirror {
    pub(super) fn new(delay_us: u64) -> Self {
        Self { delay_us, shown: Cell::default(), coming: VecDeque::new() }
    }

    pub(super) fn cell(&self) -> &Cell {
        &self.shown
    }

    pub(super) fn follow(&mut self, cell: &Cell, now_us: u64) {
        let latest = self.coming.back().map_or(&self.shown, |(_, cell)| cell);
        if latest.revision() != cell.revision() {
            self.coming.push_back((now_us + self.delay_us, cell.clone()));
        }
        while let Some((_, cell)) = self.coming.pop_front_if(|(at_us, _)| *at_us <= now_us) {
            self.shown = cell;
        }
    }

    pub(super) fn next_us(&self) -> Option<u64> {
        self.coming.front().map(|&(at_us, _)| at_us)
    }
}
