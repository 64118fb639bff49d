//! A node, and the room in use on it.

use std::{collections::BTreeMap, sync::Arc};

use omega_proto::v1;

use crate::{
    Abilities, Attempt, AttemptId, JobId, NodeId, Resources, Revision,
    limits::FAILURE_STREAK,
    resources::{Sign, WHOLE_GPU},
};

/// A machine that runs tasks.
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) declared: Arc<Declared>,
    pub(crate) used: Usage,
    /// Those that have not ended, in order.
    pub(crate) attempts: Arc<[AttemptId]>,
    pub(crate) stamps: Stamps,
    pub(crate) failures: Option<v1::NodeFailures>,
}

/// The part of a node that placements do not change. What the fit rule reads of every node comes
/// first, so that in a large cell it misses the cache once.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Declared {
    id: NodeId,
    pub(crate) max_tasks: u32,
    is_ready: bool,
    is_cordoned: bool,
    pub(crate) is_tainted: bool,
    abilities: Abilities,
    capacity: Resources,
    /// Its `spec` has been moved to the field below.
    status: v1::NodeStatus,
    spec: v1::NodeSpec,
}

/// When a node last changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stamps {
    pub(crate) placed: Revision,
    pub(crate) placed_by: Option<Arc<str>>,
    pub(crate) changed: Revision,
}

/// What a set of attempts holds.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    resources: Resources,
    tasks: u32,
    gpus: Vec<u32>,
    /// A mirror can see a port taken before it sees it freed, so this may hold one twice.
    ports: Vec<u32>,
}

impl Node {
    pub(crate) fn new(declared: Arc<Declared>) -> Self {
        let (used, attempts, stamps, failures) = Default::default();
        Self { declared, used, attempts, stamps, failures }
    }

    /// Its id.
    pub fn id(&self) -> NodeId {
        self.declared.id
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.spec().name
    }

    /// What it offers to containers.
    pub fn abilities(&self) -> Abilities {
        self.declared.abilities
    }

    /// What its agent declared.
    pub fn spec(&self) -> &v1::NodeSpec {
        &self.declared.spec
    }

    /// Its labels.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.spec().labels
    }

    /// Whether it is ready or lost.
    pub fn state(&self) -> v1::NodeState {
        self.declared.status.state()
    }

    /// Whether its agent holds a lease.
    pub fn is_ready(&self) -> bool {
        self.declared.is_ready
    }

    /// Why it is out of service, if it is.
    pub fn cordon(&self) -> Option<&v1::Cordon> {
        self.declared.is_cordoned.then(|| self.declared.status.cordon.as_ref())?
    }

    /// Whether its tasks, but for those of system jobs, are to leave it.
    pub fn is_draining(&self) -> bool {
        self.cordon().is_some_and(|cordon| cordon.drain)
    }

    /// The attempts that have failed at once on it since one last did well, if any have.
    #[doc(hidden)]
    pub fn failures(&self) -> Option<&v1::NodeFailures> {
        self.failures.as_ref()
    }

    /// Whether a job's tasks keep failing at once on it, so that they had better go elsewhere.
    pub fn keeps_failing(&self, job: JobId) -> bool {
        self.failures.is_some_and(|streak| streak.job_id == job.0 && streak.count >= FAILURE_STREAK)
    }

    /// The revision at which its agent last registered.
    pub fn epoch(&self) -> Revision {
        self.declared.status.epoch
    }

    /// The hash of the key that binds its name to its agent.
    #[doc(hidden)]
    pub fn key_hash(&self) -> &[u8] {
        &self.declared.status.key_hash
    }

    /// What it offers.
    pub fn capacity(&self) -> &Resources {
        &self.declared.capacity
    }

    /// What its live attempts hold.
    pub fn used(&self) -> &Usage {
        &self.used
    }

    /// How much of `cpu`, `memory`, `gpu` or a custom resource is free.
    pub fn free(&self, resource: &str) -> u64 {
        self.capacity().get(resource).saturating_sub(self.used.resources.get(resource))
    }

    /// The free thousandths of each GPU device.
    pub fn free_gpus(&self) -> impl Iterator<Item = u32> {
        self.used.free_gpus(self)
    }

    pub(crate) fn attempts_of(&self, job: JobId) -> &[AttemptId] {
        let rest = &self.attempts[self.attempts.partition_point(|id| id.task.job < job)..];
        &rest[..rest.partition_point(|id| id.task.job == job)]
    }

    pub(crate) fn list(&mut self, attempt: AttemptId, sign: Sign) {
        let (at, added, removed) = match (self.attempts.binary_search(&attempt), sign) {
            (Err(at), Sign::Plus) => (at, Some(attempt), 0),
            (Ok(at), Sign::Minus) => (at, None, 1),
            _ => return,
        };
        let (before, after) = (&self.attempts[..at], &self.attempts[at + removed..]);
        self.attempts = before.iter().chain(&added).chain(after).copied().collect();
    }

    pub(crate) fn status(&self) -> v1::NodeStatus {
        v1::NodeStatus { spec: Some(self.spec().clone()), ..self.declared.status.clone() }
    }
}

impl From<v1::NodeStatus> for Declared {
    fn from(mut status: v1::NodeStatus) -> Self {
        let spec = status.spec.take().unwrap_or_default();
        let capacity = spec.capacity.as_ref().map(Resources::from).unwrap_or_default();
        Self {
            id: NodeId(status.id),
            max_tasks: spec.max_tasks,
            is_ready: status.state() == v1::NodeState::Ready,
            is_cordoned: status.cordon.is_some(),
            abilities: Abilities::of_node(&spec),
            is_tainted: !spec.taints.is_empty(),
            capacity,
            status,
            spec,
        }
    }
}

impl Usage {
    /// The sum of their resources.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// How many they are.
    pub fn tasks(&self) -> u32 {
        self.tasks
    }

    pub(crate) fn holds_port(&self, port: u32) -> bool {
        self.ports.contains(&port)
    }

    pub(crate) fn free_gpus(&self, node: &Node) -> impl Iterator<Item = u32> + use<'_> {
        let used = self.gpus.iter().copied().chain(std::iter::repeat(0));
        used.take(node.capacity().gpu_shape().0).map(|used| (WHOLE_GPU as u32).saturating_sub(used))
    }

    /// Counts an attempt's resources, but not its devices and ports.
    pub(crate) fn adjust_totals(&mut self, attempt: &Attempt, sign: Sign) {
        self.resources.adjust(attempt.spec().needs(), sign);
        sign.count(&mut self.tasks, 1);
    }

    pub(crate) fn adjust(&mut self, attempt: &Attempt, sign: Sign) {
        self.adjust_totals(attempt, sign);
        let (_, share) = attempt.spec().needs().gpu_shape();
        for device in attempt.gpus().iter().map(|&device| device as usize) {
            self.gpus.resize(self.gpus.len().max(device + 1), 0);
            sign.count(&mut self.gpus[device], share);
        }
        for &port in attempt.ports() {
            if sign == Sign::Plus {
                self.ports.push(port);
            } else if let Some(at) = self.ports.iter().position(|&held| held == port) {
                self.ports.swap_remove(at);
            }
        }
    }
}
