//! Stands before every call: checks its credential and its role, and passes it to the leader if
//! it must be served there. No body is read before that.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use omega_client::failed_to_connect;
use omega_proto::{
    LEADER_HEADER,
    v1::{Error, Reason, Role},
};
use tonic::{
    Status,
    body::Body,
    service::Routes,
    transport::server::{TcpConnectInfo, TlsConnectInfo},
};
use tower::{Service, ServiceExt};

use super::{
    Caller,
    caller::unknown_token,
    hash,
    rules::{Rule, rule},
};
use crate::{
    member::{Lead, Member},
    network::INCARNATION_HEADER,
    replica::no_leader,
};

/// Marks a call that has been passed on, so that it is not passed on again.
const PASSED_ON_HEADER: &str = "omega-passed-on";

#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) member: Arc<Member>,
    pub(crate) routes: Routes,
}

impl Service<Request<Body>> for Gate {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let gate = self.clone();
        Box::pin(async move { Ok(gate.serve(request).await.unwrap_or_else(Status::into_http)) })
    }
}

impl Gate {
    /// Its rare paths are boxed, or every call would allocate and copy their large futures.
    async fn serve(self, mut request: Request<Body>) -> Result<Response<Body>, Status> {
        let rule = rule(request.uri().path())
            .ok_or_else(|| Status::unimplemented("this cell has no such call"))?;
        match rule {
            Rule::Open => {}
            Rule::Members => self.check_member(&request)?,
            Rule::Anywhere(roles) | Rule::AtLeader(roles) => {
                let secret_hash = secret_hash(&request)?;
                let mut caller = self.identify(&secret_hash).await?;
                check_role(&caller, roles, request.uri().path())?;
                if let Rule::AtLeader(_) = rule {
                    if let Lead::There(leader, address) = self.member.lead().await? {
                        return Box::pin(self.pass_on(request, leader, address)).await;
                    }
                    // A new leader may not yet have applied the token's revocation.
                    self.member.leader().await?;
                    caller = self.identify(&secret_hash).await?;
                }
                request.extensions_mut().insert(caller);
            }
        }
        let Ok(response) = self.routes.oneshot(request).await;
        Ok(response)
    }

    fn check_member(&self, request: &Request<Body>) -> Result<(), Error> {
        // TLS has verified any certificate that was shown, and the authority signs only members'.
        let connection = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        if connection.and_then(TlsConnectInfo::peer_certs).is_none_or(|chain| chain.is_empty()) {
            return Err(Error::new(Reason::Unauthenticated, "only members make this call"));
        }
        if request
            .headers()
            .get(INCARNATION_HEADER)
            .is_none_or(|theirs| *theirs != self.member.identity.incarnation)
        {
            return Err(Error::new(
                Reason::Forbidden,
                "that member belongs to another incarnation of the cell",
            ));
        }
        Ok(())
    }

    async fn identify(&self, secret_hash: &[u8]) -> Result<Caller, Error> {
        let known = Caller::identify(&self.member.replica.views.borrow().state.cell, secret_hash);
        match known {
            Some(caller) => Ok(caller),
            // The token may be newer than what this member has applied.
            None => Caller::identify(&Box::pin(self.member.sync()).await?.state.cell, secret_hash)
                .ok_or_else(unknown_token),
        }
    }

    /// The leader checks the caller's token again: this member adds no credential of its own.
    async fn pass_on(
        &self,
        mut request: Request<Body>,
        leader: u64,
        address: String,
    ) -> Result<Response<Body>, Status> {
        if request.headers_mut().insert(PASSED_ON_HEADER, HeaderValue::from_static("1")).is_some() {
            return Err(no_leader("the leader is changing").into());
        }
        let channel = tokio::select! {
            channel = self.member.peers.shared(&address, false) => channel.ok(),
            () = self.member.deposed(leader) => None,
        };
        let out_of_reach = || no_leader("the leader cannot be reached");
        let channel = channel.ok_or_else(out_of_reach)?;
        let response = tokio::select! {
            biased;
            response = channel.oneshot(request) => match response.inspect_err(|_| self.member.peers.forget(&address)) {
                Err(error) if failed_to_connect(&error) => return Err(out_of_reach().into()),
                response => response.ok(),
            },
            () = self.member.deposed(leader) => None,
        };
        let mut response = response
            .ok_or_else(|| Error::new(Reason::OutcomeUnknown, "the leader did not answer"))?;
        response.headers_mut().extend(
            address
                .parse()
                .ok()
                .map(|address| (http::HeaderName::from_static(LEADER_HEADER), address)),
        );
        Ok(response)
    }
}

fn secret_hash(request: &Request<Body>) -> Result<Vec<u8>, Error> {
    let header = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|header| header.to_str().ok()?.split_once(' '));
    match header {
        Some((scheme, secret))
            if scheme.eq_ignore_ascii_case("bearer") && !secret.trim().is_empty() =>
        {
            Ok(hash(secret.trim()))
        }
        _ => Err(Error::new(
            Reason::Unauthenticated,
            "the call needs a token: send `authorization: Bearer TOKEN`",
        )),
    }
}

fn check_role(caller: &Caller, roles: &[Role], path: &str) -> Result<(), Error> {
    if caller.role() == Role::Admin || roles.contains(&caller.role()) {
        return Ok(());
    }
    let role = caller.role().as_str_name().trim_start_matches("ROLE_").to_lowercase();
    let call = path.rsplit('/').next().unwrap_or(path);
    Err(Error::new(
        Reason::Forbidden,
        format!("the token {} has the role {role}, which may not call {call}", caller.name()),
    ))
}
