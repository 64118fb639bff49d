//! What all streamed answers share: back-pressure, and ending when they may not go on.

use std::sync::Arc;

use omega_proto::v1::Error;
use tokio::{sync::mpsc, time::timeout};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};

use super::Api;
use crate::{access::Caller, limits::LEADER_WAIT, member::Member, replica::no_leader};

/// What a reader that has stalled holds in memory. Each message can be a page or more.
const MESSAGES_AHEAD: usize = 2;

pub(super) type Stream<T> = ReceiverStream<Result<T, Status>>;

/// The sending end of a stream.
#[derive(Clone)]
pub(crate) struct Sink<T>(mpsc::Sender<Result<T, Status>>);

impl<T> Sink<T> {
    /// Waits while the reader is behind. If the reader has gone, the stream's work is about to be dropped.
    pub(crate) async fn send(&self, message: T) {
        _ = self.0.send(Ok(message)).await;
        // Work that never has to wait must still let itself be dropped.
        tokio::task::consume_budget().await;
    }
}

impl Api {
    /// Runs `work` until it ends, its reader goes, it is [cut off](cut_off), or `until` is cancelled.
    pub(super) fn stream<T, F>(
        &self,
        caller: &Caller,
        until: &CancellationToken,
        work: impl FnOnce(Arc<Member>, Sink<T>) -> F,
    ) -> Response<Stream<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(MESSAGES_AHEAD);
        let (member, caller, until) = (self.0.clone(), caller.clone(), until.clone());
        let work = work(member.clone(), Sink(sender.clone()));
        tokio::spawn(async move {
            let ended = tokio::select! {
                biased;
                () = sender.closed() => Ok(()),
                () = until.cancelled() => Err(no_leader("the member that served this is stopping, or no longer leads")),
                error = cut_off(&member, &caller) => Err(error),
                ended = work => ended,
            };
            if let Err(error) = ended {
                // A stream that ends without its error would pass for complete, so this waits for the reader.
                _ = sender.send(Err(error.into())).await;
            }
        });
        Response::new(receiver.into())
    }
}

/// Completes when a long call must end: its token is revoked, or this member has lost touch with
/// the leader and would only grow stale.
pub(super) async fn cut_off(member: &Member, caller: &Caller) -> Error {
    let (mut access, mut standing) =
        (member.replica.access.clone(), member.replica.standing.clone());
    let revoked = async {
        loop {
            let allowed = caller.check_token(&member.replica.views.borrow().state.cell);
            match allowed {
                Err(error) => return error,
                Ok(()) if access.changed().await.is_err() => {
                    return no_leader("this member is stopping");
                }
                Ok(()) => {}
            }
        }
    };
    let leaderless = async {
        while standing.wait_for(|standing| standing.leader.is_none()).await.is_ok()
            && timeout(LEADER_WAIT, standing.wait_for(|standing| standing.leader.is_some()))
                .await
                .is_ok()
        {}
        no_leader("this member has lost touch with the leader")
    };
    tokio::select! {
        error = revoked => error,
        error = leaderless => error,
    }
}
