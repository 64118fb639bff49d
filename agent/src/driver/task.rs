//! What an attempt runs, with its defaults filled in and its imports resolved.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use omega_proto::v1;

use crate::attempt::AttemptKey;

/// It may hold secrets, so it lives only in memory and on the supervisor's socket.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Task {
    #[prost(message, required, tag = "1")]
    pub attempt: AttemptKey,
    #[prost(string, tag = "2")]
    pub namespace: String,
    /// In the order in which they start. At least one is a main one, and those come last.
    #[prost(message, repeated, tag = "3")]
    pub processes: Vec<Process>,
    /// What its scratch folder starts with.
    #[prost(message, repeated, tag = "4")]
    pub files: Vec<File>,
    /// The user that its submitter is bound to, or empty.
    #[prost(string, tag = "5")]
    pub unix_user: String,
    #[prost(uint64, tag = "6")]
    pub stop_grace_ms: u64,
    /// For a gang, where each task is, by rank.
    #[prost(string, repeated, tag = "7")]
    pub peers: Vec<String>,
    /// Those that it asked for. The default cap on processes is not among them.
    #[prost(message, required, tag = "8")]
    pub limits: v1::Limits,
    #[prost(uint64, tag = "9")]
    pub stop_delay_ms: u64,
    /// Set for a task of a service or a system job.
    #[prost(uint64, optional, tag = "10")]
    pub ready_after_ms: Option<u64>,
    #[prost(bool, tag = "11")]
    pub stop_first: bool,
    /// With the numbers that the cell gave them.
    #[prost(message, repeated, tag = "12")]
    pub ports: Vec<v1::Port>,
    #[prost(string, tag = "13")]
    pub node_address: String,
    /// Lines for its log.
    #[prost(string, repeated, tag = "14")]
    pub notes: Vec<String>,
    /// Why it cannot start, if that is known already. The driver logs and reports it.
    #[prost(string, optional, tag = "15")]
    pub refusal: Option<String>,
    /// The rest is for containers.
    #[prost(string, tag = "16")]
    pub job: String,
    #[prost(message, required, tag = "17")]
    pub sandbox: v1::Sandbox,
    #[prost(message, repeated, tag = "18")]
    pub logins: Vec<Login>,
    /// Its GPUs, as the machine calls them.
    #[prost(string, repeated, tag = "19")]
    pub gpus: Vec<String>,
}

impl Task {
    pub(crate) fn is_contained(&self) -> bool {
        self.processes.iter().any(|process| process.container.is_some())
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Process {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(enumeration = "v1::ProcessKind", tag = "2")]
    pub kind: i32,
    #[prost(string, repeated, tag = "3")]
    pub command: Vec<String>,
    /// Its variables, but for the paths that the driver supplies.
    #[prost(btree_map = "string, message", tag = "4")]
    pub env: BTreeMap<String, Value>,
    /// Empty for the scratch folder.
    #[prost(string, tag = "5")]
    pub workdir: String,
    #[prost(message, required, tag = "6")]
    pub health: v1::Health,
    /// Its mounts include those of its imports.
    #[prost(message, optional, boxed, tag = "7")]
    pub container: Option<Box<v1::Container>>,
    /// More variables, whose values name those in `env` as `$(NAME)`.
    #[prost(btree_map = "string, string", tag = "8")]
    pub templates: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct File {
    /// Relative to its volume.
    #[prost(string, tag = "1")]
    pub path: String,
    /// A folder has none.
    #[prost(message, optional, tag = "2")]
    pub content: Option<Value>,
    #[prost(uint32, tag = "3")]
    pub mode: u32,
    /// Empty for the scratch folder.
    #[prost(string, tag = "4")]
    pub volume: String,
}

/// What a registry asks for.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Login {
    /// Its host, and perhaps the start of the images' paths.
    #[prost(string, tag = "1")]
    pub registry: String,
    #[prost(string, tag = "2")]
    pub username: String,
    #[prost(message, required, tag = "3")]
    pub password: Value,
}

/// The content of a variable or a file.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Value {
    #[prost(bytes = "bytes", tag = "1")]
    pub bytes: Bytes,
    #[prost(bool, tag = "2")]
    pub is_secret: bool,
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { bytes: text.into(), is_secret: false }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_secret { f.write_str("(secret)") } else { self.bytes.fmt(f) }
    }
}
