//! Carries Raft's messages and snapshots to the other members, each member's in order.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use omega_proto::internal::{RaftMessage, SnapshotPiece};
use protobuf::Message as _;
use raft::eraftpb::Message;
use tokio::{runtime::Handle, sync::mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::Peers;
use crate::{
    core::{Input, State},
    limits::MAX_QUEUED_MESSAGES,
    replica::Replica,
    storage::encode_state,
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
/// After a snapshot has failed, Raft would at once ask for another.
const SNAPSHOT_PAUSE: Duration = Duration::from_secs(1);
/// How far encoding runs ahead of the wire, in messages and in a snapshot's far larger pieces.
const MESSAGES_AHEAD: usize = 16;
const PIECES_AHEAD: usize = 2;

/// Used from the Raft thread, which it never blocks. Dropping it ends all deliveries.
pub(crate) struct Outbox {
    courier: Courier,
    runtime: Handle,
    queues: BTreeMap<u64, (mpsc::Sender<Message>, AbortOnDropHandle<()>)>,
    snapshots: BTreeMap<u64, AbortOnDropHandle<()>>,
}

#[derive(Clone)]
struct Courier {
    peers: Arc<Peers>,
    replica: Replica,
    own_address: String,
}

impl Outbox {
    pub(crate) fn new(
        peers: Arc<Peers>,
        replica: Replica,
        own_address: String,
        runtime: Handle,
    ) -> Self {
        let courier = Courier { peers, replica, own_address };
        Self { courier, runtime, queues: BTreeMap::new(), snapshots: BTreeMap::new() }
    }

    pub(crate) fn send(&mut self, message: Message) {
        let (queue, _) = self.queues.entry(message.to).or_insert_with_key(|&to| {
            let (queue, messages) = mpsc::channel(MAX_QUEUED_MESSAGES);
            (
                queue,
                AbortOnDropHandle::new(
                    self.runtime.spawn(self.courier.clone().deliver(to, messages)),
                ),
            )
        });
        _ = queue.try_send(message);
    }

    pub(crate) fn send_snapshot(&mut self, message: Message, state: State) {
        let (courier, to) = (self.courier.clone(), message.to);
        let sending = async move {
            let sent = courier.deliver_snapshot(&message, &state).await;
            if let Err(status) = &sent {
                tracing::warn!("cannot send a snapshot to member {to}: {}", status.message());
                tokio::time::sleep(SNAPSHOT_PAUSE).await;
            }
            courier.replica.tell(Input::SnapshotSent(to, sent.is_ok())).await;
        };
        self.snapshots.insert(to, AbortOnDropHandle::new(self.runtime.spawn(sending)));
    }
}

impl Courier {
    async fn connect(&self, to: u64) -> Result<super::PeerClient, Status> {
        let address = self.peers.address(&self.replica.cell(), to);
        self.peers
            .dedicated(&address.ok_or_else(|| Status::not_found("its address is not known"))?)
            .await
    }

    async fn deliver(self, to: u64, mut messages: mpsc::Receiver<Message>) {
        while let Some(first) = messages.recv().await {
            if let Err(status) = self.stream(to, first, &mut messages).await {
                tracing::debug!("cannot reach member {to}: {}", status.message());
            }
            self.replica.tell(Input::Unreachable(to)).await;
            tokio::time::sleep(RECONNECT_PAUSE).await;
            // What has gathered is stale. Raft sends again what is still needed.
            while messages.try_recv().is_ok() {}
        }
    }

    async fn stream(
        &self,
        to: u64,
        first: Message,
        messages: &mut mpsc::Receiver<Message>,
    ) -> Result<(), Status> {
        let mut client = self.connect(to).await?;
        let (wire, sent) = mpsc::channel(MESSAGES_AHEAD);
        let feed = async {
            let (mut next, mut sender_address) = (Some(first), self.own_address.clone());
            while let Some(message) = next {
                let message = RaftMessage {
                    message: encode(&message),
                    sender_address: std::mem::take(&mut sender_address),
                };
                _ = wire.send(message).await;
                next = messages.recv().await;
            }
        };
        tokio::select! {
            ended = client.deliver(ReceiverStream::new(sent)) => ended.map(drop),
            () = feed => Ok(()),
        }
    }

    async fn deliver_snapshot(&self, message: &Message, state: &State) -> Result<(), Status> {
        let mut client = self.connect(message.to).await?;
        let (wire, sent) = mpsc::channel(PIECES_AHEAD);
        let feed = async move {
            let mut message = encode(message);
            for data in encode_state(state) {
                if wire
                    .send(SnapshotPiece {
                        message: std::mem::take(&mut message),
                        data: data.into(),
                    })
                    .await
                    .is_err()
                {
                    break;
                }
            }
            Ok(())
        };
        tokio::try_join!(client.install_snapshot(ReceiverStream::new(sent)), feed).map(drop)
    }
}

/// Encoding fails only for a missing required field, and Raft's messages have none.
fn encode(message: &Message) -> Bytes {
    message.write_to_bytes().unwrap_or_default().into()
}
