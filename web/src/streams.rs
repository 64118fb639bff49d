//! The routes that keep answering, with one JSON value on each line.

use std::{collections::BTreeMap, convert::Infallible, future::ready};

use axum::{body::Body, http::header::CONTENT_TYPE, response::IntoResponse};
use futures::StreamExt;
use omega_proto::v1::{Error, ReadLogsRequest, Reason, WatchJobsRequest};
use omega_views::{form::Json, log::Log};
use serde_json::{Value, json};
use tonic::{Response, Status, Streaming};

use crate::{
    answer::{Answer, Refusal},
    call::Call,
};

pub(crate) async fn jobs(mut call: Call) -> Answer {
    let request = WatchJobsRequest { jobs: Vec::new(), filter: call.filter()? };
    by_line(
        call.jobs()?.watch_jobs(request).await?,
        |news| json!({"revision": news.revision, "jobs": news.jobs.json(), "removed": news.removed}),
    )
}

pub(crate) async fn logs(mut call: Call) -> Answer {
    let request = ReadLogsRequest {
        job: call.job(),
        stage: call.text("stage"),
        index: call.number("index")?,
        attempt: call.number("attempt")?.unwrap_or(0),
        tail_lines: call.number("tail")?,
        follow: call.flag("follow")?,
    };
    let mut unfinished = BTreeMap::<_, Vec<u8>>::new();
    by_line(call.jobs()?.read_logs(request).await?, move |piece| {
        let (mut log, attempt) =
            (Log::starting_with(&piece), (piece.stage, piece.index, piece.attempt));
        log.output = unfinished.remove(&attempt).unwrap_or_default();
        log.output.extend(piece.data);
        let rest = log.output.split_off(whole_characters(&log.output));
        unfinished.extend((!rest.is_empty()).then_some((attempt, rest)));
        log.unavailable = piece.unavailable;
        log.json()
    })
}

/// The length without a last character that the next piece may complete.
fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if is_cut { last.len() } else { 0 }
}

/// The status has been sent by the time that a stream fails, so its last line is the error.
fn by_line<T: Send + 'static>(
    response: Response<Streaming<T>>,
    mut show: impl FnMut(T) -> Value + Send + 'static,
) -> Answer {
    let lines = response.into_inner().scan(false, move |failed, message| {
        let has_ended = std::mem::replace(failed, message.is_err());
        let line = || format!("{}\n", message.map_or_else(|it| broken(it).json(), &mut show));
        ready((!has_ended).then(line).map(Ok::<_, Infallible>))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

/// An error with no reason is from the connection over which a follower passed the call on.
fn broken(status: Status) -> Refusal {
    match Error::from(status) {
        error if error.reason() != Reason::Unspecified => error.into(),
        _ => Error::new(Reason::NoLeader, "the leader went away; open the stream again").into(),
    }
}

#[test]
fn only_a_character_that_can_still_be_completed_is_held_back() {
    let pieces: [&[u8]; 5] = [b"", "aé".as_bytes(), b"a\xe2\x82", b"a\xff", b"\xe2a"];
    assert_eq!(pieces.map(whole_characters), [0, 3, 1, 2, 2]);
}
