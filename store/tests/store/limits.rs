//! Past a limit the refusal is clear, and overload falls on those who cause it.

use futures::{FutureExt, future::join_all};
use omega_cell::limits::*;
use omega_proto::v1::{jobs_client::JobsClient, *};
use omega_store::Options;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn what_passes_a_limit_is_refused_with_the_field_and_the_limit() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    let many = (0..=MAX_DOCUMENTS).map(|at| job(&format!("job-{at}")));
    let long_id = ApplyRequest { request_id: "x".repeat(129), ..jobs([job("small")]) };
    for (request, field, limit) in [
        (jobs([job("small"), bulky("large", MAX_SPEC_BYTES)]), "documents[1].job", "1048576"),
        (jobs([array("vast", MAX_ARRAY_TASKS + 1)]), "documents[0].job.tasks", "10000000"),
        (jobs(many), "documents", "20000"),
        (long_id, "request_id", "128"),
    ] {
        let error = refused(admin.apply(request).await, Reason::TooLarge);
        assert!(error.field.starts_with(field), "{error}");
        says(&error, &[&format!("limit of {limit}")]);
    }
    assert!(admin.names().await.is_empty());

    let mut scheduler = Instance::register(&admin).await;
    let claims = vec![Claim::default(); MAX_CLAIMS + 1];
    let commit = scheduler.commit(vec![Transaction { claims, ..Default::default() }]).await;
    says(&refused(commit, Reason::TooLarge), &["transactions", "limit of 10000"]);
    let reasons = [(1, "x".repeat(4 << 20))].into();
    let heartbeat = admin.heartbeat(HeartbeatRequest { session: Some(scheduler.session), reasons });
    assert_eq!(refused(heartbeat.await, Reason::TooLarge).field, "reasons");
    let reports = vec![AttemptId::default(); MAX_REPORTS + 1];
    let report = Agent::register(&admin, "n1").await.report(&reports, None).await;
    says(&refused(report, Reason::TooLarge), &["reports", "limit of 20000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_member_refuses_a_message_that_is_too_large() {
    let cell = LiveCell::start(3).await;
    for id in 1..=3 {
        let answer = cell.at(id).apply(jobs([bulky("huge", 16 << 20)])).await;
        says(&refused(answer, Reason::TooLarge), &["too large", "16777216"]);
    }
    assert!(cell.admin().names().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_is_pushed_back_while_the_leader_keeps_its_term_and_a_node_its_lease() {
    let usual_leases = || Options { leases: Default::default(), ..options() };
    let cell = LiveCell::start_with(3, usual_leases).await;
    let (admin, secret) = (cell.admin(), cell.config().token);
    let agent = Agent::register(&admin, "n1").await;
    // The stream ends with the leader's term, and with the node's lease.
    let mut stream = agent.attach(&[]).await.unwrap();
    stream.message().await.unwrap().unwrap();

    let leader = channel(&cell, cell.leader().await);
    let submit = async |name: String| {
        let request = jobs([job(&name), bulky("ballast", 1_000_000)]);
        let answer = JobsClient::new(leader.clone()).apply(signed(&secret, request)).await;
        answer.map(|_| name).map_err(|status| Error::from(status).reason())
    };
    let mut answers = Vec::new();
    while answers.iter().all(Result::is_ok) {
        assert!(answers.len() < 500, "nothing was pushed back");
        let wave = (answers.len()..).take(64).map(|at| submit(format!("flood-{at:03}")));
        let (wave, report) = tokio::join!(join_all(wave), agent.report(&[], None));
        answers.extend(wave);
        report.unwrap();
    }
    assert!(answers.iter().all(|it| matches!(it, Ok(_) | Err(Reason::Overloaded))), "{answers:?}");

    let acknowledged = ["ballast".into()].into_iter().chain(answers.into_iter().flatten());
    assert_eq!(admin.names().await, Vec::from_iter(acknowledged));
    admin.submit(bulky("afterwards", 1_000_000)).await;
    let ended = stream.message().now_or_never();
    assert!(ended.is_none(), "{ended:?}");
}
