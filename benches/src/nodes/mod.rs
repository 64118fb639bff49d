//! Simulated nodes. They use the API as an agent does, and run nothing.

mod tasks;

use std::{convert::Infallible, time::Duration};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use omega_client::{Client, random_id};
use omega_proto::v1::{self, attach_request::Kind as Up, attach_response::Kind as Down};
use tasks::Tasks;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result, jobs, limits::REGISTRATIONS_AT_ONCE, testbed::Testbed};

/// As an agent has.
const HEARTBEATS_PER_LEASE: u32 = 3;
const REATTACH_PAUSE: Duration = Duration::from_millis(100);

/// A node of the size that the peers' benchmarks use.
pub(crate) fn standard_node(number: u32) -> v1::NodeSpec {
    node(number, jobs::resources(32_000, 128 << 30))
}

pub(crate) fn node(number: u32, capacity: v1::Resources) -> v1::NodeSpec {
    let name = format!("node-{number}");
    v1::NodeSpec { address: name.clone(), name, capacity: Some(capacity), ..Default::default() }
}

/// Registers nodes, and hands each over as soon as its lease has begun.
pub(crate) async fn register(
    bed: &Testbed<'_>,
    specs: impl ExactSizeIterator<Item = v1::NodeSpec>,
    per_connection: u32,
    mut adopt: impl FnMut(SimulatedNode),
) -> Result<()> {
    bed.tell(format_args!("registering {} nodes", specs.len()));
    let config = bed.config("agent")?;
    let mut client = Client::new(config.clone())?;
    let registrations = (0..).zip(specs).map(|(at, spec)| {
        if at % per_connection == 0 {
            client = Client::new(config.clone())?;
        }
        Ok(SimulatedNode::register(client.clone(), spec))
    });
    let mut nodes = stream::iter(registrations).try_buffer_unordered(REGISTRATIONS_AT_ONCE);
    while let Some(node) = nodes.next().await {
        adopt(node?);
    }
    Ok(())
}

pub(crate) struct SimulatedNode {
    client: Client,
    spec: v1::NodeSpec,
    session: v1::NodeSession,
    lease: Duration,
    tasks: Tasks,
}

impl SimulatedNode {
    pub(crate) async fn register(client: Client, spec: v1::NodeSpec) -> Result<Self> {
        let session = v1::NodeSession { key: random_id().into(), ..Default::default() };
        let mut node =
            Self { client, spec, session, lease: Duration::ZERO, tasks: Tasks::default() };
        node.join().await?;
        Ok(node)
    }

    pub(crate) async fn join(&mut self) -> Result<()> {
        let (node, key) = (Some(self.spec.clone()), self.session.key.clone());
        let request = v1::RegisterNodeRequest { node, key: key.clone(), ..Default::default() };
        let response = self.client.register_node(request).await?;
        self.session = v1::NodeSession { key, ..response.session.unwrap_or_default() };
        self.lease = Duration::from_millis(response.lease_ms);
        Ok(())
    }

    /// The cell loses the node and its tasks at once.
    pub(crate) async fn leave(&mut self) -> Result<()> {
        self.tasks = Tasks::default();
        self.report(true).await
    }

    pub(crate) async fn run(mut self) -> Result<()> {
        self.serve().await.map(|never| match never {})
    }

    /// Sends heartbeats, starts what it is given and reports, until this is dropped. A real agent
    /// would register again after losing its lease, but that would hide a fault in the benchmark.
    pub(crate) async fn serve(&mut self) -> Result<Infallible> {
        loop {
            match self.attach().await {
                Err(Error::Call(error)) if !error.is_transient() => {
                    let name = &self.spec.name;
                    return Err(Error::Failed(format!("the simulated {name} stopped: {error}")));
                }
                _ => sleep(REATTACH_PAUSE).await,
            }
        }
    }

    /// Follows one stream to its end. Like an agent it has one report in flight, so that they group.
    async fn attach(&mut self) -> Result<()> {
        let hang_up = CancellationToken::new();
        let _hang_up_on_return = hang_up.clone().drop_guard();
        let hello = v1::Hello { session: Some(self.session.clone()), ..Default::default() };
        let gap = self.lease / HEARTBEATS_PER_LEASE;
        let heartbeats = stream::repeat(gap).then(|gap| async move {
            sleep(gap).await;
            Up::Heartbeat(v1::NodeHeartbeat::default())
        });
        let upward = stream::iter([Up::Hello(hello)]).chain(heartbeats);
        let upward = upward.map(|kind| v1::AttachRequest { kind: Some(kind) });
        let mut downward = self.client.attach(upward.take_until(hang_up.cancelled_owned())).await?;
        loop {
            let due = self.tasks.next_due();
            let mut received = tokio::select! {
                received = downward.message() => Some(received),
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => None,
            };
            while let Some(message) = received {
                let Some(message) = message.map_err(omega_client::Error::from)? else {
                    return Ok(());
                };
                if let Some(Down::Assignments(news)) = message.kind {
                    self.tasks.assign(news, Instant::now());
                }
                received = downward.message().now_or_never();
            }
            self.tasks.advance(Instant::now());
            if !self.tasks.outbox.is_empty() {
                self.report(false).await?;
            }
        }
    }

    async fn report(&mut self, leaving: bool) -> Result<()> {
        let (session, reports) = (Some(self.session.clone()), self.tasks.outbox.clone());
        self.client.report(v1::ReportRequest { session, reports, leaving }).await?;
        self.tasks.outbox.clear();
        Ok(())
    }
}
