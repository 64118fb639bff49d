//! What a task's containers need of a node, and what a node offers them.

use omega_proto::v1::{self, HostAccess, mount::From};

use crate::spec::containers_of;

/// What Docker gives every container. A task that drops them all may ask for these again.
#[rustfmt::skip]
const USUAL_CAPABILITIES: [&str; 14] = [
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
    "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
];

const ACCESSES: [HostAccess; 3] =
    [HostAccess::HostMounts, HostAccess::HostNetwork, HostAccess::Privileged];

/// Running containers, and letting them reach into the node. A plain process needs none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Abilities(u8);

impl Abilities {
    const CONTAINERS: Self = Self(1);

    /// Those that a task needs.
    #[doc(hidden)]
    pub fn of_task(task: &v1::TaskSpec) -> Self {
        let containers = || containers_of(task);
        if containers().next().is_none() {
            return Self::default();
        }
        let sandbox = |asks: fn(&v1::Sandbox) -> bool| task.sandbox.as_deref().is_some_and(asks);
        let mut mounts = containers().flat_map(|container| &container.mounts);
        let mut capabilities = containers().flat_map(|container| &container.add_capabilities);
        let asked = [
            mounts.any(|mount| matches!(mount.from, Some(From::Host(_)))),
            sandbox(|it| it.host_network),
            sandbox(|it| it.host_processes)
                || containers().any(|container| container.privileged)
                || capabilities.any(|name| !USUAL_CAPABILITIES.contains(&name.as_str())),
        ];
        Self::with(ACCESSES.into_iter().zip(asked).filter_map(|(it, asked)| asked.then_some(it)))
    }

    /// Those that a node has.
    #[doc(hidden)]
    pub fn of_node(node: &v1::NodeSpec) -> Self {
        let driver = node.containers.as_ref().filter(|driver| driver.unavailable.is_empty());
        driver.map(|driver| Self::with(driver.allows())).unwrap_or_default()
    }

    fn with(accesses: impl Iterator<Item = HostAccess>) -> Self {
        Self(accesses.fold(Self::CONTAINERS.0, |bits, access| bits | 1 << access as u8))
    }

    /// Whether running containers is among them.
    pub fn has_containers(self) -> bool {
        self.cover(Self::CONTAINERS)
    }

    /// Whether they include all that are `needed`.
    pub fn cover(self, needed: Self) -> bool {
        needed.0 & !self.0 == 0
    }

    /// The access to the node that is `needed` and not among them, as `--allow` spells it.
    #[doc(hidden)]
    pub fn denied(self, needed: Self) -> String {
        let names = ACCESSES.into_iter().zip(["host-mounts", "host-network", "privileged"]);
        let denied = names.filter(|&(access, _)| needed.0 & !self.0 & 1 << access as u8 != 0);
        denied.map(|(_, name)| name).collect::<Vec<_>>().join(",")
    }
}
