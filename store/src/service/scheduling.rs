//! The `Scheduling` service.

use std::mem::take;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use omega_controllers::Holder;
use omega_proto::{
    internal::command::Action,
    v1::{scheduling_server::Scheduling, *},
};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::{Api, Reply, answer};
use crate::{access::Caller, limits::MAX_REASON_BYTES, member::Member, replica::no_leader};

#[tonic::async_trait]
impl Scheduling for Api {
    async fn register_scheduler(
        &self,
        request: Request<RegisterSchedulerRequest>,
    ) -> Reply<RegisterSchedulerResponse> {
        let (caller, mut request) = Caller::of(request)?;
        caller.check_scope(Role::Scheduler, &request.scheduler)?;
        let outcome = self
            .0
            .write(caller.name(), take(&mut request.request_id), Action::RegisterScheduler(request))
            .await?;
        Ok(Response::new(RegisterSchedulerResponse {
            session: Some(answer!(SchedulerSession, outcome)),
            lease_ms: self.0.terms.scheduler_ms,
        }))
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        let (caller, request) = Caller::of(request)?;
        if request.encoded_len() > MAX_REASON_BYTES {
            return Err(Error::new(
                Reason::TooLarge,
                format!("the limit is {MAX_REASON_BYTES} bytes"),
            )
            .within("reasons")
            .into());
        }
        let (leader, session) =
            (self.0.leader().await?, own_session(&caller, request.session.as_ref())?);
        self.0.replica.cell().instance_of(session)?;
        leader.sessions.renew(Holder::Scheduler(session.scheduler.clone(), session.epoch));
        if let Some(activity) = request.activity {
            let conflicts = self.0.replica.view().conflicts;
            conflicts.note_activity(&session.scheduler, activity, crate::now_ms());
        }
        leader.sessions.set_reasons(session.epoch, request.reasons);
        Ok(Response::new(HeartbeatResponse {}))
    }

    async fn commit(&self, request: Request<CommitRequest>) -> Reply<CommitResponse> {
        let (caller, request) = Caller::of(request)?;
        Ok(Response::new(commit(&self.0, &caller, request).await?))
    }

    type CommitStreamStream = BoxStream<'static, Result<CommitResponse, Status>>;

    async fn commit_stream(
        &self,
        request: Request<Streaming<CommitRequest>>,
    ) -> Reply<Self::CommitStreamStream> {
        let (caller, requests) = Caller::of(request)?;
        let open = (self.0.clone(), self.0.leader().await?, caller, requests);
        let answers = stream::try_unfold(open, async |mut open| {
            let (member, leader, caller, requests) = &mut open;
            let next = leader.over.run_until_cancelled(requests.message()).await;
            let Some(request) = next.ok_or_else(|| no_leader("this member no longer leads"))??
            else {
                return Ok(None);
            };
            caller.check_token(&member.replica.views.borrow().state.cell)?;
            Ok(Some((commit(member, caller, request).await?, open)))
        });
        Ok(Response::new(answers.boxed()))
    }

    async fn resign(&self, request: Request<ResignRequest>) -> Reply<ResignResponse> {
        let (caller, request) = Caller::of(request)?;
        let session = own_session(&caller, request.session.as_ref())?.clone();
        self.0.write(caller.name(), String::new(), Action::Resign(session)).await?;
        Ok(Response::new(ResignResponse {}))
    }
}

async fn commit(
    member: &Member,
    caller: &Caller,
    request: CommitRequest,
) -> Result<CommitResponse, Status> {
    own_session(caller, request.session.as_ref())?;
    Ok(answer!(
        Committed,
        member.write(caller.name(), String::new(), Action::Commit(request)).await?
    ))
}

fn own_session<'a>(
    caller: &Caller,
    session: Option<&'a SchedulerSession>,
) -> Result<&'a SchedulerSession, Error> {
    let session = session.ok_or_else(|| {
        Error::new(Reason::Invalid, "give the session from RegisterScheduler").within("session")
    })?;
    caller.check_scope(Role::Scheduler, &session.scheduler)?;
    Ok(session)
}
