//! How an agent is set up.

use std::{net::IpAddr, path::PathBuf};

use omega_proto::v1;

/// The settings of one agent.
#[derive(Clone, Debug)]
pub struct Options {
    /// The node to register.
    pub node: v1::NodeSpec,
    /// The folder for its key, journal and logs. It is created if it is missing.
    pub data_dir: PathBuf,
    /// The `omega` binary. It is run as `PROGRAM supervisor DATA_DIR`, which must call
    /// [`supervise`](crate::supervise), and for tasks whose program is `omega`.
    pub program: PathBuf,
    /// Who the tasks run as.
    pub task_user: TaskUser,
    /// What becomes of the tasks when the agent goes.
    pub on_shutdown: OnShutdown,
    /// Where exposed ports are served. If empty, at the node's address and, unless that is on
    /// loopback, at 127.0.0.1.
    pub expose_on: Vec<IpAddr>,
    /// What `CUDA_VISIBLE_DEVICES` calls each of the node's GPUs. If empty, their own numbers.
    pub gpu_devices: Vec<String>,
    /// How it runs containers, if it does. `program` is then also run in containers of the node's own,
    /// as `PROGRAM helper ARGUMENTS`, which must call [`help_containers`](crate::help_containers).
    pub containers: Option<Containers>,
}

/// The settings of the driver for containers.
#[derive(Clone, Debug)]
pub struct Containers {
    /// Where this machine's engine is: `unix://PATH`, or `tcp://HOST:PORT` on loopback.
    pub engine: String,
    /// What containers may do to the node.
    pub allows: Vec<v1::HostAccess>,
}

/// Who tasks run as.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TaskUser {
    /// The agent's own user, even if that is root.
    Inherit,
    /// The Unix user with this name or number. Only root can name a user other than itself.
    Named(String),
    /// If the agent is root, the user that the job's submitter is bound to, or else an unprivileged
    /// uid for each namespace. If it is not, the agent's own user.
    #[default]
    PerNamespace,
}

/// What becomes of the tasks when their agent shuts down or is killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnShutdown {
    /// They are stopped, and the node leaves the cell.
    StopTasks,
    /// They keep running, and the next agent on the data folder adopts them.
    LeaveTasks,
}
