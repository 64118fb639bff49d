//! Accepts TCP connections on the cell's exposed ports, and takes those that containers make to
//! its names, and passes each to a healthy task.
//!
//! It knows only the routes that it was last told, so it works on while the store is down.

mod balancer;
mod door;
mod names;
mod relay;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use omega_proto::v1;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::{
    balancer::Balancer,
    door::{Hosts, Site},
    names::Names,
    relay::Places,
};
use crate::folder::Folder;

/// A node's proxy. Dropping it closes its ports and its connections.
pub(crate) struct Proxy {
    hosts: Hosts,
    places: Places,
    ports: BTreeMap<u16, Port>,
    names: Option<Names>,
    closed: CancellationToken,
}

/// Dropping it stops the listening, and leaves open connections to finish.
struct Port {
    balancer: watch::Sender<Arc<Balancer>>,
    _serving: AbortOnDropHandle<()>,
}

impl Proxy {
    /// It listens on `given` or, if that is empty, at the node's address.
    pub(crate) fn new(given: Vec<IpAddr>, node_address: &str) -> Self {
        Self {
            hosts: if given.is_empty() {
                Hosts::Node(node_address.into())
            } else {
                Hosts::Given(given)
            },
            places: Places::of_process(),
            ports: BTreeMap::new(),
            names: None,
            closed: CancellationToken::new(),
        }
    }

    /// Has it also serve the gateway of this data folder.
    pub(crate) fn serve_names(&mut self, folder: Folder) {
        self.names = Some(Names::new(folder, self.places.clone(), self.closed.clone()));
    }

    /// Follows news of the routes of the cell `cell_id`.
    pub(crate) fn follow(&mut self, cell_id: &str, mut news: v1::Routes) {
        let named =
            |all: &mut Vec<v1::Route>| all.extract_if(.., |it| !it.host.is_empty()).collect();
        let (routes, removed) = (named(&mut news.routes), named(&mut news.removed));
        if let Some(names) = &mut self.names {
            names.follow(v1::Routes { routes, removed, complete: news.complete, more: false });
        }
        let valid = |port: u32| u16::try_from(port).ok().filter(|&port| port > 0);
        let routes: BTreeMap<_, _> =
            news.routes.into_iter().filter_map(|route| Some((valid(route.port)?, route))).collect();
        if news.complete {
            self.ports.retain(|port, _| routes.contains_key(port));
        }
        for port in news.removed.iter().filter_map(|route| valid(route.port)) {
            self.ports.remove(&port);
        }
        for (number, route) in routes {
            match self.ports.get(&number) {
                Some(port) => {
                    port.balancer.send_modify(|old| *old = old.succeeded_by(route).into())
                }
                None => self.open(cell_id, number, route),
            }
        }
    }

    fn open(&mut self, cell_id: &str, port: u16, route: v1::Route) {
        let (balancer, routes) = watch::channel(Arc::new(Balancer::new().succeeded_by(route)));
        let site = Site {
            cell_id: cell_id.into(),
            port,
            routes,
            places: self.places.for_port(),
            closed: self.closed.clone(),
        };
        let serving = AbortOnDropHandle::new(tokio::spawn(site.serve(self.hosts.clone())));
        self.ports.insert(port, Port { balancer, _serving: serving });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}
