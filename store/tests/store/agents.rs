//! What goes over an agent's stream: acknowledgements, large assignments and usage.

use std::time::Duration;

use omega_proto::v1::{attach_response::Kind, *};
use omega_store::{LeaseTerms, Options};
use prost::Message;
use tokio::time::timeout;

use crate::harness::*;

const SHORT_LEASE_MS: u64 = 500;

fn impatient() -> Options {
    Options { leases: LeaseTerms { node_ms: SHORT_LEASE_MS, ..options().leases }, ..options() }
}

async fn is_lost(cell: &LiveCell, name: &str) -> bool {
    let nodes = cell.admin().all_nodes(Default::default()).await.unwrap();
    nodes.iter().any(|it| it.spec.as_ref().unwrap().name == name && it.state() == NodeState::Lost)
}

/// Reads a stream until it ends or falls silent.
async fn assert_unacknowledged(mut line: Line, silence: Duration) {
    while let Ok(Ok(Some(message))) = timeout(silence, line.down.message()).await {
        assert!(!matches!(message.kind, Some(Kind::HeartbeatAck(_))), "{message:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_heartbeat_is_acknowledged_only_if_it_asks_and_a_majority_follows_the_leader() {
    let mut cell = LiveCell::start(3).await;
    let mut line = Line::open(&Agent::register(&cell.admin(), "n1").await).await;
    line.heartbeat(0);
    line.heartbeat(7);
    assert_eq!(line.acknowledgement().await, 7);

    // The leader has yet to notice that it is alone.
    for follower in cell.followers().await {
        cell.stop(follower).await;
    }
    line.heartbeat(8);
    assert_unacknowledged(line, DEADLINE).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_cell_acknowledges_nothing_until_it_resumes() {
    let mut cell = LiveCell::start(1).await;
    let (backup, home) = (cell.scratch().join("backup"), cell.scratch().join("restored"));
    cell.admin().back_up(&backup).await;
    cell.stop_all().await;
    omega_store::restore(&backup, &home, None, None).unwrap();
    cell.home = home;
    cell.start_all().await;

    let agent = Agent::register(&cell.admin(), "n1").await;
    let line = Line::open(&agent).await;
    line.heartbeat(1);
    assert_unacknowledged(line, BRIEFLY).await;
    cell.admin().resume(Default::default()).await.unwrap();
    let mut line = Line::open(&agent).await;
    line.heartbeat(2);
    assert_eq!(line.acknowledgement().await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_leader_keeps_to_the_longer_lease_that_an_old_one_promised() {
    let mut cell = LiveCell::start(1).await;
    Agent::register(&cell.admin(), "promised-an-hour").await;
    cell.stop_all().await;
    cell.options = impatient;
    cell.start_all().await;

    let registered = cell.admin().register_node(node("newcomer")).await.unwrap();
    assert_eq!(registered.lease_ms, SHORT_LEASE_MS);
    eventually("the newcomer is lost", async || is_lost(&cell, "newcomer").await.then_some(()))
        .await;
    assert!(!is_lost(&cell, "promised-an-hour").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn assignments_that_pass_the_size_of_a_message_come_in_parts() {
    const JOBS: usize = 40;
    let cell = LiveCell::start(1).await;
    let (admin, value) = (cell.admin(), "x".repeat(1 << 20));
    admin.apply(config(ConfigKind::Config, "large", &[("value", &value)])).await.unwrap();
    let spec = |number| importing(job(&format!("job-{number}")), ConfigKind::Config, "large", "");
    admin.apply(jobs((0..JOBS).map(spec))).await.unwrap();
    let (agent, _scheduler) = (Agent::register(&admin, "n1").await, built_in("batch", &admin));
    eventually("all are placed", async || {
        let nodes = admin.all_nodes(Default::default()).await.unwrap();
        (nodes[0].tasks as usize == JOBS).then_some(())
    })
    .await;

    let (mut line, mut names, mut more) = (Line::open(&agent).await, Vec::new(), true);
    while more {
        let part = line.assignments().await;
        assert!(part.complete && part.encoded_len() < 4 << 20);
        for assignment in &part.assignments {
            let template = &part.templates[assignment.template as usize];
            assert_eq!(template.values[0].data["value"].len(), value.len());
            names.push(template.job.clone());
        }
        more = part.more;
    }
    assert_eq!(names, Vec::from_iter((0..JOBS).map(|number| format!("job-{number}"))));
}

#[tokio::test(flavor = "multi_thread")]
async fn usage_is_asked_of_the_nodes_that_matter_and_shown_to_those_who_may_see_it() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    let (n1, n2) = (Agent::register(&admin, "n1").await, Agent::register(&admin, "n2").await);
    let mut scheduler = Instance::register(&admin).await;
    let (ours, theirs) = (admin.submit(array("us/a", 2)).await, admin.submit(job("them/b")).await);
    let placed = [
        scheduler.place(ours, 0, &n1).await,
        scheduler.place(theirs, 0, &n1).await,
        scheduler.place(ours, 1, &n2).await,
    ];
    let session = Some(Agent::register(&admin, "n3").await.session);
    admin.report(ReportRequest { session, reports: Vec::new(), leaving: true }).await.unwrap();

    // Each agent claims all three attempts.
    let usage = Some(Usage { cpu_millis: 5, memory_bytes: 70, processes: 1 });
    let attempts = placed.map(|id| AttemptUsage { attempt: Some(id), usage }).into();
    let data = UsageData { read_id: 0, machine: usage, attempts };
    let mut answering = tokio::task::JoinSet::<()>::new();
    for agent in [&n1, &n2] {
        let (mut line, data) = (Line::open(agent).await, data.clone());
        answering.spawn(async move {
            loop {
                line.answer_usage(data.clone()).await;
            }
        });
    }
    let read = async |client: &omega_client::Client, job, filter| {
        let request = ReadUsageRequest { job, filter, page_size: 1, ..Default::default() };
        let ReadUsageResponse { nodes, tasks, .. } = client.all_usage(request).await?;
        let nodes = nodes.into_iter().map(|it| {
            let (name, tasks) = (it.node.unwrap().spec.unwrap().name, it.tasks.unwrap_or_default());
            format!("{name} {} {}", tasks.cpu_millis, it.unavailable).trim().to_owned()
        });
        let tasks = tasks.into_iter().map(|it| {
            assert_eq!((it.usage, it.reserved.unwrap().cpu_millis), (usage, Some(100)));
            it.task.map(|task| format!("{}/{} on {}", task.job, task.index, task.node)).unwrap()
        });
        Ok(Vec::from_iter(nodes.chain(tasks)).join(", "))
    };
    assert_eq!(read(&admin, None, None).await.unwrap(), "n1 15, n2 15, n3 0 it is lost");
    assert_eq!(read(&admin, named("them/b"), None).await.unwrap(), "n1 15, b/0 on n1");
    let user = cell.client(&cell.grant("user", Role::Submitter, &["us"]).await);
    let seen = read(&user, None, everywhere()).await.unwrap();
    assert_eq!(seen, "n1 15, n2 15, a/0 on n1, a/1 on n2");
    refused(read(&user, named("them/b"), None).await, Reason::Forbidden);
    refused(read(&user, numbered(theirs), None).await, Reason::NotFound);
}
