//! Looks for overcommitted nodes. It adds up the API's records itself, and so shares no
//! bookkeeping with the store or with any mirror.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{AttemptId, Cell, Revision};
use omega_client::Client;
use omega_proto::v1::{
    Change, Phase, Record, Resources, WatchRequest, WatchResponse, record::Kind,
};
use prost::Message;
use tokio::sync::watch;

use crate::{
    Error, Result,
    testbed::{Testbed, patiently},
};

/// Audits every revision of a live cell, on a watch of its own.
pub(crate) struct Auditor(watch::Receiver<Audit>);

impl Auditor {
    /// Returns once it has seen the cell as it stands.
    pub(crate) async fn start(bed: &Testbed<'_>) -> Result<Self> {
        let (client, (sender, receiver)) = (bed.client()?, watch::channel(Audit::default()));
        bed.spawn(async move { follow(&client, &sender).await });
        let auditor = Self(receiver);
        auditor.verdict(1).await?;
        Ok(auditor)
    }

    /// Once it has reached a revision: how many nodes were ever overcommitted, and in how many
    /// revisions it looked.
    pub(crate) async fn verdict(&self, revision: Revision) -> Result<(usize, u64)> {
        let mut audit = self.0.clone();
        let reached = async {
            // If its watch has failed, the testbed is about to say why.
            match audit.wait_for(|audit| audit.revision >= revision).await {
                Ok(audit) => Ok::<_, Error>((audit.overcommitted.len(), audit.checks)),
                Err(_) => std::future::pending().await,
            }
        };
        patiently("the auditor has caught up", reached).await
    }
}

async fn follow(client: &Client, audit: &watch::Sender<Audit>) -> Result<()> {
    let mut request = WatchRequest::default();
    loop {
        let mut stream = client.watch(request).await?;
        while let Ok(Some(response)) = stream.message().await {
            let changes = response.changes.iter().map(|change| Change::decode(change.clone()));
            let changes: Vec<_> = (changes.collect::<Result<_, _>>())
                .map_err(|error| Error::Failed(format!("the watch sent nonsense: {error}")))?;
            audit.send_modify(|audit| {
                audit.load(response);
                changes.into_iter().for_each(|change| audit.follow(change));
            });
        }
        let Audit { incarnation, revision, .. } = &*audit.borrow();
        request = WatchRequest { incarnation: incarnation.clone(), after_revision: *revision };
    }
}

/// CPU, memory, GPU and tasks.
type Amounts = [u64; 4];

#[derive(Default)]
pub(crate) struct Audit {
    incarnation: String,
    /// The last that it checked, or 0 while a snapshot is arriving.
    revision: Revision,
    capacities: BTreeMap<u32, Amounts>,
    /// By job and spec version.
    needs: BTreeMap<(u64, u32), Amounts>,
    live: BTreeMap<AttemptId, (u32, Amounts)>,
    used: BTreeMap<u32, Amounts>,
    /// The nodes whose figures have changed since the last check.
    touched: Vec<u32>,
    /// The nodes that were overcommitted at any check.
    pub(crate) overcommitted: BTreeSet<u32>,
    checks: u64,
}

impl Audit {
    pub(crate) fn of(cell: &Cell) -> Self {
        let mut audit = Self::default();
        cell.records().for_each(|record| audit.put(record));
        audit.check(cell.revision());
        audit
    }

    /// Takes a chunk of a snapshot, if the response has one.
    fn load(&mut self, response: WatchResponse) {
        let Some(chunk) = response.chunk else { return };
        if chunk.first {
            let overcommitted = std::mem::take(&mut self.overcommitted);
            *self = Self { overcommitted, checks: self.checks, ..Self::default() };
        }
        chunk.records.into_iter().for_each(|record| self.put(record));
        if chunk.last {
            self.check(response.revision);
        }
    }

