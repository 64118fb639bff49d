//! Receives the pieces of a job's output, each once, through changes of leader.

use std::{collections::BTreeMap, io};

use omega_client::{Client, Error};
use omega_proto::v1::{ReadLogsRequest, ReadLogsResponse};

use crate::reads::{RECONNECT_PAUSE, run_with_id};

/// The attempt that wrote a piece.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Source {
    pub(super) stage: String,
    pub(super) index: u32,
    attempt: u32,
}

impl Source {
    pub(super) fn of(piece: &ReadLogsResponse) -> Self {
        Self { stage: piece.stage.clone(), index: piece.index, attempt: piece.attempt }
    }
}

/// Gives each piece to `take`, until that fails. When the stream breaks it asks again and skips what
/// it has seen, which is not possible for a tail: that would start somewhere else.
pub(super) async fn read(
    client: &Client,
    job_id: u64,
    request: ReadLogsRequest,
    mut take: impl FnMut(ReadLogsResponse) -> io::Result<()>,
) -> Result<io::Result<()>, Error> {
    let request = ReadLogsRequest { job: Some(run_with_id(job_id)), ..request };
    let mut taken = BTreeMap::<Source, usize>::new();
    loop {
        let mut stream = client.read_logs(request.clone()).await?;
        let mut received = BTreeMap::<Source, usize>::new();
        let broken = loop {
            let mut piece = match stream.message().await {
                Ok(Some(piece)) => piece,
                Ok(None) => return Ok(Ok(())),
                Err(status) => break Error::from(status),
            };
            let received = received.entry(Source::of(&piece)).or_default();
            let taken = taken.entry(Source::of(&piece)).or_default();
            let repeated = (*taken - *received).min(piece.data.len());
            *received += piece.data.len();
            *taken = (*taken).max(*received);
            piece.data = piece.data.slice(repeated..);
            if let Err(error) = take(piece) {
                return Ok(Err(error));
            }
        };
        if !broken.is_transient() || request.tail_lines.is_some() {
            return Err(broken);
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
