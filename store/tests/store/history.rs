//! Reads of the past, and watches that resume from it.

use omega_client::{Client, Mirror};
use omega_proto::{
    MAX_MESSAGE_BYTES,
    v1::{consistency::At, *},
};
use omega_store::{Options, Retention};
use prost::Message;

use crate::harness::*;

/// Makes this many revisions, which give the controllers nothing to do, and gives the last.
async fn advance(client: &Client, revisions: u32) -> u64 {
    let mut revision = 0;
    for _ in 0..revisions {
        revision = client.apply(quota(&omega_client::random_id())).await.unwrap().revision;
    }
    revision
}

/// The oldest revision that can still be read.
async fn edge(client: &Client, latest: u64) -> u64 {
    let mut edge = latest;
    while client.names_at(Some(At::ExactRevision(edge - 1))).await.is_ok() {
        edge -= 1;
    }
    edge
}

#[tokio::test(flavor = "multi_thread")]
async fn every_member_reads_exactly_or_at_least_a_revision() {
    let cell = LiveCell::start(3).await;
    let admin = cell.admin();
    let created = admin.apply(jobs([job("first")])).await.unwrap().revision;
    let deleted = admin.delete_job(delete(named("first"))).await.unwrap().revision;
    let latest = admin.apply(jobs([job("second")])).await.unwrap().revision;
    for id in 1..=3 {
        let client = cell.at(id);
        let names = |at| client.names_at(Some(at));
        assert_eq!(names(At::MinRevision(latest)).await.unwrap(), ["second"]);
        assert_eq!(names(At::ExactRevision(created)).await.unwrap(), ["first"]);
        assert_eq!(names(At::ExactRevision(deleted - 1)).await.unwrap(), ["first"]);
        assert!(names(At::ExactRevision(deleted)).await.unwrap().is_empty());
        for future in [At::MinRevision(latest + 100), At::ExactRevision(u64::MAX)] {
            refused(names(future).await, Reason::OutsideHistory);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_from_before_the_history_is_told_how_far_it_reaches() {
    let cell = LiveCell::start_with(1, forgetful).await;
    let admin = cell.admin();
    let (first, latest) = (advance(&admin, 1).await, advance(&admin, 60).await);
    let edge = edge(&admin, latest).await;
    assert!(first < edge && edge + 10 < latest, "{first}, {edge}, {latest}");

    let error =
        refused(admin.names_at(Some(At::ExactRevision(first))).await, Reason::OutsideHistory);
    says(&error, &[&format!("from {edge} to {latest}")]);
    admin.names_at(Some(At::MinRevision(first))).await.unwrap();
    let consistency = Some(Consistency { at: Some(At::ExactRevision(edge)) });
    let then =
        admin.list_quotas(ListQuotasRequest { consistency, ..Default::default() }).await.unwrap();
    assert_eq!((then.revision, then.quotas.len() as u64), (edge, edge - first + 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_resumes_inside_and_at_the_edge_of_the_history_and_resyncs_outside_it() {
    let cell = LiveCell::start_with(1, forgetful).await;
    let admin = cell.admin();
    let latest = advance(&admin, 60).await;
    let edge = edge(&admin, latest).await;
    let ours = admin.list_members(Default::default()).await.unwrap().cell.unwrap().incarnation;
    let resume = async |incarnation: &str, after_revision| {
        admin.watch(WatchRequest { incarnation: incarnation.into(), after_revision }).await.unwrap()
    };

    for (incarnation, after) in [(&*ours, edge - 1), (&ours, latest + 1), ("another", latest)] {
        let first = resume(incarnation, after).await.message().await.unwrap().unwrap();
        assert!(first.revision == latest && first.chunk.unwrap().first, "after {after}");
    }

    let mut watches = Vec::new();
    for after in [edge, latest - 3, latest] {
        let mut watch = resume(&ours, after).await;
        assert_eq!(changes(&mut watch, after, latest).await, Vec::from_iter(after + 1..=latest));
        watches.push(watch);
    }
    let next = advance(&admin, 2).await;
    for watch in &mut watches {
        assert_eq!(changes(watch, latest, next).await, [latest + 1, latest + 2]);
    }
}

/// The revisions that a watch delivers on its way from one to another, with no snapshot.
async fn changes(watch: &mut tonic::Streaming<WatchResponse>, mut from: u64, to: u64) -> Vec<u64> {
    let mut revisions = Vec::new();
    while from < to {
        let message = soon("the watch goes on", watch.message()).await.unwrap().unwrap();
        assert_eq!(message.chunk, None);
        revisions
            .extend(message.changes.into_iter().map(|it| Change::decode(it).unwrap().revision));
        from = message.revision;
    }
    revisions
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_follows_through_the_loss_of_its_member_and_a_restart_of_all() {
    let mut cell = LiveCell::start_with(3, forgetful).await;
    let admin = cell.admin();
    let mut mirror = Mirror::start(cell.admin()).await.unwrap();
    cell.stop(1).await;
    let revision = advance(&admin, 40).await;
    assert_eq!(soon("it follows", mirror.reach(revision)).await.unwrap().quotas().count(), 40);

    cell.stop_all().await;
    cell.start_all().await;
    let revision = advance(&admin, 1).await;
    let followed = soon("it follows", mirror.reach(revision)).await.unwrap();
    let fresh = Mirror::start(admin).await.unwrap().snapshot();
    assert!(followed.records().eq(fresh.records()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_gets_past_a_change_that_no_message_can_hold() {
    let keep_nothing = || {
        let budgets = omega_store::core::Budgets { history_bytes: 1 << 30, ..Default::default() };
        Options { retention: Retention { jobs: 0, ..Default::default() }, budgets, ..options() }
    };
    let cell = LiveCell::start_with(1, keep_nothing).await;
    let admin = cell.admin();
    admin.submit(job("gate")).await;
    for at in 0..=MAX_MESSAGE_BYTES / 1_000_000 {
        let large = bulky(&format!("large-{at}"), 1_000_000);
        admin.submit(JobSpec { after: vec!["gate".into()], ..large }).await;
    }
    let mut mirror = Mirror::start(admin.clone()).await.unwrap();

    // They fail together and are cleaned up together, in a change that lists all their specs.
    admin.cancel_job(cancel(named("gate"))).await.unwrap();
    let emptied = soon("the mirror follows", mirror.until(|cell| cell.jobs().len() == 0)).await;
    assert_eq!(emptied.unwrap().job_names_from("").count(), MAX_MESSAGE_BYTES / 1_000_000 + 2);
}
