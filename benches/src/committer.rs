//! A scheduler's session with no scheduler: its transactions are made by hand.

use std::time::Duration;

use omega_cell::{JobId, NodeId, Revision};
use omega_client::{Client, Commits};
use omega_proto::v1::{
    Claim, CommitRequest, HeartbeatRequest, RegisterSchedulerRequest, SchedulerSession, Transaction,
};
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Error, Result, testbed::Testbed};

/// As the runner has.
const HEARTBEAT_GAP: Duration = Duration::from_secs(1);

pub(crate) struct Committer {
    commits: Commits,
    session: SchedulerSession,
    sequence: u64,
    revision: Revision,
    _heartbeats: DropGuard,
}

impl Committer {
    /// The session is kept alive until this is dropped.
    pub(crate) async fn register(bed: &Testbed<'_>, client: Client, name: &str) -> Result<Self> {
        let (scheduler, instance) = (name.into(), "bench".into());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        let session = client.register_scheduler(request).await?.session.unwrap_or_default();

        let heartbeat = HeartbeatRequest { session: Some(session.clone()), ..Default::default() };
        let (done, beating) = (CancellationToken::new(), client.clone());
        let _heartbeats = done.clone().drop_guard();
        bed.spawn(async move {
            while done.run_until_cancelled(sleep(HEARTBEAT_GAP)).await.is_some() {
                beating.heartbeat(heartbeat.clone()).await?;
            }
            Ok(())
        });
        Ok(Self {
            commits: Commits::new(client),
            revision: session.epoch,
            session,
            sequence: 0,
            _heartbeats,
        })
    }

    /// Commits one transaction that puts each task, by its index, on a node. The caller has left
    /// room for all, so a refusal is an error.
    pub(crate) async fn place(
        &mut self,
        job: JobId,
        tasks: impl IntoIterator<Item = (u32, NodeId)>,
    ) -> Result<()> {
        let claim = |(index, NodeId(node_id))| Claim {
            index,
            node_id,
            spec_version: 1,
            ..Default::default()
        };
        let transaction = Transaction {
            job_id: job.0,
            snapshot_revision: self.revision,
            claims: tasks.into_iter().map(claim).collect(),
            ..Default::default()
        };
        self.sequence += 1;
        let (session, sequence) = (Some(self.session.clone()), self.sequence);
        let request = CommitRequest { session, sequence, transactions: vec![transaction] };
        let response = self.commits.send(&request).await?;
        self.revision = response.revision;
        match response.results.iter().flat_map(|result| &result.refusals).next() {
            Some(refusal) => {
                Err(Error::Failed(format!("a claim was refused: {}", refusal.message)))
            }
            None => Ok(()),
        }
    }
}
