//! A flood falls on those who cause it. The leader keeps its term, and nodes their leases.

use futures::{FutureExt, future::join_all};
use omega_proto::v1::{jobs_client::JobsClient, *};
use omega_store::Options;
use tonic::{Streaming, transport::Channel};

use crate::harness::*;

struct Flood {
    agent: Agent,
    /// It ends with the leader's term, and with the node's lease.
    attached: Streaming<AttachResponse>,
    connections: Vec<Channel>,
    sent: usize,
    acknowledged: Vec<String>,
    cell: LiveCell,
}

impl Flood {
    async fn new(connections: usize) -> Self {
        let usual_leases = || Options { leases: Default::default(), ..options() };
        let cell = LiveCell::start_with(3, usual_leases).await;
        let agent = Agent::register(&cell.admin(), "n1").await;
        let mut attached = agent.attach(&[]).await.unwrap();
        for _ in ["its assignments", "the routes"] {
            attached.message().await.unwrap().unwrap();
        }
        let leader = cell.leader().await;
        let connections = (0..connections).map(|_| channel(&cell, leader)).collect();
        Self { agent, attached, connections, sent: 0, acknowledged: Vec::new(), cell }
    }

    /// Submits this many jobs at once, each with some ballast, while the agent reports.
    async fn wave(&mut self, writes: usize, ballast: Option<JobSpec>) {
        let secret = self.cell.config().token;
        let calls = (self.sent..self.sent + writes).map(|at| {
            let name = format!("flood-{at:05}");
            let request = signed(&secret, jobs([job(&name)].into_iter().chain(ballast.clone())));
            let mut stub = JobsClient::new(self.connections[at % self.connections.len()].clone());
            tokio::spawn(async move { stub.apply(request).await.map(|_| name) })
        });
        let (answers, report) = tokio::join!(join_all(calls), self.agent.report(&[], None));
        report.unwrap();
        self.sent += writes;
        for answer in answers {
            match answer.unwrap().map_err(Error::from) {
                Ok(name) => self.acknowledged.push(name),
                Err(error) => assert_eq!(error.reason(), Reason::Overloaded, "{error}"),
            }
        }
    }

    async fn did_no_harm(mut self) {
        let admin = self.cell.admin();
        let stored = admin.names().await.into_iter().filter(|name| name.starts_with("flood"));
        assert!(stored.eq(self.acknowledged), "what is stored is not what was acknowledged");
        admin.submit(bulky("afterwards", 1_000_000)).await;
        let ended = self.attached.message().now_or_never();
        assert!(ended.is_none(), "{ended:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn large_writes_are_pushed_back() {
    let mut flood = Flood::new(1).await;
    while flood.acknowledged.len() == flood.sent {
        assert!(flood.sent < 500, "nothing was pushed back");
        flood.wave(64, Some(bulky("ballast", 1_000_000))).await;
    }
    flood.did_no_harm().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_small_writes_do_not_hold_up_raft() {
    let mut flood = Flood::new(8).await;
    flood.wave(8000, None).await;
    assert!(!flood.acknowledged.is_empty());
    flood.did_no_harm().await;
}
