//! Works out where the exposed ports lead, once for all agents.

use std::{sync::Arc, time::Duration};

use imbl::OrdMap;
use omega_cell::{Attempt, Cell};
use omega_proto::v1::Route;
use tokio::{sync::watch, time::sleep};

use crate::{limits::MAX_ROUTE_ADDRESSES, member::Member};

/// Every agent is told of each change, so changes that come close together are told as one. It must
/// stay far below a task's `stop_delay_ms`.
const PAUSE: Duration = Duration::from_millis(25);

/// The route of each exposed port. Two tables are compared in proportion to their difference.
pub(crate) type RouteTable = OrdMap<u32, Arc<Route>>;

/// Keeps `published` up to date. Its receivers are woken only when a route has changed.
pub(super) async fn keep(member: &Member, published: &watch::Sender<Option<RouteTable>>) {
    let mut views = member.replica.views.clone();
    let (mut seen, mut table) = (Cell::default(), RouteTable::new());
    loop {
        let cell = views.borrow_and_update().state.cell.clone();
        // What a restored cell knows of its tasks is stale, so agents keep the routes that they have.
        if !cell.info().paused {
            if update(&mut table, &seen, &cell) || published.borrow().is_none() {
                published.send_replace(Some(table.clone()));
            }
            seen = cell;
        }
        sleep(PAUSE).await;
        if views.changed().await.is_err() {
            return;
        }
    }
}

/// Answers whether any route has changed.
fn update(table: &mut RouteTable, old: &Cell, new: &Cell) -> bool {
    let mut changed = false;
    for port in new.changed_exposed_ports(old) {
        let route = route(new, port);
        if route.as_ref() != table.get(&port).map(Arc::as_ref) {
            changed = true;
            match route {
                Some(route) => table.insert(port, route.into()),
                None => table.remove(&port),
            };
        }
    }
    changed
}

fn route(cell: &Cell, port: u32) -> Option<Route> {
    let (job, port_name) = cell.exposed(port)?;
    let address = |attempt: &Attempt| {
        Some(host_and_port(&cell.node(attempt.node())?.spec().address, attempt.port(port_name)?))
    };
    let addresses = cell.endpoints(job.id()).filter_map(address).take(MAX_ROUTE_ADDRESSES);
    let (namespace, name) = (job.namespace().into(), job.name().into());
    Some(Route { port, namespace, job: name, addresses: addresses.collect() })
}

pub(crate) fn host_and_port(host: &str, port: u32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
