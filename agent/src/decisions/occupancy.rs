//! Whether attempts that are being stopped are still in a newcomer's way.

use std::collections::HashMap;

use omega_proto::v1;

use crate::{gpus::MILLIS_PER_GPU, journal::Room};

/// The cell's cap for a node that names none.
const DEFAULT_MAX_TASKS: u32 = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Resource {
    Tasks,
    Cpu,
    Memory,
    Custom(String),
    Gpu(u32),
    Port(u32),
}

/// What the processes on a node really occupy.
pub(super) struct Occupancy<'a> {
    node: &'a v1::NodeSpec,
    uses: HashMap<Resource, Use>,
}

#[derive(Default)]
struct Use {
    amount: u64,
    will_fall: bool,
}

impl<'a> Occupancy<'a> {
    pub(super) fn new(node: &'a v1::NodeSpec) -> Self {
        Self { node, uses: HashMap::new() }
    }

    pub(super) fn add(&mut self, room: &Room, is_stopping: bool) {
        for (resource, amount) in amounts(room) {
            let used = self.uses.entry(resource).or_default();
            used.amount = used.amount.saturating_add(amount);
            used.will_fall |= is_stopping;
        }
    }

    /// Whether `room` needs something that is short until a stop completes. Any other shortage is
    /// for the cell to judge, since waiting would not cure it.
    pub(super) fn blocks(&self, room: &Room) -> bool {
        amounts(room).any(|(resource, amount)| {
            let used = self.uses.get(&resource).filter(|used| used.will_fall);
            used.is_some_and(|used| used.amount.saturating_add(amount) > self.capacity(&resource))
        })
    }

    fn capacity(&self, resource: &Resource) -> u64 {
        let offered = self.node.capacity.as_ref();
        match resource {
            Resource::Tasks if self.node.max_tasks == 0 => DEFAULT_MAX_TASKS.into(),
            Resource::Tasks => self.node.max_tasks.into(),
            Resource::Cpu => offered.map_or(0, v1::Resources::cpu_millis),
            Resource::Memory => offered.map_or(0, v1::Resources::memory_bytes),
            Resource::Custom(name) => {
                offered.and_then(|offered| offered.custom.get(name)).copied().unwrap_or(0)
            }
            Resource::Gpu(_) => MILLIS_PER_GPU,
            Resource::Port(_) => 1,
        }
    }
}

fn amounts(Room { resources, gpus, ports }: &Room) -> impl Iterator<Item = (Resource, u64)> {
    [
        (Resource::Tasks, 1),
        (Resource::Cpu, resources.cpu_millis()),
        (Resource::Memory, resources.memory_bytes()),
    ]
    .into_iter()
    .chain(resources.custom.iter().map(|(name, &amount)| (Resource::Custom(name.clone()), amount)))
    .chain(
        gpus.iter()
            .map(|&device| (Resource::Gpu(device), resources.gpu_millis().min(MILLIS_PER_GPU))),
    )
    .chain(ports.iter().map(|&port| (Resource::Port(port), 1)))
    .filter(|&(_, amount)| amount > 0)
}
