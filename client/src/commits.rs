//! Sends a session's commits over one stream, and falls back on calls when that fails.

use futures::stream;
use omega_proto::{
    MAX_MESSAGE_BYTES,
    v1::{CommitRequest, CommitResponse, scheduling_client::SchedulingClient},
};
use parking_lot::Mutex;
use tokio::{sync::mpsc, time::timeout};
use tonic::Streaming;

use crate::{Client, Error};

/// Does what [`Client::commit`] does for a series of commits, at less cost to both sides.
pub struct Commits {
    client: Client,
    /// It is taken out for each exchange, so one that is abandoned leaves no answer for the next.
    stream: Mutex<Option<Stream>>,
}

struct Stream {
    requests: mpsc::Sender<CommitRequest>,
    responses: Streaming<CommitResponse>,
}

impl Commits {
    /// It opens its stream at the first commit.
    pub fn new(client: Client) -> Self {
        Self { client, stream: Mutex::new(None) }
    }

    /// Commits, and waits for the answer. The request's sequence number makes a repeat safe.
    pub async fn send(&self, request: &CommitRequest) -> Result<CommitResponse, Error> {
        if let Ok(Some(response)) = timeout(self.client.patience(), self.exchange(request)).await {
            return Ok(response);
        }
        let mut answer = Box::pin(self.client.commit(request.clone())).await;
        if let Err(Error::Unreachable { may_have_happened, .. }) = &mut answer {
            *may_have_happened = true;
        }
        answer
    }

    async fn exchange(&self, request: &CommitRequest) -> Option<CommitResponse> {
        let kept = self.stream.lock().take();
        let mut stream = match kept {
            Some(stream) => stream,
            None => Box::pin(self.open()).await.ok()?,
        };
        stream.requests.send(request.clone()).await.ok()?;
        let response = stream.responses.message().await.ok()??;
        *self.stream.lock() = Some(stream);
        Some(response)
    }

    async fn open(&self) -> Result<Stream, Error> {
        let (requests, mut queue) = mpsc::channel(1);
        let opening = self.client.call_once(|transport| async move {
            SchedulingClient::new(transport)
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .commit_stream(stream::poll_fn(move |context| queue.poll_recv(context)))
                .await
        });
        Ok(Stream { requests, responses: opening.await? })
    }
}
