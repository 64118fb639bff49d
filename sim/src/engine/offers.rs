//! The allocator of two-level scheduling. An offer is a cell whose free room is what is locked.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{Cell, Job, Node, Resources, limits::MAX_CLAIMS};
use omega_proto::v1::{self, Record, record::Kind};

use crate::Error;

const WHOLE_GPU: u64 = 1000;

/// The offers that are out, by desk.
#[derive(Default)]
pub(super) struct Allocator(BTreeMap<usize, Offer>);

struct Offer {
    cell: Cell,
    /// Whether it began as a snapshot. If not, it has only the nodes on which room was freed while
    /// such an offer was out. Either way, making it does not walk all nodes.
    is_whole: bool,
}

impl Allocator {
    /// Locks all the free room that no other offer holds. While another has nearly all of it,
    /// there is no offer until what is left could take a task of the job.
    pub(super) fn offer(
        &mut self,
        desk: usize,
        cell: &Cell,
        job: &Job,
    ) -> Result<Option<Cell>, Error> {
        let whole = self.0.values().find(|offer| offer.is_whole);
        let (mut offered, records) = match whole {
            None => (cell.clone(), self.without_locked(cell)),
            Some(whole) => {
                let freed = cell.changed_nodes(&whole.cell).filter_map(|id| cell.node(id));
                let rooms: Vec<_> = freed.filter_map(|it| Some((it, self.unlocked(it)?))).collect();
                let needs = job.spec().needs();
                let suffices =
                    |room: &Resources| needs.iter().all(|(it, need)| room.get(it) >= need);
                if !rooms.iter().any(|(_, room)| suffices(room)) {
                    return Ok(None);
                }
                let nodes = rooms.iter().map(|(node, room)| resized(node, room));
                (Cell::default(), nodes.chain(job_records(cell, job)).collect())
            }
        };
        let records = records.into_iter().map(|kind| Record { kind: Some(kind) }).collect();
        (offered.load(cell.revision(), cell.time_ms(), records))
            .map_err(|error| Error::Failed(format!("cannot make an offer: {error}")))?;
        self.0.insert(desk, Offer { cell: offered.clone(), is_whole: whole.is_none() });
        Ok(Some(offered))
    }

    pub(super) fn unlock(&mut self, desk: usize) {
        self.0.remove(&desk);
    }

    /// The nodes that are in other offers, each smaller by what those hold.
    fn without_locked(&self, cell: &Cell) -> Vec<Kind> {
        let locked: BTreeSet<_> =
            self.0.values().flat_map(|offer| offer.cell.nodes()).map(Node::id).collect();
        let shrink = |node: &Node| {
            let left =
                |name: &str| node.capacity().get(name).saturating_sub(self.locked(node, name));
            resized(node, &each_resource(node, left))
        };
        locked.into_iter().filter_map(|id| cell.node(id)).map(shrink).collect()
    }

    /// A node's free room that is in no offer, if it has any.
    fn unlocked(&self, node: &Node) -> Option<Resources> {
        let mut room = each_resource(node, |name| node.free(name));
        for locked in self.0.values().filter_map(|offer| offer.cell.node(node.id())) {
            room = each_resource(node, |name| room.get(name).saturating_sub(locked.free(name)));
        }
        let is_some = room.iter().next().is_some();
        is_some.then_some(room)
    }

    fn locked(&self, node: &Node, resource: &str) -> u64 {
        self.0.values().filter_map(|it| it.cell.node(node.id())).map(|it| it.free(resource)).sum()
    }
}

fn each_resource(node: &Node, amount: impl Fn(&str) -> u64) -> Resources {
    let mut resources = node.capacity().clone();
    (resources.cpu_millis, resources.memory_bytes) = (amount("cpu"), amount("memory"));
    resources.gpu_millis = amount("gpu") / WHOLE_GPU * WHOLE_GPU;
    resources.custom.iter_mut().for_each(|(name, units)| *units = amount(name));
    resources
}

fn resized(node: &Node, capacity: &Resources) -> Kind {
    Kind::Node(v1::NodeStatus {
        id: node.id().0,
        spec: Some(v1::NodeSpec { capacity: Some(capacity.into()), ..node.spec().clone() }),
        state: node.state().into(),
        epoch: node.epoch(),
        cordon: node.cordon().cloned(),
        ..Default::default()
    })
}

/// What a scheduler needs to know of a job in order to place it.
fn job_records(cell: &Cell, job: &Job) -> impl Iterator<Item = Kind> {
    let demand = cell.demand(job).take(MAX_CLAIMS).map(|task| {
        let (job_id, spec_version) = (task.job.0, job.spec().version());
        let (stage, start, end) = (task.stage, task.index, task.index + 1);
        Kind::Demand(v1::Demand { job_id, stage, spec_version, start, end })
    });
    let (spec, status) = (Kind::Spec(job.spec().into()), Kind::Job(job.status().clone()));
    [Kind::Cell(cell.info().clone()), spec, status].into_iter().chain(demand)
}
