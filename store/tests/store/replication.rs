//! What a majority has acknowledged is kept, and every member comes to have it.

use std::fs;

use omega_proto::v1::{consistency::At, *};

use crate::harness::*;

/// Writes at each member, loses as many as can be spared, and restarts them all from disk.
async fn keeps_what_it_acknowledged(members: u64) {
    let mut cell = LiveCell::start(members).await;
    let mut names = Vec::new();
    for id in 1..=members {
        names.push(format!("at-{id}"));
        cell.at(id).submit(job(&format!("at-{id}"))).await;
        assert_eq!(cell.at(id % members + 1).names().await, names);
    }
    let admin = cell.admin();
    for lost in 1..=members / 2 {
        cell.stop(cell.leader().await).await;
        names.push(format!("without-{lost}"));
        admin.submit(job(&format!("without-{lost}"))).await;
    }
    cell.stop_all().await;
    cell.start_all().await;
    for id in 1..=members {
        assert_eq!(cell.at(id).names().await, names, "at member {id}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cell_of_one_keeps_what_it_acknowledged() {
    keeps_what_it_acknowledged(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cell_of_three_keeps_what_it_acknowledged() {
    keeps_what_it_acknowledged(3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cell_of_five_keeps_what_it_acknowledged() {
    keeps_what_it_acknowledged(5).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_runs_and_its_logs_are_read_through_a_follower() {
    let cell = LiveCell::start(3).await;
    let follower = cell.followers().await[0];
    let id = cell.at(follower).submit(job("greet")).await;
    let agent = Agent::register(&cell.at(follower), "n1").await;
    let attempt = Instance::register(&cell.at(follower)).await.place(id, 0, &agent).await;

    // Each of these clients is new, and so has yet to learn who leads.
    let mut line = Line::open(&Agent { client: cell.at(follower), ..agent.clone() }).await;
    let told = line.assignments().await;
    assert_eq!((told.complete, told.assignments[0].attempt), (true, Some(attempt)));

    let request = ReadLogsRequest { job: numbered(id), ..Default::default() };
    let mut logs = cell.at(follower).read_logs(request).await.unwrap();
    line.answer_log("hello").await;
    assert_eq!(logs.message().await.unwrap().unwrap().data, "hello");

    agent.report(&[attempt], Some(0)).await.unwrap();
    let waiter = cell.at(follower);
    let ended = soon("the job ends", waiter.wait_job(WaitJobRequest { job: numbered(id) })).await;
    assert_eq!(ended.unwrap().job.unwrap().state(), State::Succeeded);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_minority_acknowledges_nothing_and_serves_only_reads_that_may_be_stale() {
    let mut cell = LiveCell::start(3).await;
    let (leader, followers) = (cell.leader().await, cell.followers().await);
    let client = cell.at(leader);
    let watch = client.watch(Default::default()).await.unwrap();
    let revision = cell.admin().apply(jobs([job("before")])).await.unwrap().revision;
    assert_eq!(client.names().await, ["before"]);
    for &id in &followers {
        cell.stop(id).await;
    }

    let hasty = client.clone().with_patience(BRIEFLY);
    let may_have_happened = gave_up(hasty.apply(jobs([job("doubtful")])).await);
    assert!(!gave_up(hasty.names_at(None).await));
    assert_eq!(client.names_at(Some(At::MinRevision(revision))).await.unwrap(), ["before"]);
    assert_eq!(last_words(watch).await.reason(), Reason::NoLeader);

    // The member now knows that it does not lead, and says that the call had no effect.
    let mut stub = jobs_client::JobsClient::new(channel(&cell, leader));
    let refusal = stub.apply(signed(&cell.config().token, jobs([job("never")]))).await;
    assert_eq!(Error::from(refusal.unwrap_err()).reason(), Reason::NoLeader);

    cell.start_member(followers[0]).await.unwrap();
    let names = client.names().await;
    assert!(names == ["before"] || (may_have_happened && names == ["before", "doubtful"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn snapshots_bound_the_folder() {
    let mut cell = LiveCell::start_with(1, forgetful).await;
    let admin = cell.admin();
    for _ in 0..40 {
        admin.submit(bulky("unchanged", 512 << 10)).await;
    }
    admin.submit(job("the-last")).await;
    // Of 20 MiB of log there remain the open segment, perhaps the one before, and a snapshot.
    let is_small = async || (files::size(&cell.folder(1)) < 11 << 20).then_some(());
    eventually("the old log is discarded", is_small).await;

    cell.stop_all().await;
    cell.start_all().await;
    assert_eq!(admin.names().await, ["the-last", "unchanged"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_lags_catches_up_by_a_snapshot_of_several_chunks() {
    let mut cell = LiveCell::start_with(3, forgetful).await;
    cell.stop(3).await;
    let (admin, names) = (cell.admin(), Vec::from_iter((0..6).map(|at| format!("missed-{at}"))));
    for name in &names {
        admin.submit(bulky(name, 300 << 10)).await;
    }
    // After a restart no member has the log behind its snapshot, whatever it had got round to.
    cell.stop_all().await;
    cell.options = options;
    cell.start_all().await;
    assert_eq!(cell.at(3).names().await, names);

    cell.stop_all().await;
    let read = |file| fs::read(cell.folder(3).join(file)).unwrap();
    assert_eq!(files::find(&read(files::FIRST_SEGMENT), "missed-0"), None);
    assert!(files::frames(&read("snapshot")).len() > 6);
    for id in [2, 3] {
        cell.start_member(id).await.unwrap();
    }
    assert_eq!(cell.at(3).names().await, names);
}
