//! Tells the node's gateway which names there are, and takes the connections that it accepts for them.

use std::{collections::BTreeMap, fs, io, sync::Arc};

use omega_proto::v1;
use parking_lot::Mutex;
use tokio::{net::UnixDatagram, sync::watch, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::warn;

use super::{
    balancer::Balancer,
    relay::{Places, relay, reset},
};
use crate::{
    folder::Folder,
    gateway::{self, Destination, handover},
    limits,
};

type Table = BTreeMap<Destination, (watch::Sender<Arc<Balancer>>, Places)>;

pub(super) struct Names {
    folder: Folder,
    table: Arc<Mutex<Table>>,
    places: Places,
    closed: CancellationToken,
    /// From the first routes on. Until then, the gateway holds on to its connections.
    taking: Option<AbortOnDropHandle<()>>,
    /// Whether the gateway's list lacks a change.
    is_stale: bool,
}

impl Names {
    pub(super) fn new(folder: Folder, places: Places, closed: CancellationToken) -> Self {
        Self { folder, table: Arc::default(), places, closed, taking: None, is_stale: false }
    }

    pub(super) fn follow(&mut self, news: v1::Routes) {
        let key = |route: &v1::Route| Some((route.host.clone(), route.port.try_into().ok()?));
        let routes: BTreeMap<_, _> =
            news.routes.into_iter().filter_map(|route| Some((key(&route)?, route))).collect();
        let mut table = self.table.lock();
        if news.complete {
            table.retain(|key, _| routes.contains_key(key));
        }
        news.removed.iter().filter_map(key).for_each(|key| drop(table.remove(&key)));
        self.is_stale |= news.complete || !news.removed.is_empty();
        for (key, route) in routes {
            let (balancer, _) = table.entry(key).or_insert_with(|| {
                self.is_stale = true;
                (watch::Sender::new(Balancer::new().into()), self.places.for_port())
            });
            balancer.send_modify(|old| *old = old.succeeded_by(route).into());
        }
        if self.is_stale {
            let listed = gateway::write_list(&self.folder.gateway(), table.keys());
            self.is_stale = listed.inspect_err(cannot).is_err();
        }
        drop(table);
        if self.taking.is_none() {
            self.taking = self.listen().inspect_err(cannot).ok();
        }
    }

    fn listen(&self) -> io::Result<AbortOnDropHandle<()>> {
        fs::remove_file(self.folder.gateway_socket()).ok();
        let socket = UnixDatagram::bind(self.folder.gateway_socket())?;
        Ok(AbortOnDropHandle::new(tokio::spawn(take(
            socket,
            self.table.clone(),
            self.closed.clone(),
        ))))
    }
}

fn cannot(error: &io::Error) {
    warn!("containers cannot find services by name: {error}; check the node's data folder");
}

async fn take(socket: UnixDatagram, table: Arc<Mutex<Table>>, closed: CancellationToken) {
    loop {
        let Ok((destination, caller)) = handover::receive(&socket).await else {
            sleep(limits::PROXY_PAUSE).await;
            continue;
        };
        let found =
            table.lock().get(&destination).map(|(it, places)| (it.subscribe(), places.clone()));
        // To wait for a place would hold up every other name.
        match found.and_then(|(routes, places)| Some((routes, places.try_take()?))) {
            Some((routes, place)) => {
                tokio::spawn(closed.clone().run_until_cancelled_owned(async move {
                    relay(caller, &routes).await;
                    drop(place);
                }));
            }
            None => reset(&caller),
        }
    }
}
