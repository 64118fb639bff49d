//! Starts and stops the members, schedulers and agents of `omega up`, in order.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Error, Result};
use omega_agent::{Containers, OnShutdown, TaskUser};
use omega_cell::{Cell, Revision};
use omega_client::{Client, Config, Mirror};
use omega_proto::v1::{ListMembersRequest, NodeSpec};
use omega_schedulers::BUILT_IN;
use omega_store::Server;
use tokio::time::timeout;

use super::{crew::Crew, folder::Folder, ports::Ports};
use crate::{
    exit::Exit,
    output::warn,
    parts::{member, node, scheduler},
};

/// The same at every start, so that each scheduler replaces the one from the last.
const INSTANCE: &str = "up";
/// Registering takes a moment, even on a busy machine.
const REGISTRATION_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct LocalCell {
    members: Crew,
    schedulers: Crew,
    agents: Crew,
}

/// One node, and its part of the machine.
#[derive(Clone)]
pub(super) struct LocalNode {
    pub(super) spec: NodeSpec,
    pub(super) gpu_devices: Vec<String>,
    pub(super) containers: Option<Containers>,
    pub(super) expose_on: IpAddr,
}

/// The ways into a cell that is ready.
pub(super) struct Ready {
    pub(super) addresses: Vec<String>,
    pub(super) has_tls: bool,
    pub(super) client: Client,
    pub(super) mirror: Mirror,
}

impl LocalCell {
    /// Returns once every node and scheduler has registered, and `client.toml` says so. Whether it
    /// fails or is dropped, [`Self::stop`] stops what it has started.
    pub(super) async fn start(
        &mut self,
        folder: &Folder,
        ports: Ports,
        nodes: Vec<LocalNode>,
        settings: &member::Settings,
    ) -> Result<Ready> {
        let configs = folder.prepare(&ports)?;
        self.start_members(folder, ports, settings).await?;
        let client = Client::new(configs.client.clone())?;
        let opening = client.list_members(ListMembersRequest::default());
        let before = self.unless_failure(async { Ok(opening.await?.revision) }).await?;

        for name in BUILT_IN {
            let config = configs.scheduler.clone();
            let options = scheduler::options(name, Some(INSTANCE));
            self.schedulers.start(|stop| scheduler::run(options, config, stop));
        }
        for node in &nodes {
            self.start_agent(folder, node.clone(), configs.agent.clone())?;
        }
        let mirror = self.unless_failure(registered(&client, &nodes, before)).await?;
        folder.publish(&configs)?;
        let has_tls = configs.client.authority.is_some();
        Ok(Ready { addresses: configs.client.members, has_tls, client, mirror })
    }

    async fn start_members(
        &mut self,
        folder: &Folder,
        ports: Ports,
        settings: &member::Settings,
    ) -> Result<()> {
        for (number, listener) in (1..).zip(ports.listeners) {
            let mut options = settings.options(Some(listener));
            options.addresses.clone_from(&ports.addresses);
            options.plaintext_on_loopback = ports.are_private;
            let server = Server::start(&folder.member(number), options).await?;
            self.members.start(async move |stop| {
                server.run_until(stop).await.with_context(|| format!("member {number} stopped"))
            });
        }
        Ok(())
    }

    fn start_agent(&mut self, folder: &Folder, node: LocalNode, config: Config) -> Result<()> {
        let (name, client) = (node.spec.name.clone(), Client::new(config)?);
        let options = omega_agent::Options {
            node: node.spec,
            gpu_devices: node.gpu_devices,
            containers: node.containers,
            expose_on: vec![node.expose_on],
            data_dir: folder.node(&name),
            program: node::own_program()?,
            task_user: TaskUser::Inherit,
            on_shutdown: OnShutdown::StopTasks,
        };
        self.agents.start(|stop| async move {
            omega_agent::run(options, client, stop).await.with_context(|| format!("{name} stopped"))
        });
        Ok(())
    }

    /// Waits for a part to fail that the cell cannot do without. It can do without some members.
    pub(super) async fn failure(&mut self) -> Error {
        loop {
            tokio::select! {
                error = self.agents.failure() => return error,
                error = self.schedulers.failure() => return error,
                error = self.members.failure() => match self.members.len() {
                    0 => return error,
                    _ => warn(format_args!("{error:#}")),
                },
            }
        }
    }

    async fn unless_failure<T>(&mut self, step: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = step => done,
            failure = self.failure() => Err(failure),
        }
    }

    /// Agents go first and members last, so that the store hears how every task ended.
    pub(super) async fn stop(self) {
        self.agents.stop().await;
        self.schedulers.stop().await;
        self.members.stop().await;
    }
}

/// A mirror that has seen the nodes and schedulers register. A cell that was killed still lists
/// those of its last start, so only a registration after `before` counts.
async fn registered(client: &Client, nodes: &[LocalNode], before: Revision) -> Result<Mirror> {
    let has_node = |cell: &Cell, spec: &NodeSpec| {
        cell.node_named(&spec.name).is_some_and(|node| node.is_ready() && node.epoch() > before)
    };
    let has_scheduler = |cell: &Cell, name| {
        let instances = cell.scheduler(name).map_or(&[][..], |it| &it.instances);
        instances.iter().any(|instance| instance.name == INSTANCE && instance.epoch > before)
    };
    let mut mirror = Mirror::start(client.clone()).await?;
    let all = mirror.until(|cell| {
        nodes.iter().all(|node| has_node(cell, &node.spec))
            && BUILT_IN.into_iter().all(|name| has_scheduler(cell, name))
    });
    timeout(REGISTRATION_PATIENCE, all).await.map_err(|_| {
        Exit::TimedOut
            .because("the nodes and schedulers did not register; OMEGA_LOG=info shows why")
    })??;
    Ok(mirror)
}
