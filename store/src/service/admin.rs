//! The `Admin` service.

use std::collections::BTreeSet;

use omega_proto::{
    internal::{Resume, StoredToken, command::Action},
    v1::{admin_server::Admin, *},
};
use tokio::time::timeout;
use tonic::{Request, Response};

use super::{Api, Reply, answer, pages::page_by_name, streams::Stream};
use crate::{
    access::{Caller, hash},
    core::{
        Input,
        membership::{can_lead, can_spare},
    },
    limits::{IN_TOUCH_WAIT, LEADER_WAIT},
    network::Authority,
    replica::no_leader,
    storage::encode_state,
};

/// A secret that its caller chooses must be too long to guess, since its hash is a fast one.
const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 32..=128;

#[tonic::async_trait]
impl Admin for Api {
    async fn create_token(
        &self,
        request: Request<CreateTokenRequest>,
    ) -> Reply<CreateTokenResponse> {
        let (caller, request) = Caller::of(request)?;
        Ok(Response::new(self.make_token(caller.name(), request).await?))
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Reply<ListTokensResponse> {
        let (caller, request) = Caller::of(request)?;
        let cell = self.0.read(&caller, None).await?;
        let all = cell.tokens().map(|token| (token.name.as_str(), token));
        let (tokens, next_page_token) =
            page_by_name(request.page_size, &request.page_token, all, Clone::clone);
        Ok(Response::new(ListTokensResponse { tokens, next_page_token }))
    }

    async fn revoke_token(
        &self,
        request: Request<RevokeTokenRequest>,
    ) -> Reply<RevokeTokenResponse> {
        let (caller, RevokeTokenRequest { name, request_id }) = Caller::of(request)?;
        Ok(Response::new(RevokeTokenResponse {
            revision: self.act(&caller, request_id, Action::RevokeToken(name)).await?,
        }))
    }

    async fn add_member(&self, request: Request<AddMemberRequest>) -> Reply<AddMemberResponse> {
        let (caller, AddMemberRequest { address, request_id }) = Caller::of(request)?;
        let member_id = answer!(
            Member,
            self.0.write(caller.name(), request_id, Action::AddMember(address)).await?
        )
        .id;
        let (cell, Authority { certificate, key }) =
            (self.0.replica.cell(), self.0.peers.certificates.authority.clone());
        let (members, cell) = (self.members(&cell), Some(cell.info().clone()));
        Ok(Response::new(AddMemberResponse {
            member_id,
            cell,
            members,
            authority_certificate: certificate,
            authority_key: key,
            secrets_key: self.0.secrets_key.to_bytes(),
        }))
    }

    async fn remove_member(
        &self,
        request: Request<RemoveMemberRequest>,
    ) -> Reply<RemoveMemberResponse> {
        let (caller, RemoveMemberRequest { member_id, request_id }) = Caller::of(request)?;
        let (cell, in_touch) = (self.0.view(&caller).await?.state.cell, self.in_touch().await?);
        let others_vote =
            cell.members().any(|other| other.id != member_id && other.role() == MemberRole::Voter);
        if cell.member(member_id).is_some_and(|member| {
            others_vote && !member.leaving && !can_spare(&cell, member, &in_touch)
        }) {
            let message = format!(
                "without member {member_id} no majority would answer; first remove or restart the members that are down"
            );
            return Err(Error::new(Reason::WrongState, message).into());
        }
        Ok(Response::new(RemoveMemberResponse {
            revision: self.act(&caller, request_id, Action::RemoveMember(member_id)).await?,
        }))
    }

    async fn transfer_leader(
        &self,
        request: Request<TransferLeaderRequest>,
    ) -> Reply<TransferLeaderResponse> {
        let (caller, TransferLeaderRequest { member_id: id }) = Caller::of(request)?;
        let (cell, in_touch) = (self.0.view(&caller).await?.state.cell, self.in_touch().await?);
        let member = cell
            .member(id)
            .ok_or_else(|| Error::new(Reason::NotFound, format!("there is no member {id}")))?;
        if !can_lead(member, &in_touch) {
            return Err(Error::new(
                Reason::WrongState,
                format!("member {id} cannot lead: it is still catching up, is leaving, or does not answer"),
            )
            .into());
        }
        self.0.replica.tell(Input::HandOver(Some(id))).await;
        let mut standing = self.0.replica.standing.clone();
        let led = timeout(LEADER_WAIT, standing.wait_for(|standing| standing.leader == Some(id)))
            .await
            .is_ok_and(|led| led.is_ok());
        led.then(|| Response::new(TransferLeaderResponse {}))
            .ok_or_else(|| no_leader(&format!("member {id} did not take the lead")).into())
    }

    type BackupStream = Stream<BackupResponse>;

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<Self::BackupStream> {
        let (caller, _) = Caller::of(request)?;
        let state = self.0.view(&caller).await?.state;
        Ok(self.stream(&caller, &self.0.stopping, |_, sink| async move {
            for data in encode_state(&state) {
                sink.send(BackupResponse { revision: state.cell.revision(), data: data.into() })
                    .await;
            }
            Ok(())
        }))
    }

    async fn compare_agents(
        &self,
        request: Request<CompareAgentsRequest>,
    ) -> Reply<CompareAgentsResponse> {
        let cell = self.0.read(&Caller::of(request)?.0, None).await?;
        let paused = cell.info().paused;
        let compare = |node: &omega_cell::Node| {
            let mut difference = NodeDifference { node: node.name().into(), ..Default::default() };
            let Some(link) = self.0.links.get(node.id()) else {
                return node.is_ready().then_some(difference);
            };
            let running: BTreeSet<_> = link.running.iter().copied().collect();
            let listed: BTreeSet<_> =
                cell.attempts_on(node.id()).filter(|it| it.is_live()).map(|it| it.id()).collect();
            difference.attached = true;
            difference.unknown = running.difference(&listed).map(|&id| id.into()).collect();
            difference.missing = listed.difference(&running).map(|&id| id.into()).collect();
            (running != listed).then_some(difference)
        };
        let nodes = cell.nodes_after("").take_while(|_| paused).filter_map(compare).collect();
        Ok(Response::new(CompareAgentsResponse { paused, nodes }))
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<ResumeResponse> {
        let (caller, ResumeRequest { request_id }) = Caller::of(request)?;
        let cell = self.0.replica.cell();
        let node_lease_ms =
            cell.nodes().map(|node| node.spec().lease_ms).fold(self.0.terms.node_ms, u64::max);
        let incarnation = self.0.identity.incarnation.clone();
        let action = Action::Resume(Resume { incarnation, node_lease_ms });
        Ok(Response::new(ResumeResponse { revision: self.act(&caller, request_id, action).await? }))
    }

    async fn cordon_node(&self, request: Request<CordonNodeRequest>) -> Reply<CordonNodeResponse> {
        let (caller, mut request) = Caller::of(request)?;
        let request_id = std::mem::take(&mut request.request_id);
        Ok(Response::new(CordonNodeResponse {
            revision: self.act(&caller, request_id, Action::CordonNode(request)).await?,
        }))
    }

    async fn delete_node(&self, request: Request<DeleteNodeRequest>) -> Reply<DeleteNodeResponse> {
        let (caller, DeleteNodeRequest { name, request_id }) = Caller::of(request)?;
        Ok(Response::new(DeleteNodeResponse {
            revision: self.act(&caller, request_id, Action::DeleteNode(name)).await?,
        }))
    }

    async fn delete_quota(
        &self,
        request: Request<DeleteQuotaRequest>,
    ) -> Reply<DeleteQuotaResponse> {
        let (caller, DeleteQuotaRequest { namespace, request_id }) = Caller::of(request)?;
        Ok(Response::new(DeleteQuotaResponse {
            revision: self.act(&caller, request_id, Action::DeleteQuota(namespace)).await?,
        }))
    }
}

impl Api {
    /// Makes a write whose answer is only its revision.
    async fn act(&self, caller: &Caller, request_id: String, action: Action) -> Result<u64, Error> {
        Ok(answer!(Done, self.0.write(caller.name(), request_id, action).await?))
    }

    /// The members that answer this leader. One that has just been elected has yet to hear from some.
    async fn in_touch(&self) -> Result<BTreeSet<u64>, Error> {
        let (mut standing, members) =
            (self.0.replica.standing.clone(), self.0.replica.cell().members().count());
        _ = timeout(
            IN_TOUCH_WAIT,
            standing.wait_for(|standing| standing.in_touch.len() >= members),
        )
        .await;
        Some(standing.borrow().in_touch.clone())
            .filter(|ids| !ids.is_empty())
            .ok_or_else(|| no_leader("the leader is changing"))
    }

    pub(super) async fn make_token(
        &self,
        actor: &str,
        request: CreateTokenRequest,
    ) -> Result<CreateTokenResponse, Error> {
        let secret =
            if request.secret.is_empty() { omega_client::random_id() } else { request.secret };
        if !SECRET_LENGTHS.contains(&secret.len())
            || !secret.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
        {
            return Err(Error::new(
                Reason::Invalid,
                "give 32 to 128 letters, digits, '-' or '_', or leave it out",
            )
            .within("secret"));
        }
        let action = Action::CreateToken(StoredToken {
            token: request.token,
            secret_hash: hash(&secret).into(),
        });
        Ok(CreateTokenResponse {
            revision: answer!(Done, self.0.write(actor, request.request_id, action).await?),
            secret,
        })
    }
}
