//! Real members on loopback, and the few things that most tests do with them.

mod agent;
mod cell;
pub(crate) mod files;
mod line;
mod member;
mod relay;
mod requests;
mod scheduler;

use std::{fmt::Debug, time::Duration};

pub(crate) use agent::{Agent, node};
pub(crate) use cell::{LiveCell, channel, forgetful, options};
pub(crate) use line::{Line, assignments};
use omega_proto::v1::{Error, Reason};
pub(crate) use relay::Relay;
pub(crate) use requests::*;
pub(crate) use scheduler::{Instance, built_in};

/// Far beyond what any step takes on a busy machine.
pub(crate) const DEADLINE: Duration = Duration::from_secs(90);
/// The patience of a client that is expected to give up.
pub(crate) const BRIEFLY: Duration = Duration::from_millis(300);

/// Awaits something that must happen.
pub(crate) async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.unwrap_or_else(|_| panic!("timed out: {what}"))
}

/// Asks until there is an answer.
pub(crate) async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    soon(what, asking).await
}

/// Asserts that the cell refused a call for a reason, and gives its words.
#[track_caller]
pub(crate) fn refused<T: Debug>(answer: Result<T, omega_client::Error>, reason: Reason) -> Error {
    match answer {
        Err(omega_client::Error::Refused(error)) if error.reason() == reason => error,
        other => panic!("expected {reason:?}, got {other:?}"),
    }
}

/// Asserts that the client gave up, and tells whether it says that the write may have happened.
#[track_caller]
pub(crate) fn gave_up<T: Debug>(answer: Result<T, omega_client::Error>) -> bool {
    match answer {
        Err(omega_client::Error::Unreachable { may_have_happened, .. }) => may_have_happened,
        other => panic!("expected the client to give up, got {other:?}"),
    }
}

/// Asserts that a message holds each of some phrases.
#[track_caller]
pub(crate) fn says(message: &impl ToString, phrases: &[&str]) {
    let message = message.to_string();
    assert!(phrases.iter().all(|it| message.contains(it)), "{message:?} lacks one of {phrases:?}");
}

/// Reads a stream to its end, which must be an error.
pub(crate) async fn last_words<T>(mut stream: tonic::Streaming<T>) -> Error {
    loop {
        match soon("the stream ends", stream.message()).await {
            Ok(message) => assert!(message.is_some(), "the stream ended as if it were complete"),
            Err(status) => return status.into(),
        }
    }
}
