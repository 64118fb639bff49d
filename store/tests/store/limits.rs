//! Past a limit the refusal is clear.

use omega_cell::limits::*;
use omega_proto::v1::*;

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
    let session = Some(scheduler.session);
    let heartbeat = admin.heartbeat(HeartbeatRequest { session, reasons, ..Default::default() });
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
