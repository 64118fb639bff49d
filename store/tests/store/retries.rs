//! The client finds the leader, repeats with one effect, and tells the truth when it gives up.

use std::net::TcpListener;

use omega_cell::JobId;
use omega_client::{Commits, Mirror};
use omega_proto::v1::*;

use crate::harness::*;

async fn arrives(cell: &LiveCell, name: &str) {
    let admin = cell.admin();
    eventually("the write arrives", async || (admin.names().await == [name]).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_knows_only_a_follower_learns_of_the_leader() {
    let mut cell = LiveCell::start(3).await;
    let follower = cell.followers().await[0];
    let client = cell.at(follower);
    client.submit(job("passed-on")).await;
    cell.stop(follower).await;
    client.submit(job("sent-straight")).await;
    assert_eq!(client.names().await, ["passed-on", "sent-straight"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_id_has_one_effect_across_leaders_and_restarts() {
    let mut cell = LiveCell::start(3).await;
    let admin = cell.admin();
    let create = ApplyRequest { request_id: "create".into(), ..jobs([job("once")]) };
    let created = admin.apply(create.clone()).await.unwrap();
    let id = created.results[0].job_id;
    let delete = DeleteJobRequest { request_id: "delete".into(), ..delete(numbered(id)) };
    let deleted = admin.delete_job(delete.clone()).await.unwrap();

    cell.stop_all().await;
    cell.start_all().await;
    cell.make_leader(cell.followers().await[0]).await;
    let repeated = admin.apply(create).await.unwrap();
    assert_eq!((repeated.revision, repeated.results[0].job_id), (created.revision, id));
    assert_eq!(admin.delete_job(delete).await.unwrap(), deleted);
    let other = ApplyRequest { request_id: "create".into(), ..jobs([job("other")]) };
    refused(admin.apply(other).await, Reason::RequestIdReused);
    assert!(admin.names().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_whose_answer_is_lost_is_repeated_with_one_effect() {
    let cell = LiveCell::start(1).await;
    let relay = Relay::to(cell.address(1)).await;
    let client = cell.admin_at(&relay.address);
    client.names().await;

    relay.lose_answers();
    let (applied, ()) = tokio::join!(client.apply(jobs([job("once")])), async {
        arrives(&cell, "once").await;
        relay.mend();
    });
    assert_eq!(applied.unwrap().results[0].effect(), Effect::Created);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_whose_answer_never_comes_may_have_happened() {
    let cell = LiveCell::start(1).await;
    let relay = Relay::to(cell.address(1)).await;
    let client = cell.admin_at(&relay.address);
    client.names().await;

    relay.lose_answers();
    let answer = client.with_patience(BRIEFLY * 5).apply(jobs([job("unheard")])).await;
    says(answer.as_ref().unwrap_err(), &["may or may not"]);
    assert!(gave_up(answer));
    arrives(&cell, "unheard").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_to_a_cell_that_is_down_has_certainly_not_happened() {
    let mut cell = LiveCell::start(1).await;
    let once_connected = cell.admin();
    once_connected.names().await;
    cell.stop_all().await;
    for client in [cell.admin(), once_connected] {
        let answer = client.with_patience(BRIEFLY * 3).apply(jobs([job("never")])).await;
        says(answer.as_ref().unwrap_err(), &[cell.address(1), "refused"]);
        assert!(!gave_up(answer));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_moves_on_from_a_member_that_accepts_connections_and_says_nothing() {
    let mut cell = LiveCell::start(3).await;
    let client = cell.admin();
    client.names().await;
    cell.stop(1).await;
    let bind = async || TcpListener::bind(cell.address(1)).ok();
    let _like_a_stopped_process = eventually("the port is free", bind).await;
    client.submit(job("elsewhere")).await;
    assert_eq!(client.names().await, ["elsewhere"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_that_cannot_connect_to_the_leader_says_that_the_write_had_no_effect() {
    let mut cell = LiveCell::start(3).await;
    // A write that is sent before the cut is noticed is rightly in doubt, so this may take tries.
    eventually("the follower says so", async || {
        let (relay, mut addresses) = (Relay::to(cell.address(1)).await, cell.addresses());
        addresses[0] = relay.address.clone();
        cell.make_leader(1).await;
        cell.stop(3).await;
        cell.start_member_knowing(3, addresses).await.unwrap();
        let mut stub = jobs_client::JobsClient::new(channel(&cell, 3));
        let request = || signed(&cell.config().token, jobs([job("passed-on")]));
        stub.apply(request()).await.ok()?;

        drop(relay);
        cell.at(1).submit(job("meanwhile")).await;
        let refusal = Error::from(stub.apply(request()).await.err()?);
        (refusal.reason() == Reason::NoLeader).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn streamed_commits_have_one_effect_each_through_a_lost_leader_and_end_with_the_token() {
    let mut cell = LiveCell::start(3).await;
    let admin = cell.admin();
    let client = cell.client(&cell.grant("placer", Role::Scheduler, &["batch"]).await);
    let node_id = Agent::register(&admin, "n1").await.session.node_id;
    let job_id = admin.apply(jobs([array("array", 4)])).await.unwrap().results[0].job_id;
    let instance = Instance::register(&client).await;
    let mut mirror = Mirror::start(admin.clone()).await.unwrap();
    let in_demand = mirror.until(|cell| cell.in_demand(JobId(job_id).task(0, 0)));
    soon("the job has demand", in_demand).await.unwrap();

    let commits = Commits::new(client);
    let place = async |index: u32| {
        let claims = vec![Claim { index, spec_version: 1, node_id, ..Default::default() }];
        let transactions = vec![Transaction { job_id, claims, ..Default::default() }];
        let (session, sequence) = (Some(instance.session.clone()), u64::from(index) + 1);
        commits.send(&CommitRequest { session, sequence, transactions }).await
    };
    let first = place(0).await.unwrap();
    assert_eq!((first.results[0].accepted, &place(0).await.unwrap()), (1, &first));
    cell.stop(cell.leader().await).await;
    assert_eq!(place(1).await.unwrap().results[0].accepted, 1);
    refused(place(0).await, Reason::OldSequence);
    assert_eq!(place(2).await.unwrap().results[0].accepted, 1);
    admin.revoke_token(revoke("placer")).await.unwrap();
    refused(place(3).await, Reason::Unauthenticated);
}