    /// Checks the revision that a change makes. Only ended attempts are ever removed.
    fn follow(&mut self, change: Change) {
        change.puts.into_iter().for_each(|record| self.put(record));
        self.check(change.revision);
    }

    fn put(&mut self, record: Record) {
        match record.kind {
            Some(Kind::Cell(info)) => self.incarnation = info.incarnation,
            Some(Kind::Node(node)) => {
                let spec = node.spec.unwrap_or_default();
                self.capacities.insert(node.id, amounts(spec.capacity, spec.max_tasks));
                self.touched.push(node.id);
            }
            Some(Kind::Spec(version)) => {
                let needs = version.spec.and_then(|spec| spec.task?.resources);
                self.needs.insert((version.job_id, version.version), amounts(needs, 1));
            }
            Some(Kind::Attempt(attempt)) => {
                let id = AttemptId::from(attempt.id.unwrap_or_default());
                if let Some((node, needs)) = self.live.remove(&id) {
                    self.adjust(node, needs, u64::saturating_sub);
                }
                let needs = self.needs.get(&(id.task.job.0, attempt.spec_version));
                if let Some(&needs) = needs.filter(|_| attempt.phase() < Phase::Stopping) {
                    self.live.insert(id, (attempt.node_id, needs));
                    self.adjust(attempt.node_id, needs, u64::saturating_add);
                }
            }
            _ => {}
        }
    }

    fn adjust(&mut self, node: u32, needs: Amounts, by: fn(u64, u64) -> u64) {
        let used = self.used.entry(node).or_default();
        *used = std::array::from_fn(|at| by(used[at], needs[at]));
        self.touched.push(node);
    }

    fn check(&mut self, revision: Revision) {
        (self.revision, self.checks) = (revision, self.checks + 1);
        for node in self.touched.drain(..) {
            let of = |table: &BTreeMap<_, Amounts>| table.get(&node).copied().unwrap_or_default();
            if of(&self.used).iter().zip(of(&self.capacities)).any(|(&used, has)| used > has) {
                self.overcommitted.insert(node);
            }
        }
    }
}

fn amounts(resources: Option<Resources>, tasks: u32) -> Amounts {
    let resources = resources.unwrap_or_default();
    [resources.cpu_millis(), resources.memory_bytes(), resources.gpu_millis(), tasks.into()]
}

#[test]
fn a_node_that_was_overfull_for_one_revision_stays_on_record() {
    use omega_cell::JobId;
    use omega_proto::v1::{Attempt, NodeStatus, SpecVersion};

    use crate::{jobs, nodes};

    let node = |id| {
        let spec = nodes::standard_node(id);
        let spec = Some(omega_proto::v1::NodeSpec { max_tasks: 9, ..spec });
        Kind::Node(NodeStatus { id, spec, ..Default::default() })
    };
    let attempt = |index, node_id, phase: Phase| {
        let (id, phase) = (Some(JobId(1).task(0, index).attempt(1).into()), phase.into());
        Kind::Attempt(Attempt { id, node_id, phase, spec_version: 1, ..Default::default() })
    };
    let spec = Some(jobs::sleeper("big".into(), 4, jobs::resources(20_000, 1), None));
    let spec = Kind::Spec(SpecVersion { job_id: 1, version: 1, spec, ..Default::default() });
    let mut audit = Audit::default();
    for records in [
        vec![node(1), node(2), spec, attempt(0, 1, Phase::Placed), attempt(1, 2, Phase::Placed)],
        vec![attempt(2, 1, Phase::Placed), attempt(0, 1, Phase::Stopping)],
        vec![attempt(3, 2, Phase::Placed), attempt(2, 1, Phase::Running)],
        vec![attempt(3, 2, Phase::Ended)],
    ] {
        let puts = records.into_iter().map(|kind| Record { kind: Some(kind) }).collect();
        audit.follow(Change { puts, ..Default::default() });
    }
    assert_eq!(audit.overcommitted, [2].into());
}
