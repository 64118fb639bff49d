//! What the simulator is asked to run: jobs, and the nodes that came with them.
//!
//! [`read()`] recognises a file by its content. Times are microseconds from the start of the run.

mod alibaba;
mod generate;
mod google;
mod job_list;
mod names;
mod notes;
mod number;
mod preset;
mod read;
mod swf;
mod table;
mod text;

use std::sync::Arc;

pub use generate::{Recipe, generate};
pub(crate) use job_list::write as write_job_list;
pub use notes::Note;
pub use preset::Preset;
pub use read::{read, read_nodes, read_pods};
pub(crate) use text::files;

pub(crate) const MILLI: u64 = 1000;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Microseconds in a second.
pub const SECOND: u64 = 1_000_000;

/// The duration of a task that outlasts any run. Add to it with `saturating_add`.
pub const FOREVER: u64 = u64::MAX;

/// Jobs to replay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// What it was read from.
    pub format: Format,
    /// In order of submission; those of one instant in the order of the file.
    pub jobs: Vec<Job>,
    /// The nodes that the input describes. Empty if the run's settings must supply them.
    pub nodes: Vec<Node>,
    /// What happens to those nodes, in order of time.
    pub node_events: Vec<NodeEvent>,
    /// When the recording stops, if it has tasks that are still running then.
    pub end_us: Option<u64>,
    /// What the reader skipped or repaired. Show these to the user.
    pub notes: Vec<Note>,
}

impl Workload {
    /// Jobs in any order, with no nodes of their own. The format decides a run's defaults, as it
    /// does for a file.
    pub fn new(format: Format, mut jobs: Vec<Job>) -> Self {
        jobs.sort_by_key(|job| job.submit_us);
        let (nodes, node_events, notes) = Default::default();
        Self { format, jobs, nodes, node_events, end_us: None, notes }
    }
}

/// A kind of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Omega's CSV of jobs, which is also what the generator makes.
    JobList,
    /// The Standard Workload Format. Its pool is one node, with a CPU for each processor and no
    /// memory. Each job is one task that needs all its CPUs.
    Swf,
    /// Google's trace of 2011.
    Google2011,
    /// Alibaba's list of pods. Each is a job of one task.
    PodList,
}

/// Identical tasks that are submitted together.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    /// When it is submitted.
    pub submit_us: u64,
    /// Which kind of scheduler takes it.
    pub class: Class,
    /// At least 1. For MapReduce, the map tasks.
    pub tasks: u32,
    /// What each task needs.
    pub needs: Amounts,
    /// The GPU models that it can use. `None` allows any.
    pub gpu_models: Option<Arc<[String]>>,
    /// How long its tasks, or map tasks, really run. A scheduler must never see this.
    pub durations: Durations,
    /// The time limit that its user asked for. No duration is longer.
    pub limit_us: Option<u64>,
    /// On the cell's scale of 0 to 399. `None` is the default of its class.
    pub priority: Option<u32>,
    /// Users are numbered from 1 as they appear. 0 is unknown.
    pub user: u32,
    /// Whether all tasks must start together.
    pub gang: bool,
    /// The rest of a job whose class is [`Class::MapReduce`].
    pub mapreduce: Option<Box<MapReduce>>,
}

impl Job {
    /// A job with no limit, priority, user or rules.
    pub fn new(submit_us: u64, class: Class, tasks: u32, needs: Amounts, duration_us: u64) -> Self {
        Self {
            submit_us,
            class,
            tasks,
            needs,
            gpu_models: None,
            durations: Durations::All(duration_us),
            limit_us: None,
            priority: None,
            user: 0,
            gang: false,
            mapreduce: None,
        }
    }
}

/// A kind of job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Class {
    /// Long-running, and placed with care.
    Service,
    /// Finite, and placed quickly.
    Batch,
    /// Map tasks and then reduce tasks, on a number of workers.
    MapReduce,
}

impl Class {
    /// Its name in files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::Batch => "batch",
            Self::MapReduce => "mapreduce",
        }
    }
}

/// What a task needs or a node has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Amounts {
    /// Thousandths of a CPU.
    pub cpu_millis: u64,
    /// Bytes of memory.
    pub memory_bytes: u64,
    /// Thousandths of a GPU: a share of one device below 1000, and whole devices from there.
    pub gpu_millis: u64,
}

impl Amounts {
    /// Thousandths of a CPU, bytes of memory and thousandths of a GPU.
    pub const fn new(cpu_millis: u64, memory_bytes: u64, gpu_millis: u64) -> Self {
        Self { cpu_millis, memory_bytes, gpu_millis }
    }
}

impl From<Amounts> for omega_cell::Resources {
    fn from(amounts: Amounts) -> Self {
        let mut resources = Self::default();
        resources.cpu_millis = amounts.cpu_millis;
        resources.memory_bytes = amounts.memory_bytes;
        resources.gpu_millis = amounts.gpu_millis;
        resources
    }
}

/// How long each task runs once it has been placed. A duration may be 0 or [`FOREVER`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Durations {
    /// The same for every task.
    All(u64),
    /// One for each task, by index.
    Each(Box<[u64]>),
}

impl Durations {
    /// The duration of the task with this index.
    pub fn of(&self, index: u32) -> u64 {
        match self {
            Self::All(duration) => *duration,
            Self::Each(durations) => durations.get(index as usize).copied().unwrap_or(FOREVER),
        }
    }
}

/// What a MapReduce job has beside its map tasks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MapReduce {
    /// Reduce tasks, which start when every map task has ended. There may be none.
    pub reducers: u32,
    /// How many tasks its user asked to have running at once. At least 1.
    pub workers: u32,
    /// How long the reduce tasks really run.
    pub reduce_durations: Durations,
}

impl MapReduce {
    /// Its reduce tasks all run for one time.
    pub fn new(workers: u32, reducers: u32, reduce_duration_us: u64) -> Self {
        Self { reducers, workers, reduce_durations: Durations::All(reduce_duration_us) }
    }
}

/// A node that the input describes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// Unique, and valid as the name of a node in a cell.
    pub name: String,
    /// What it has when it first joins.
    pub capacity: Amounts,
    /// Empty if it has no GPU, or none that is named.
    pub gpu_model: String,
    /// Whether it is there from the start. If not, an event adds it.
    pub present: bool,
}

impl Node {
    /// One that is there from the start, and names no GPU model.
    pub fn new(name: impl Into<String>, capacity: Amounts) -> Self {
        Self { name: name.into(), capacity, gpu_model: String::new(), present: true }
    }
}

/// A node joins, changes or leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeEvent {
    /// When.
    pub at_us: u64,
    /// Its index in [`Workload::nodes`].
    pub node: u32,
    /// What it has from now on, having joined if it was away. `None` if it leaves.
    pub capacity: Option<Amounts>,
}

impl NodeEvent {
    /// From a time on, the node with this index has a capacity, or with `None` is away.
    pub fn new(at_us: u64, node: u32, capacity: Option<Amounts>) -> Self {
        Self { at_us, node, capacity }
    }
}

/// The rows of a list, in the order of the file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct List<T> {
    /// At least one.
    pub items: Vec<T>,
    /// What the reader skipped or repaired. Show these to the user.
    pub notes: Vec<Note>,
}

/// What a pod asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Pod {
    /// Its resources.
    pub needs: Amounts,
    /// The GPU models that it can use, sorted. `None` allows any.
    pub gpu_models: Option<Arc<[String]>>,
}

impl Pod {
    /// One that can use any GPU model.
    pub fn new(needs: Amounts) -> Self {
        Self { needs, gpu_models: None }
    }
}
