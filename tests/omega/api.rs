//! The gRPC API, through the generated stubs and nothing of Omega's client.

use omega_proto::v1::{document::Kind, jobs_client::JobsClient, *};
use tonic::{Code, Request, transport::Channel};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::harness::{Sandbox, block_on, job_ref};

async fn connect(cell: &Sandbox) -> Channel {
    let address = format!("http://{}", cell.config().members[0]);
    Channel::from_shared(address).unwrap().connect().await.unwrap()
}

fn signed<T>(cell: &Sandbox, message: T) -> Request<T> {
    let mut request = Request::new(message);
    let bearer = format!("Bearer {}", cell.config().token);
    request.metadata_mut().insert("authorization", bearer.parse().unwrap());
    request
}

fn submission(name: &str, script: &str) -> ApplyRequest {
    let command = ["sh", "-c", script].map(String::from).into();
    let task = Some(TaskSpec { command, ..Default::default() });
    let job = JobSpec { name: name.into(), task, ..Default::default() };
    let documents = vec![Document { kind: Some(Kind::Job(job)), ..Default::default() }];
    ApplyRequest { documents, request_id: format!("submit-{name}"), ..Default::default() }
}

#[test]
fn a_submitter_submits_waits_and_reads_logs() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    block_on(async {
        let mut jobs = JobsClient::new(connect(&cell).await);
        let request = submission("hello", "echo hello");
        let applied = jobs.apply(signed(&cell, request.clone())).await.unwrap().into_inner();
        assert_eq!(jobs.apply(signed(&cell, request)).await.unwrap().into_inner(), applied);

        let waited = jobs.wait_job(signed(&cell, WaitJobRequest { job: job_ref("hello") })).await;
        let job = waited.unwrap().into_inner().job.unwrap();
        assert_eq!((job.id, job.state()), (applied.results[0].job_id, State::Succeeded));

        let request = ReadLogsRequest { job: job_ref("hello"), ..Default::default() };
        let mut pieces = jobs.read_logs(signed(&cell, request)).await.unwrap().into_inner();
        let mut output = Vec::new();
        while let Some(piece) = pieces.message().await.unwrap() {
            output.extend(piece.data);
        }
        assert_eq!(output, b"hello\n");
    });
}

#[test]
fn a_submitter_watches_a_job_and_cancels_it() {
    let cell = Sandbox::new();
    cell.up(1, 1);
    block_on(async {
        let mut jobs = JobsClient::new(connect(&cell).await);
        let watch = jobs.watch_jobs(signed(&cell, WatchJobsRequest::default())).await;
        let mut watch = watch.unwrap().into_inner();
        let mut see = async |state| {
            while !watch.message().await.unwrap().unwrap().jobs.iter().any(|it| it.state() == state)
            {
            }
        };

        jobs.apply(signed(&cell, submission("endless", "sleep 86400"))).await.unwrap();
        see(State::Running).await;
        let request = CancelJobRequest { job: job_ref("endless"), ..Default::default() };
        let cancelled = jobs.cancel_job(signed(&cell, request)).await.unwrap().into_inner();
        assert_eq!(cancelled.state(), State::Cancelled);
        see(State::Cancelled).await;
    });
}

#[test]
fn a_refusal_carries_its_reason_and_its_field() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    block_on(async {
        let mut jobs = JobsClient::new(connect(&cell).await);
        let unsigned = jobs.apply(submission("hello", "true")).await.unwrap_err();
        assert_eq!(unsigned.code(), Code::Unauthenticated);

        let invalid = jobs.apply(signed(&cell, submission("No_Name", "true"))).await.unwrap_err();
        assert_eq!(invalid.code(), Code::InvalidArgument);
        assert_eq!(invalid.metadata().get("omega-reason").unwrap(), "INVALID");
        assert_eq!(invalid.metadata().get("omega-field").unwrap(), "documents[0].job.name");
    });
}

#[test]
fn a_member_reports_its_health_and_lists_its_services() {
    let cell = Sandbox::new();
    cell.up(0, 1);
    block_on(async {
        let channel = connect(&cell).await;
        let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
        assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);

        let message_request = Some(MessageRequest::ListServices(String::new()));
        let question = ServerReflectionRequest { message_request, ..Default::default() };
        let questions = signed(&cell, futures::stream::iter([question]));
        let answers = ServerReflectionClient::new(channel).server_reflection_info(questions).await;
        let answer = answers.unwrap().into_inner().message().await.unwrap().unwrap();
        let Some(MessageResponse::ListServicesResponse(list)) = answer.message_response else {
            panic!("reflection did not list the services");
        };
        let mut ours: Vec<_> =
            list.service.iter().filter_map(|it| it.name.strip_prefix("omega.v1.")).collect();
        ours.sort_unstable();
        let expected = ["Admin", "Agents", "Cells", "Configs", "Jobs", "Scheduling", "Services"];
        assert_eq!(ours, expected);
    });
}
