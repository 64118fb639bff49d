//! How much of the cell is in use, kept up to date from the nodes that change.

use omega_cell::{Cell, Node};

const RESOURCES: [&str; 2] = ["cpu", "memory"];

#[derive(Default)]
pub(super) struct Load {
    seen: Cell,
    totals: [Total; RESOURCES.len()],
}

#[derive(Default)]
struct Total {
    used: i128,
    capacity: i128,
}

impl Load {
    /// The share of CPU or of memory, whichever is greater, that is used on the nodes in service.
    pub(super) fn percent(&mut self, cell: &Cell) -> u64 {
        let seen = std::mem::replace(&mut self.seen, cell.clone());
        for id in cell.changed_nodes(&seen) {
            self.count(seen.node(id), -1);
            self.count(cell.node(id), 1);
        }
        let percents = self.totals.iter().map(|total| 100 * total.used / total.capacity.max(1));
        percents.max().unwrap_or(0) as u64
    }

    fn count(&mut self, node: Option<&Node>, sign: i128) {
        let Some(node) = node.filter(|it| it.is_ready() && it.cordon().is_none()) else { return };
        for (total, resource) in self.totals.iter_mut().zip(RESOURCES) {
            total.used += sign * i128::from(node.used().resources().get(resource));
            total.capacity += sign * i128::from(node.capacity().get(resource));
        }
    }
}
