//! How an agent is set up.

use std::path::PathBuf;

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
}

/// Who tasks run as.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TaskUser {
    /// The agent's own user, even if that is root.
    Inherit,
    /// The Unix user with this name or number. Only root can name a user other than itself.
    Named(String),
    /// An unprivileged uid for each namespace if the agent is root, else the agent's own user.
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
