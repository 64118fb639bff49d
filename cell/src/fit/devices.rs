//! The fixed rules by which a task gets its GPU devices and its ports.

use std::{ops::Range, sync::Arc};

use omega_proto::v1::Misfit as Rule;

use super::{Fit, Misfit};
use crate::{AttemptId, Cell, Node, NodeId, Spec, Usage, attempt::Devices};

/// Below the ports of aliases and of outgoing connections, and above the ports that programs are known by.
const PICKED_PORTS: Range<u32> = 20_000..30_000;

impl Fit {
    /// Picks the devices and ports of a task that fits. Named devices must be as many as it needs.
    pub(crate) fn pick_devices(
        &self,
        cell: &Cell,
        node: &Node,
        id: AttemptId,
        named: &[u32],
    ) -> Result<Devices, Misfit> {
        let (count, share) = self.spec.needs().gpu_shape();
        let mut gpus = Vec::new();
        if count > 0 {
            let usable = |&(free, device): &(u32, u32)| {
                free >= share && (named.is_empty() || named.contains(&device))
            };
            let mut fullest_first: Vec<_> = node.free_gpus().zip(0..).filter(usable).collect();
            fullest_first.sort_unstable();
            gpus.extend(fullest_first.iter().take(count).map(|&(_, device)| device));
        }
        if gpus.len() < count {
            return Err(Misfit::new(Rule::Full, "gpu"));
        }
        let ports = pick_ports(cell, &self.spec, node, &node.used, || first_try(cell, id))?;
        Ok(Devices { gpus, ports })
    }
}

pub(super) fn check_ports(
    cell: &Cell,
    spec: &Spec,
    node: &Node,
    used: &Usage,
) -> Result<(), Misfit> {
    pick_ports(cell, spec, node, used, || 0).map(drop)
}

fn pick_ports(
    cell: &Cell,
    spec: &Spec,
    node: &Node,
    used: &Usage,
    first: impl Fn() -> usize,
) -> Result<Vec<u32>, Misfit> {
    if spec.ports().is_empty() {
        return Ok(Vec::new());
    }
    let key = |id| (Arc::from(node.spec().address.as_str()), NodeId(id));
    let neighbours =
        cell.index.at_address.range(key(0)..=key(u32::MAX)).filter(|(_, id)| *id != node.id());
    let machine: Vec<_> =
        neighbours.filter_map(|&(_, id)| Some(&cell.node(id)?.used)).chain([used]).collect();
    let taken = |port| machine.iter().any(|used| used.holds_port(port)) || cell.is_exposed(port);

    let fixed = |number| spec.ports().iter().any(|port| port.number == number);
    let from = PICKED_PORTS.start + (first() % PICKED_PORTS.len()) as u32;
    let mut free = (from..PICKED_PORTS.end)
        .chain(PICKED_PORTS.start..from)
        .filter(|&port| !taken(port) && !fixed(port));
    (spec.ports().iter())
        .map(|port| match port.number {
            0 => free.next().ok_or_else(|| Misfit::new(Rule::Port, "")),
            number if taken(number) => Err(Misfit::new(Rule::Port, number.to_string())),
            number => Ok(number),
        })
        .collect()
}

/// Differs between attempts and between cells. A task that finds its port held by a program
/// outside the cell then gets another when it restarts.
fn first_try(cell: &Cell, id: AttemptId) -> usize {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    let parts = cell.info.cell_id.bytes().map(u64::from).chain([
        id.task.job.0,
        id.task.index.into(),
        id.number.into(),
    ]);
    (parts.fold(0, |hash, part| (hash ^ part).wrapping_mul(FNV_PRIME)) % PICKED_PORTS.len() as u64)
        as usize
}
