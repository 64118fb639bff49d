//! The `Peer` service, which only members call.

use omega_proto::{
    internal::{peer_server::Peer, *},
    v1::{CreateTokenRequest, CreateTokenResponse},
};
use protobuf::Message as _;
use raft::eraftpb::Message;
use tonic::{Request, Response, Status, Streaming};

use super::{Api, Reply};
use crate::{OWN_ACTOR, core::Input, member::Lead, storage::read_state};

#[tonic::async_trait]
impl Peer for Api {
    async fn deliver(&self, request: Request<Streaming<RaftMessage>>) -> Reply<Delivered> {
        let mut messages = request.into_inner();
        while let Some(next) = self.0.stopping.run_until_cancelled(messages.message()).await
            && let Some(RaftMessage { message, sender_address }) = next?
        {
            let message = decode(&message)?;
            if !sender_address.is_empty() {
                self.0.peers.hear(message.from, sender_address);
            }
            self.0.replica.tell(Input::Message(message)).await;
        }
        Ok(Response::new(Delivered {}))
    }

    /// The snapshot is checked and made durable before Raft hears of it.
    async fn install_snapshot(
        &self,
        request: Request<Streaming<SnapshotPiece>>,
    ) -> Reply<Delivered> {
        let mut pieces = request.into_inner();
        let first = pieces.message().await?.unwrap_or_default();
        let message = decode(&first.message)?;
        let (snapshots, runtime) = (self.0.snapshots.clone(), tokio::runtime::Handle::current());
        let stopping = self.0.stopping.clone();
        let receiving = tokio::task::spawn_blocking(move || {
            // A stream that breaks off leaves a file that fails its check.
            let rest = std::iter::from_fn(|| {
                runtime.block_on(stopping.run_until_cancelled(pieces.message()))?.ok()?
            });
            let draft = snapshots.draft([first].into_iter().chain(rest).map(|piece| piece.data))?;
            let state = read_state(draft.path())
                .map_err(|_| Status::data_loss("the snapshot did not arrive whole"))?;
            snapshots.adopt(draft, state.point.index)?;
            Ok::<_, Status>(state)
        });
        let state = receiving.await.map_err(|error| Status::internal(error.to_string()))??;
        self.0.replica.tell(Input::Snapshot(message, state)).await;
        Ok(Response::new(Delivered {}))
    }

    async fn read_index(&self, _: Request<ReadIndexRequest>) -> Reply<ReadIndexResponse> {
        Ok(Response::new(ReadIndexResponse { index: self.0.replica.read_index().await? }))
    }

    async fn audit(&self, request: Request<AuditRequest>) -> Reply<AuditResponse> {
        let (id, cell) = (request.into_inner().member_id, self.0.replica.cell());
        Ok(Response::new(AuditResponse {
            supported_rules: omega_cell::RULES_VERSION,
            digests: self.0.replica.digests.lock().iter().cloned().collect(),
            removed: id <= cell.info().last_member_id && cell.member(id).is_none(),
        }))
    }

    async fn mint_token(&self, request: Request<CreateTokenRequest>) -> Reply<CreateTokenResponse> {
        let request = request.into_inner();
        Ok(Response::new(match self.0.lead().await? {
            Lead::Here => self.make_token(OWN_ACTOR, request).await?,
            Lead::There(_, address) => {
                self.0.peers.call(&address, async |mut peer| peer.mint_token(request).await).await?
            }
        }))
    }
}

fn decode(bytes: &[u8]) -> Result<Message, Status> {
    Message::parse_from_bytes(bytes).map_err(|error| Status::invalid_argument(error.to_string()))
}
