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

/// Messages of version 4, as a supervisor that is still running from then sends and expects them.
#[cfg(test)]
mod tests {
    use omega_proto::v1::Phase;
    use prost::Message;

    use super::*;
    use crate::{
        attempt::Outcome,
        driver::{Running, Status},
    };

    const ATTEMPT: AttemptKey = AttemptKey { job_id: 7, stage: 2, index: 3, number: 1 };
    const KEY: &[u8] = b"\x08\x07\x10\x02\x18\x03\x20\x01";

    #[test]
    fn the_greeting_and_the_events_of_version_4_are_understood() {
        let read = |parts: &[&[u8]]| ToAgent::decode(&parts.concat()[..]).unwrap();
        let status: &[u8] = &[b"\x0a\x0e\x0a\x08", KEY, b"\x10\x02\x1a\x00"].concat();
        let outcome: &[u8] = &[b"\x12\x10\x0a\x08", KEY, b"\x12\x00\x1a\x02ok"].concat();
        let (changed, ended) = (read(&[status]).event, read(&[outcome]).event);
        let head = b"\x7a\x2f\x08\x04\x12\x26\x0a\x12";
        let greeting =
            read(&[head, status, b"\x10\x01", outcome, b"\x1a\x03why"]).greeting.unwrap();

        let status = Status { attempt: ATTEMPT, phase: Phase::Running.into(), ..Status::default() };
        let outcome = Outcome { attempt: ATTEMPT, result: "ok".into(), ..Outcome::default() };
        assert_eq!(changed, Some(Event::Changed(status.clone())));
        assert_eq!(ended, Some(Event::Ended(outcome.clone())));
        assert_eq!((greeting.version, greeting.unconfined.as_deref()), (VERSION, Some("why")));
        let running = vec![Running { status, stop_first: true }];
        assert_eq!(greeting.inventory, Inventory { running, ended: vec![outcome] });
    }

    #[test]
    fn requests_keep_the_tags_of_version_4() {
        let read = |head: &[u8], rest: &[u8]| {
            ToSupervisor::decode(&[head, rest].concat()[..]).unwrap().request.unwrap()
        };
        let hello = read(b"\x0a\x02", b"\x08\x01");
        assert!(matches!(hello, Request::Hello(Hello { stop_when_gone: true })));
        let start = read(b"\x12\x0c\x0a\x0a\x0a\x08", KEY);
        assert!(matches!(start, Request::Start(launch) if launch.task.attempt == ATTEMPT));
        assert!(matches!(read(b"\x1a\x08", KEY), Request::Stop(ATTEMPT)));
        assert!(matches!(read(b"\x22\x08", KEY), Request::Release(ATTEMPT)));
        assert!(matches!(read(b"\x2a\x00", b""), Request::Quit(())));
        assert!(matches!(read(b"\x32\x08", KEY), Request::Retire(ATTEMPT)));
        assert!(matches!(read(b"\x38", b"\x09"), Request::Permit(9)));
    }
}
