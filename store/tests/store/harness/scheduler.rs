//! Schedulers: a built-in one, and an instance of `batch` that places what a test tells it to.

use omega_cell::JobId;
use omega_client::{Client, Error, Mirror, random_id};
use omega_proto::v1::*;
use tokio_util::task::AbortOnDropHandle;

use super::{Agent, soon};

/// Runs a built-in scheduler until the answer is dropped.
pub(crate) fn built_in(name: &str, client: &Client) -> AbortOnDropHandle<()> {
    let (scheduler, client) = (omega_schedulers::built_in(name).unwrap(), client.clone());
    let options = omega_schedulers::Options::new(name);
    AbortOnDropHandle::new(tokio::spawn(async {
        omega_schedulers::run(scheduler, client, options, std::future::pending()).await.unwrap();
    }))
}

pub(crate) struct Instance {
    pub(crate) client: Client,
    pub(crate) session: SchedulerSession,
    sequence: u64,
}

impl Instance {
    pub(crate) async fn register(client: &Client) -> Self {
        let (scheduler, instance) = ("batch".into(), random_id());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        let session = client.register_scheduler(request).await.unwrap().session.unwrap();
        Self { client: client.clone(), session, sequence: 0 }
    }

    pub(crate) async fn commit(
        &mut self,
        transactions: Vec<Transaction>,
    ) -> Result<CommitResponse, Error> {
        self.sequence += 1;
        let session = Some(self.session.clone());
        self.client.commit(CommitRequest { session, sequence: self.sequence, transactions }).await
    }

    /// Places a task's first attempt, once it is in demand.
    pub(crate) async fn place(&mut self, job_id: u64, index: u32, agent: &Agent) -> AttemptId {
        let mut mirror = Mirror::start(self.client.clone()).await.unwrap();
        let in_demand = mirror.until(|cell| cell.in_demand(JobId(job_id).task(0, index)));
        let snapshot_revision = soon("the task is in demand", in_demand).await.unwrap().revision();
        let node_id = agent.session.node_id;
        let claims = vec![Claim { index, spec_version: 1, node_id, ..Default::default() }];
        let transaction = Transaction { job_id, snapshot_revision, claims, ..Default::default() };
        let committed = self.commit(vec![transaction]).await.unwrap();
        assert_eq!(committed.results[0].accepted, 1, "{committed:?}");
        AttemptId { job_id, stage: 0, index, number: 1 }
    }
}
