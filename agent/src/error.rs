//! Why an agent or a supervisor cannot go on.

use std::{
    io,
    path::{Path, PathBuf},
};

/// Why an agent or a supervisor cannot go on. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// A file or folder cannot be used.
    #[error("cannot {action} {path}: {cause}")]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    /// The operating system refused something else.
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
    /// Another agent has the data folder.
    #[error(
        "another agent is using the data folder {path}; \
         stop it, or give this agent a folder of its own"
    )]
    FolderInUse { path: PathBuf },
    /// The data folder was made for another cell.
    #[error(
        "the data folder {path} belongs to cell {expected}, but the store is that of cell {found}; \
         use the config file of the first, or an empty data folder"
    )]
    WrongCell { path: PathBuf, expected: String, found: String },
    /// The key is not one that an agent wrote.
    #[error("the key {path} is damaged; restore it, or remove it and give the node a new name")]
    DamagedKey { path: PathBuf },
    /// The journal is damaged in a way that a crash does not explain.
    #[error(
        "the journal {path} is damaged at byte {offset}; remove it to go on, \
         at the risk that a task which has just run here runs again"
    )]
    DamagedJournal { path: PathBuf, offset: usize },
    /// The journal was written by a release with another format.
    #[error(
        "the journal {path} has format {found}, which this release cannot read; \
         run the release that wrote it"
    )]
    JournalFormat { path: PathBuf, found: u32 },
    /// The store will not register the node, and trying again would not help.
    #[error("cannot register node {node}: {cause}; {advice}")]
    Refused { node: String, cause: omega_proto::v1::Error, advice: &'static str },
    /// The task user does not exist.
    #[error("there is no user {user} on this machine; create it, or name another with --task-user")]
    UnknownUser { user: String },
    /// The task user is not the agent's own, and the agent is not root.
    #[error("only root can run tasks as {user}; run the agent as root, or leave out --task-user")]
    NeedsRoot { user: String },
    /// The nodes were given more GPUs than this process may use.
    #[error(
        "{wanted} GPUs were asked for, but CUDA_VISIBLE_DEVICES lists {visible}; \
         ask for fewer, or unset it"
    )]
    TooFewGpus { wanted: usize, visible: usize },
    /// The supervisor cannot be started or understood.
    #[error("cannot use the node's supervisor: {cause}; see {log}")]
    Supervisor { cause: io::Error, log: PathBuf },
}

/// Says what a failed system call was for.
pub(crate) trait Context<T> {
    fn on_file(self, action: &'static str, path: &Path) -> Result<T, Error>;
    fn trying_to(self, action: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn on_file(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File { action, path: path.into(), cause: cause.into() })
    }

    fn trying_to(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|cause| Error::System { action, cause: cause.into() })
    }
}
