//! What an agent and its supervisor say to each other.
//!
//! A supervisor outlives upgrades of its agent, so fields may be added and never changed.

use crate::{
    attempt::AttemptKey,
    driver::{Event, Inventory, Task},
};

/// Raised when a new agent cannot work with an old supervisor.
pub(crate) const VERSION: u32 = 4;

#[derive(prost::Message)]
pub(crate) struct ToSupervisor {
    #[prost(oneof = "Request", tags = "1, 2, 3, 4, 5, 6, 7")]
    pub request: Option<Request>,
}

#[derive(prost::Oneof)]
pub(crate) enum Request {
    /// The first request. It is answered by a greeting.
    #[prost(message, tag = "1")]
    Hello(Hello),
    #[prost(message, boxed, tag = "2")]
    Start(Box<Launch>),
    #[prost(message, tag = "3")]
    Stop(AttemptKey),
    #[prost(message, tag = "4")]
    Release(AttemptKey),
    /// Stop every task and exit.
    #[prost(message, tag = "5")]
    Quit(()),
    #[prost(message, tag = "6")]
    Retire(AttemptKey),
    /// The deadline of stop-first attempts, in milliseconds since the machine booted.
    #[prost(uint64, tag = "7")]
    Permit(u64),
}

impl From<Request> for ToSupervisor {
    fn from(request: Request) -> Self {
        Self { request: Some(request) }
    }
}

#[derive(prost::Message)]
pub(crate) struct Hello {
    /// Whether the end of this connection means `Quit`.
    #[prost(bool, tag = "1")]
    pub stop_when_gone: bool,
}

#[derive(prost::Message)]
pub(crate) struct Launch {
    #[prost(message, required, tag = "1")]
    pub task: Task,
    /// Unless given, the supervisor's own.
    #[prost(message, optional, tag = "2")]
    pub user: Option<User>,
    /// The path that the program `omega` stands for.
    #[prost(bytes = "vec", tag = "3")]
    pub own_program: Vec<u8>,
    /// Where the container engine is.
    #[prost(string, tag = "4")]
    pub engine: String,
}

#[derive(Clone, prost::Message)]
pub(crate) struct User {
    #[prost(uint32, tag = "1")]
    pub uid: u32,
    #[prost(uint32, tag = "2")]
    pub gid: u32,
    #[prost(uint32, repeated, tag = "3")]
    pub groups: Vec<u32>,
}

/// The first holds a greeting, and each later one an event.
#[derive(prost::Message)]
pub(crate) struct ToAgent {
    #[prost(oneof = "Event", tags = "1, 2")]
    pub event: Option<Event>,
    #[prost(message, optional, tag = "15")]
    pub greeting: Option<Greeting>,
}

#[derive(prost::Message)]
pub(crate) struct Greeting {
    #[prost(uint32, tag = "1")]
    pub version: u32,
    #[prost(message, required, tag = "2")]
    pub inventory: Inventory,
    /// Why some limits are not enforced, if any are not.
    #[prost(string, optional, tag = "3")]
    pub unconfined: Option<String>,
}
