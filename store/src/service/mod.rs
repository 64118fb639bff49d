//! The gRPC services. The gate has already checked each call's role; they check its scope.

mod admin;
mod agents;
mod assignments;
mod cells;
mod configs;
mod conflicts;
mod dry_run;
mod events;
mod jobs;
mod logs;
mod pages;
mod peer;
mod progress;
mod reasons;
mod scheduling;
mod services;
mod status;
mod streams;
mod tasks;
mod usage;

use std::sync::Arc;

use omega_proto::{
    DESCRIPTOR, MAX_MESSAGE_BYTES,
    internal::{outcome::Kind, peer_server::PeerServer},
    v1::{
        self, Reason, admin_server::AdminServer, agents_server::AgentsServer,
        cells_server::CellsServer, configs_server::ConfigsServer, jobs_server::JobsServer,
        scheduling_server::SchedulingServer, services_server::ServicesServer,
    },
};
pub(crate) use streams::Sink;
use tonic::{Response, Status, service::Routes};
use tonic_health::ServingStatus;

use crate::{Error, limits::MAX_REQUEST_BYTES, member::Member};

/// Implements every service.
#[derive(Clone)]
struct Api(Arc<Member>);

type Reply<T> = Result<Response<T>, Status>;

/// All services, and the work of keeping the health service true.
pub(crate) fn routes(
    member: &Arc<Member>,
) -> Result<(Routes, impl Future<Output = ()> + use<>), Error> {
    let api = Api(member.clone());
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let broken = |error: tonic_reflection::server::Error| Error::Stopped(error.to_string());
    let (reporter, health) = tonic_health::server::health_reporter();
    let routes =
        Routes::new(JobsServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(
                SchedulingServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(
                AgentsServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(ServicesServer::new(api.clone()))
            .add_service(ConfigsServer::new(api.clone()))
            .add_service(CellsServer::new(api.clone()))
            .add_service(AdminServer::new(api.clone()))
            .add_service(PeerServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(health)
            .add_service(reflection().build_v1().map_err(broken)?)
            .add_service(reflection().build_v1alpha().map_err(broken)?)
            .prepare();

    let mut standing = member.replica.standing.clone();
    let reporting = async move {
        loop {
            let status = if standing.borrow_and_update().leader.is_some() {
                ServingStatus::Serving
            } else {
                ServingStatus::NotServing
            };
            for service in [
                "",
                "omega.v1.Jobs",
                "omega.v1.Services",
                "omega.v1.Configs",
                "omega.v1.Cells",
                "omega.v1.Scheduling",
                "omega.v1.Agents",
                "omega.v1.Admin",
            ] {
                reporter.set_service_status(service, status).await;
            }
            if standing.changed().await.is_err() {
                return;
            }
        }
    };
    Ok((routes, reporting))
}

/// Takes the answer out of an outcome of the kind that its command gives.
macro_rules! answer {
    ($kind:ident, $outcome:expr) => {
        match $outcome {
            omega_proto::internal::outcome::Kind::$kind(answer) => answer,
            other => return Err($crate::service::unexpected(&other).into()),
        }
    };
}
use answer;

fn unexpected(outcome: &Kind) -> v1::Error {
    v1::Error::new(
        Reason::Internal,
        format!("the command gave an outcome of another kind: {outcome:?}"),
    )
}
