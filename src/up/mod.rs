//! `omega up`: a whole cell in one process.

mod crew;
mod dashboard;
mod dead_ends;
mod folder;
mod local_cell;
mod once;
mod ports;
mod summary;
mod sweeps;

use std::{net::SocketAddr, path::PathBuf, time::Instant};

use anyhow::{Result, anyhow};
use omega_cell::limits::MAX_MEMBERS;
use omega_client::Config;
use omega_jobfile::parse;
use omega_proto::v1::{NodeSpec, Resources};

use self::{
    folder::Folder,
    local_cell::{LocalCell, LocalNode, Ready},
    ports::Ports,
    summary::Summary,
};
use crate::{
    context::Context,
    exit::Exit,
    output::{Output, counted, lines, note},
    parts::{member, node},
    signals,
    submission::{Files, Force},
    values,
    waiting::{Awaited, Outcome},
};

/// Each node has a process and a few files open, and a machine has only so many.
const MAX_NODES: i64 = 256;

/// Run a whole cell on this machine: store, schedulers and nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega up
  omega up --once --members 3 --nodes 4 examples/tour.yaml
  omega up --data cell --listen 127.0.0.1:0 --nodes 8 --node-resources cpu=4,memory=8Gi

Ctrl-C or SIGTERM stops the cell and its tasks. Its jobs go on at the next start.")]
pub(crate) struct Up {
    /// Job files, Kubernetes manifests or folders to apply once the cell is ready
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Stop when finite jobs have ended and services are healthy, and print a summary
    #[arg(long)]
    once: bool,
    /// Where to keep the cell [default: ~/.local/share/omega; with --once, a temporary folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The first member's address; the others take the next ports. Port 0 picks free ones
    /// [default: 127.0.0.1:7400; with --once, free ports]
    #[arg(long, value_name = "HOST:PORT", value_parser = values::socket_address)]
    listen: Option<SocketAddr>,
    /// How many members hold the store [default: as many as the folder has, else 1]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MAX_MEMBERS as i64))]
    members: Option<u16>,
    /// How many nodes run tasks
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=MAX_NODES))]
    nodes: u32,
    /// What each node offers, as in cpu=4,memory=8Gi [default: an even share of the machine]
    #[arg(long, value_name = "NAME=QUANTITY,...", value_parser = parse::resources)]
    node_resources: Option<Resources>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    containers: node::ContainerFlags,
    #[command(flatten)]
    settings: member::Settings,
}

impl Up {
    pub(crate) async fn run(self, context: &Context) -> Result<()> {
        let began = Instant::now();
        let read = || Files::read(&self.files, context)?.accept(self.force);
        let files = (!self.files.is_empty()).then(read).transpose()?;
        let stop = signals::stop_requested()?;
        let first = self.listen.unwrap_or(if self.once { ports::ANY_FREE } else { ports::USUAL });
        let nodes = self.local_nodes(first)?;
        let (folder, ports) = self.take_folder_and_ports(first)?;

        let mut cell = LocalCell::default();
        let living = async {
            let ready = cell.start(&folder, ports, nodes, &self.settings).await?;
            let link = if self.once { None } else { Some(dashboard::link(&ready).await?) };
            self.announce(&ready, &folder, link);
            tokio::select! {
                done = self.work(&ready, files, context.output, began) => done,
                failure = cell.failure() => Err(failure),
            }
        };
        let result = match stop.run_until_cancelled(living).await {
            Some(result) => result,
            None if self.once => Err(anyhow!("stopped before the jobs had ended")),
            None => Ok(()),
        };
        if stop.is_cancelled() {
            note("Stopping the cell and its tasks.");
        }
        cell.stop().await;
        result
    }

    fn local_nodes(&self, listen: SocketAddr) -> Result<Vec<LocalNode>> {
        let local_node = |(number, gpus): (u32, omega_agent::Gpus)| {
            let spec = node::checked(NodeSpec {
                name: format!("node-{number}"),
                address: ports::reachable(listen).ip().to_string(),
                capacity: Some(node::capacity(self.node_resources.clone(), &gpus, self.nodes)),
                gpu_model: gpus.model,
                ..Default::default()
            })?;
            let containers = self.containers.settings();
            Ok(LocalNode { spec, containers, gpu_devices: gpus.devices, expose_on: listen.ip() })
        };
        (1..).zip(node::gpus(self.node_resources.as_ref(), self.nodes)?).map(local_node).collect()
    }

    /// Writes nothing until it has the ports. A folder in use is reported before they are tried,
    /// since whoever has the folder most likely has the ports too.
    fn take_folder_and_ports(&self, first: SocketAddr) -> Result<(Folder, Ports)> {
        let path = match &self.data {
            Some(path) => Some(path.clone()),
            None if self.once => None,
            None => Some(Config::default_folder().ok_or_else(|| {
                Exit::Usage.because("there is no home folder to keep the cell in; give --data")
            })?),
        };
        let existing =
            path.as_deref().filter(|path| path.exists()).map(Folder::open).transpose()?;
        let members = match &existing {
            Some(folder) => folder.members(self.members)?,
            None => self.members,
        };
        let ports = Ports::bind(first, members.unwrap_or(1))?;
        let folder = match (existing, path) {
            (Some(folder), _) => folder,
            (None, Some(path)) => Folder::open(&path)?,
            (None, None) => Folder::temporary()?,
        };
        Ok((folder, ports))
    }

    fn announce(&self, ready: &Ready, folder: &Folder, dashboard: Option<String>) {
        let (members, nodes) = (ready.addresses.len(), self.nodes as usize);
        note(format_args!(
            "Omega is up at {}, with {} and {}.",
            ready.addresses.join(", "),
            counted(members, "member"),
            counted(nodes, "node")
        ));
        if let Some(link) = dashboard {
            if self.data.is_some() {
                note(format_args!("  export OMEGA_CONFIG={}", folder.client_config().display()));
            }
            note("  omega run --wait -- echo hello");
            note(format_args!("Its dashboard is at {link}\nCtrl-C stops it."));
        }
    }

    /// Without `--once`, it returns only an error.
    async fn work(
        &self,
        ready: &Ready,
        files: Option<Files>,
        output: Output,
        began: Instant,
    ) -> Result<()> {
        let since_ms = ready.mirror.snapshot().time_ms();
        let applied = match files {
            Some(files) => files.apply(&ready.client, false).await?,
            None => Vec::new(),
        };
        if !self.once {
            output.show(&applied, lines(&applied))?;
            return std::future::pending().await;
        }
        let awaited = Awaited::all(&ready.client, &applied).await?;
        let outcomes = once::outcomes(ready, &awaited, since_ms).await?;
        sweeps::finish(&ready.mirror, &outcomes).await;
        let summary = Summary::gather(ready, outcomes, began.elapsed()).await?;
        output.show(&summary, &summary)?;
        Outcome::check(summary.outcomes())
    }
}
