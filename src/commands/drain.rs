//! `omega drain`: moves the tasks off nodes, and waits until they have gone.

use std::time::Duration;

use anyhow::{Result, ensure};
use omega_cell::{Cell, Revision};
use omega_client::{Client, Mirror};
use omega_jobfile::parse;
use omega_proto::v1::{CordonNodeRequest, ListNodesRequest};
use omega_views::{node, task};
use serde_json::{Value, json};

use crate::{
    context::Context,
    exit::Exit,
    output::{indented, lines, note, printable},
};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A node may run a thousand tasks, and the first few show what is going on.
const TASKS_SHOWN: usize = 10;

/// Take nodes out of service, and move their tasks within each job's disruption budget
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega drain node-3 --timeout 10m && ssh node-3 reboot
  omega drain node-3 node-4 --no-wait

The tasks of system jobs stay. `omega uncordon` ends a drain and puts the node back in service.")]
pub(crate) struct Drain {
    /// The nodes' names
    #[arg(value_name = "NODE", required = true)]
    nodes: Vec<String>,
    /// Stop waiting after this long, and exit 3. The drain goes on
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    timeout: Option<Duration>,
    /// Start the drain, and do not wait for the nodes to be empty
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

impl Drain {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let revision = self.begin(&client).await?;
        if !self.no_wait {
            self.wait(client, revision).await?;
        }
        let drained = !self.no_wait;
        let json = |name| json!({"name": name, "drained": drained, "revision": revision});
        let standing = if drained { "drained" } else { "draining" };
        let text = lines(self.nodes.iter().map(|name| format!("node/{name} is {standing}")));
        context.output.show(&Value::from_iter(self.nodes.iter().map(json)), text)
    }

    /// Of several nodes, a misspelt one drains none, and none takes the tasks of another.
    async fn begin(&self, client: &Client) -> Result<Revision> {
        let request = |name: &String, drain| CordonNodeRequest {
            name: name.clone(),
            drain,
            ..Default::default()
        };
        if self.nodes.len() > 1 {
            let all = client.all_nodes(ListNodesRequest::default()).await?;
            let nodes = self
                .nodes
                .iter()
                .map(|name| node::named(&all, name))
                .collect::<Result<Vec<_>, _>>()?;
            for (name, _) in self.nodes.iter().zip(nodes).filter(|(_, it)| it.cordon.is_none()) {
                client.cordon_node(request(name, false)).await?;
            }
        }
        let mut revision = 0;
        for name in &self.nodes {
            revision = client.cordon_node(request(name, true)).await?.revision;
        }
        Ok(revision)
    }

    async fn wait(&self, client: Client, revision: Revision) -> Result<()> {
        let mut mirror = Mirror::start(client).await?;
        mirror.reach(revision).await?;
        let began = tokio::time::Instant::now();
        let mut shown = Vec::new();
        loop {
            let left = self.left(&mirror.snapshot())?;
            if left.is_empty() {
                return Ok(());
            }
            if let Some(timeout) = self.timeout.filter(|timeout| began.elapsed() >= *timeout) {
                return Err(Exit::TimedOut.because(format_args!(
                    "timed out after {}; the drain goes on until `omega uncordon`\n{}",
                    humantime::format_duration(timeout),
                    indented("  ", &lines(left))
                )));
            }
            left.iter().filter(|line| !shown.contains(*line)).for_each(note);
            shown = left;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// A line for each of the first tasks that are still on a node.
    fn left(&self, cell: &Cell) -> Result<Vec<String>> {
        let mut left = Vec::new();
        for node in self.nodes.iter().filter_map(|name| cell.node_named(name)) {
            let name = node.name();
            ensure!(
                node.is_draining(),
                "somebody ended the drain of {name}; `omega events` shows who"
            );
            let waits = cell.drain_waits(node.id());
            left.extend(waits.iter().take(TASKS_SHOWN).map(|(attempt, why)| {
                let (spec, id) = (attempt.spec(), attempt.id().task);
                let task = task::title(spec.name(), spec.stage_name(id.stage), id.index);
                let task = omega_views::title("task", spec.namespace(), &task);
                format!("node/{name} waits for {task}: {}", printable(why))
            }));
            if waits.len() > TASKS_SHOWN {
                left.push(format!("node/{name} waits for {} more", waits.len() - TASKS_SHOWN));
            }
        }
        Ok(left)
    }
}
