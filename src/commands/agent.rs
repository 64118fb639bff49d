//! `omega agent`: one node.

use std::{net::IpAddr, path::PathBuf, pin::pin, task::Poll};

use anyhow::{Context as _, Result};
use omega_agent::{OnShutdown, Options, TaskUser};
use omega_jobfile::parse;
use omega_proto::v1::{NodeSpec, Resources};
use omega_views::resources::amounts;

use crate::{
    context::Context,
    output::note,
    parts::{metrics::Metrics, node},
    signals, values,
};

/// Run one node of a cell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega agent --config agent.toml --data /var/lib/omega --name node-1 --label zone=a
  omega agent --config agent.toml --data /var/lib/omega --name gpu-1 \\
      --resources gpu=8 --gpu-model H100 --taint team=ml

When the agent is stopped its tasks keep running, and the next agent on the folder adopts them.")]
pub(crate) struct Agent {
    /// The folder for the node's key, journal and logs
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The node's name [default: the host's]
    #[arg(long)]
    name: Option<String>,
    /// What it offers, as in cpu=4,memory=8Gi,gpu=2. CPUs, memory and GPUs are detected unless given
    #[arg(long, value_name = "NAME=QUANTITY,...", value_parser = parse::resources)]
    resources: Option<Resources>,
    /// A label, by which jobs select and spread over nodes. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = values::pair)]
    #[arg(value_delimiter = ',')]
    labels: Vec<(String, String)>,
    /// A mark that keeps off every job that does not tolerate it. May be repeated
    #[arg(long = "taint", value_name = "KEY[=VALUE]", value_parser = values::pair)]
    #[arg(value_delimiter = ',')]
    taints: Vec<(String, String)>,
    /// Where its tasks are reached. Nodes at one address share their ports [default: the host's name]
    #[arg(long, value_name = "HOST")]
    address: Option<String>,
    /// Where it serves exposed ports, such as 0.0.0.0 [default: its address and 127.0.0.1]
    #[arg(long, value_name = "IP,...", value_delimiter = ',')]
    expose_on: Vec<IpAddr>,
    /// The model of its GPUs [default: the one that is detected]
    #[arg(long, value_name = "MODEL")]
    gpu_model: Option<String>,
    /// The most tasks that it runs at once [default: 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_tasks: Option<u32>,
    /// Run tasks as this user [default: under root, the user of the submitter's token, or else an
    /// unprivileged uid for each namespace; otherwise you]
    #[arg(long, value_name = "USER")]
    task_user: Option<String>,
    /// When the agent is stopped, stop its tasks and leave the cell
    #[arg(long)]
    stop_tasks: bool,
    #[command(flatten)]
    containers: node::ContainerFlags,
    #[command(flatten)]
    metrics: Metrics,
}

impl Agent {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        self.metrics.serve()?;
        let host = nix::unistd::gethostname().context("cannot find the host's name")?;
        let host = host.to_string_lossy().to_lowercase();
        let gpus = node::gpus(self.resources.as_ref(), 1)?.pop().unwrap_or_default();
        let node = node::checked(NodeSpec {
            name: self.name.unwrap_or_else(|| host.clone()),
            address: self.address.unwrap_or(host),
            labels: self.labels.into_iter().collect(),
            taints: self.taints.into_iter().collect(),
            capacity: Some(node::capacity(self.resources, &gpus, 1)),
            gpu_model: self.gpu_model.unwrap_or(gpus.model),
            max_tasks: self.max_tasks.unwrap_or(0),
            ..Default::default()
        })?;
        let greeting = format!("node {} is joining with {}", node.name, amounts(&node.capacity));
        let options = Options {
            node,
            data_dir: self.data,
            expose_on: self.expose_on,
            gpu_devices: gpus.devices,
            containers: self.containers.settings(),
            program: node::own_program()?,
            task_user: self.task_user.map_or(TaskUser::PerNamespace, TaskUser::Named),
            on_shutdown: if self.stop_tasks {
                OnShutdown::StopTasks
            } else {
                OnShutdown::LeaveTasks
            },
        };
        let mut agent =
            pin!(omega_agent::run(options, context.client()?, signals::stop_requested()?));
        // Its first step takes the data folder and finds the task user, or fails.
        if let Poll::Ready(ended) = futures::poll!(&mut agent) {
            return Ok(ended?);
        }
        note(greeting);
        Ok(agent.await?)
    }
}
