//! The container that holds an attempt's address and ports, from before its first process to its end.

use std::{
    cell::RefCell,
    net::{IpAddr, UdpSocket},
};

use bollard::models::{ContainerCreateBody, HostConfig, PortBinding, PortMap};
use omega_proto::v1;

use super::{
    helpers::{LOCK, Leash},
    network::Network,
    yard::{Commons, Tenancy},
};
use crate::{
    checks::Ports,
    driver::Task,
    engine::{Engine, Trouble},
    gateway::DOMAIN,
    supervisor::{
        protocol::Launch,
        start_failure::{NodeFault, StartFailure},
    },
};

/// What engines say if another program has a port.
const PORT_TAKEN: [&str; 2] = ["address already in use", "port is already allocated"];
/// The most that a host's name may have.
const HOSTNAME_BYTES: usize = 63;

pub(super) struct Holder {
    pub id: String,
    /// The one that the attempt's containers have.
    pub address: String,
    pub ports: Ports,
    leash: RefCell<Option<Leash>>,
}

impl Holder {
    pub(super) async fn start(
        engine: &Engine,
        tenancy: &Tenancy,
        launch: &Launch,
    ) -> Result<Self, StartFailure> {
        Self::try_start(engine, tenancy, launch).await.map_err(|trouble| match trouble {
            Trouble::Silent { .. } => trouble.into(),
            // As for a process. The port may be the job's own choice, and then the node is sound.
            Trouble::Refused(why) if PORT_TAKEN.iter().any(|it| why.contains(it)) => {
                StartFailure::Container(why)
            }
            _ => NodeFault::Network(trouble.to_string()).into(),
        })
    }

    async fn try_start(
        engine: &Engine,
        tenancy: &Tenancy,
        launch: &Launch,
    ) -> Result<Self, Trouble> {
        let (task, yard) = (&launch.task, &tenancy.yard);
        let (leash, lock) = Leash::new(&tenancy.folder().join("lock"))?;
        let (name, labels) = tenancy.tag(launch, "holder");
        let host = HostConfig {
            mounts: Some(vec![lock]),
            ipc_mode: Some("shareable".into()),
            ..Default::default()
        };

        let mut commons = yard.commons(engine).await?;
        let Commons { helpers, network } = &mut *commons;
        let mut settings =
            ContainerCreateBody { labels: Some(labels), ..helpers.settings(&["hold", LOCK], host) };
        let mut is_routed = false;
        if task.sandbox.host_network {
            settings.host_config.get_or_insert_default().network_mode = Some("host".into());
        } else {
            let network = match network {
                Some(network) => network,
                None => network.insert(Network::create(engine, yard).await?),
            };
            network.keep_gateway(engine, yard, helpers).await?;
            join(&mut settings, network, task);
            is_routed = network.is_routed;
        }
        drop(commons);

        let (id, _) = engine.launch(name, settings).await?;
        let found = engine.check(engine.api.inspect_container(&id, None).await)?;
        let mut joined = found.network_settings.into_iter().flat_map(|it| it.networks).flatten();
        let own = joined.find_map(|(_, endpoint)| endpoint.ip_address?.parse::<IpAddr>().ok());
        // A published port accepts connections whether or not anything listens behind it.
        let ports = match own.filter(|_| is_routed) {
            Some(address) => {
                let inner =
                    |port: &v1::Port| v1::Port { number: inner_number(port), ..port.clone() };
                Ports::at(address, task.ports.iter().map(inner).collect())
            }
            None => Ports::on_node(&task.node_address, &task.ports).await,
        };
        let address = own.map_or_else(|| task.node_address.clone(), |own| own.to_string());
        Ok(Self { id, address, ports, leash: Some(leash).into() })
    }

    /// Lets it exit.
    pub(super) fn release(&self) {
        self.leash.take();
    }

    pub(super) fn is_released(&self) -> bool {
        self.leash.borrow().is_none()
    }
}

fn inner_number(port: &v1::Port) -> u32 {
    if port.container_port > 0 { port.container_port } else { port.number }
}

fn join(settings: &mut ContainerCreateBody, network: &Network, task: &Task) {
    let published = published(task);
    settings.hostname = Some(hostname(task));
    settings.exposed_ports = Some(published.keys().cloned().collect());
    let host = settings.host_config.get_or_insert_default();
    host.network_mode = Some(network.name.clone());
    host.port_bindings = Some(published);
    host.dns = Some(vec![network.gateway_address().to_string()]);
    // As in Kubernetes, so that `redis` and `redis.default` are both tried within the domain first.
    let searched = [format!("{}.svc.", task.namespace), "svc.".into(), String::new()];
    host.dns_search = Some(searched.map(|start| start + DOMAIN).into());
    host.dns_options = Some(vec!["ndots:5".into()]);
}

/// At the node's address if that is a number and this machine's, and otherwise at all of them.
fn published(task: &Task) -> PortMap {
    let address = task.node_address.replace("localhost", "127.0.0.1").parse::<IpAddr>().ok();
    let host_ip = address.filter(|&it| UdpSocket::bind((it, 0)).is_ok()).map(|it| it.to_string());
    let mut published = PortMap::new();
    for port in &task.ports {
        let bindings = published.entry(format!("{}/tcp", inner_number(port))).or_default();
        let host_port = Some(port.number.to_string());
        bindings.get_or_insert_default().push(PortBinding { host_ip: host_ip.clone(), host_port });
    }
    published
}

fn hostname(task: &Task) -> String {
    if !task.sandbox.hostname.is_empty() {
        return task.sandbox.hostname.clone();
    }
    let (job, index) = (task.job.replace('.', "-"), format!("-{}", task.attempt.index));
    format!("{}{index}", &job[..job.floor_char_boundary(HOSTNAME_BYTES - index.len())])
}
