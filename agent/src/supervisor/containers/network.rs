//! The node's bridge network, and the gateway on it.
//!
//! The engine gives containers the lower half of the addresses. The upper half is the gateway's: the
//! first for itself, and the rest for names.

use std::net::Ipv4Addr;

use bollard::models::{
    ContainerCreateBody, EndpointIpamConfig, EndpointSettings, HostConfig, Ipam, IpamConfig,
    NetworkCreateRequest, NetworkingConfig,
};
use futures::StreamExt;
use tokio::time::timeout;

use super::{
    Yard,
    calls::bind,
    helpers::{Helpers, LOCK, Leash},
};
use crate::{
    engine::{Engine, Trouble},
    gateway::Subnet,
    limits,
};

pub(super) struct Network {
    pub name: String,
    /// Whether the machine can reach containers at their addresses. With a rootless engine it cannot.
    pub is_routed: bool,
    subnet: Subnet,
    gateway: Option<(String, Leash)>,
}

impl Network {
    pub(super) async fn create(engine: &Engine, yard: &Yard) -> Result<Self, Trouble> {
        let name = format!("{}-{:04x}", yard.name(), rand::random::<u16>());
        let mut tries = 1;
        let subnet = loop {
            match create_halved(engine, yard, &name).await {
                Err(Trouble::Refused(_)) if tries < limits::NETWORK_TRIES => tries += 1,
                created => break created?,
            }
        };
        let security = engine.check(engine.api.info().await)?.security_options;
        let is_routed = !security.iter().flatten().any(|option| option.contains("rootless"));
        Ok(Self { name, is_routed, subnet, gateway: None })
    }

    /// The address of the containers' name server.
    pub(super) fn gateway_address(&self) -> Ipv4Addr {
        self.subnet.halves().1.address(0)
    }

    /// Starts the gateway, unless it runs.
    pub(super) async fn keep_gateway(
        &mut self,
        engine: &Engine,
        yard: &Yard,
        helpers: &Helpers,
    ) -> Result<(), Trouble> {
        if let Some((id, _)) = &self.gateway
            && engine.state(id).await?.running == Some(true)
        {
            return Ok(());
        }
        self.gateway = None;
        let name = format!("{}-gateway", yard.name());
        engine.remove(&name).await?;
        let (leash, lock) = Leash::new(&yard.folder.containers().join("gateway.lock"))?;
        let host = HostConfig {
            mounts: Some(vec![lock, bind(yard.folder.gateway(), "/gateway", true)]),
            network_mode: Some(self.name.clone()),
            cap_add: Some(vec!["NET_ADMIN".into(), "NET_BIND_SERVICE".into()]),
            ..Default::default()
        };
        let addresses = self.subnet.halves().1.to_string();
        let settings = ContainerCreateBody {
            labels: Some(yard.labels()),
            networking_config: Some(self.gateway_endpoint()),
            ..helpers.settings(&["gateway", LOCK, "/gateway", &addresses], host)
        };
        let (id, mut output) = engine.launch(name, settings).await?;
        let first = timeout(limits::ENGINE_GREETING, output.next()).await.ok().flatten();
        match first.and_then(Result::ok).map(|line| line.to_string()).unwrap_or_default().trim() {
            "listening" => self.gateway = Some((id, leash)),
            said => return Err(Trouble::Refused(format!("the gateway did not start: {said}"))),
        }
        Ok(())
    }

    /// Its hardware address follows from its own, so what callers remember holds for a new gateway too.
    fn gateway_endpoint(&self) -> NetworkingConfig {
        let address = self.gateway_address();
        let [a, b, c, d] = address.octets();
        let endpoint = EndpointSettings {
            ipam_config: Some(EndpointIpamConfig {
                ipv4_address: Some(address.to_string()),
                ..Default::default()
            }),
            mac_address: Some(format!("02:42:{a:02x}:{b:02x}:{c:02x}:{d:02x}")),
            ..Default::default()
        };
        NetworkingConfig { endpoints_config: Some([(self.name.clone(), endpoint)].into()) }
    }
}

/// Only the engine knows which addresses are free, and it takes a range only with a subnet that it is
/// given. So the network is made once to learn the subnet, and then again.
async fn create_halved(engine: &Engine, yard: &Yard, name: &str) -> Result<Subnet, Trouble> {
    // Only the engine's own bridge follows its setting for the size of packets.
    let own = engine.api.inspect_network("bridge", None).await.ok().and_then(|it| it.options);
    let options =
        own.map(|all| all.into_iter().filter(|(name, _)| name.ends_with(".mtu")).collect());
    let create = async |config| {
        let request = NetworkCreateRequest {
            name: name.into(),
            driver: Some("bridge".into()),
            ipam: Some(Ipam { config, ..Default::default() }),
            labels: Some(yard.labels()),
            options: Option::clone(&options),
            ..Default::default()
        };
        engine.check(engine.api.create_network(request).await)
    };
    let id = create(None).await?.id;
    let found = engine.check(engine.api.inspect_network(&id, None).await)?;
    engine.check(engine.api.remove_network(&id).await)?;
    let mut ranges = found.ipam.into_iter().flat_map(|ipam| ipam.config).flatten();
    let subnet = ranges.find_map(|range| Subnet::parse(&range.subnet?));
    let subnet = subnet
        .ok_or_else(|| Trouble::NotFound("the engine has no IPv4 addresses to give".into()))?;
    let range = IpamConfig {
        subnet: Some(subnet.to_string()),
        ip_range: Some(subnet.halves().0.to_string()),
        gateway: Some(subnet.address(1).to_string()),
        auxiliary_addresses: None,
    };
    create(Some(vec![range])).await.map(|_| subnet)
}
