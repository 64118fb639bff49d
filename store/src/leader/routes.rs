//! Works out where exposed ports and names lead, once for all agents.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use imbl::OrdMap;
use omega_cell::{Attempt, Cell, Job, target_port};
use omega_proto::v1::{Alias, AliasSpec, Route};
use tokio::{sync::watch, time::sleep};

use crate::{limits::MAX_ROUTE_ADDRESSES, member::Member};

/// Every agent is told of each change, so changes that come close together are told as one. It must
/// stay far below a task's `stop_delay_ms`.
const PAUSE: Duration = Duration::from_millis(25);

/// A route's `host` and `port`.
type Key = (String, u32);
/// Two tables are compared in proportion to their difference.
pub(crate) type RouteTable = OrdMap<Key, Arc<Route>>;
/// The addresses of the routes of one job or alias.
type Targets = BTreeMap<Key, Vec<String>>;

/// The latest tables. Their receivers are woken only when a route has changed.
#[derive(Default)]
pub(crate) struct Published {
    pub(crate) all: watch::Sender<Option<RouteTable>>,
    /// Only the exposed ports, for nodes that run no containers.
    pub(crate) exposed: watch::Sender<Option<RouteTable>>,
}

/// Keeps `published` up to date.
pub(super) async fn keep(member: &Member, published: &Published) {
    let mut views = member.replica.views.clone();
    let (mut seen, mut tables) = (Cell::default(), Tables::default());
    loop {
        let cell = views.borrow_and_update().state.cell.clone();
        // What a restored cell knows of its tasks is stale, so agents keep the routes that they have.
        if !cell.info().paused {
            tables.update(&seen, &cell);
            for (sender, table) in
                [(&published.all, &tables.all), (&published.exposed, &tables.exposed)]
            {
                if sender.borrow().as_ref().is_none_or(|known| known.diff(table).next().is_some()) {
                    sender.send_replace(Some(table.clone()));
                }
            }
            seen = cell;
        }
        sleep(PAUSE).await;
        if views.changed().await.is_err() {
            return;
        }
    }
}

#[derive(Default)]
struct Tables {
    all: RouteTable,
    exposed: RouteTable,
    /// By the namespace and name of a job or an alias, the routes that it has.
    owned: HashMap<(String, String), Vec<Key>>,
}

impl Tables {
    fn update(&mut self, old: &Cell, new: &Cell) {
        for (namespace, name) in new.changed_destinations(old) {
            let (owner, targets) = ((namespace.into(), name.into()), targets(new, namespace, name));
            for key in self.owned.remove(&owner).unwrap_or_default() {
                // A port may have passed to an owner that came first.
                let is_own =
                    |route: &Arc<Route>| route.namespace == namespace && route.name == name;
                if !targets.contains_key(&key) && self.all.get(&key).is_some_and(is_own) {
                    self.all.remove(&key);
                    self.exposed.remove(&key);
                }
            }
            if !targets.is_empty() {
                self.owned.insert(owner, targets.keys().cloned().collect());
            }
            for ((host, port), addresses) in targets {
                self.put(Route {
                    port,
                    namespace: namespace.into(),
                    name: name.into(),
                    addresses,
                    host,
                });
            }
        }
    }

    fn put(&mut self, route: Route) {
        let (key, route) = ((route.host.clone(), route.port), Arc::new(route));
        if self.all.get(&key) != Some(&route) {
            if route.host.is_empty() {
                self.exposed.insert(key.clone(), route.clone());
            }
            self.all.insert(key, route);
        }
    }
}

fn targets(cell: &Cell, namespace: &str, name: &str) -> Targets {
    let mut targets = Targets::new();
    let alias = cell.alias(namespace, name);
    if let Some(alias @ Alias { spec: Some(spec), .. }) = alias {
        add_alias(&mut targets, cell, alias, spec);
    }
    let job = cell.job_named(namespace, name);
    if let Some(job) = job.filter(|job| job.is_active() && !job.spec().is_finite()) {
        add_job(&mut targets, cell, job, alias.is_none());
    }
    targets.values_mut().for_each(|addresses| addresses.truncate(MAX_ROUTE_ADDRESSES));
    targets
}

/// A job's name answers on each number that it declares for a port.
fn add_job(targets: &mut Targets, cell: &Cell, job: &Job, has_its_name: bool) {
    let host = format!("{}.{}", job.name(), job.namespace());
    for port in job.spec().ports() {
        let exposed = job.spec().declared().expose.get(&port.name).copied();
        let numbers = [port.container_port, port.number].into_iter().chain(exposed);
        let named = numbers.filter(|&it| it > 0 && has_its_name).map(|it| (host.clone(), it));
        for key in named.chain(exposed.map(|number| (String::new(), number))) {
            targets.entry(key).or_insert_with(|| {
                let address = |it: &Attempt| address(cell, it, it.port(&port.name)?);
                cell.endpoints(job.id()).filter_map(address).collect()
            });
        }
    }
}

fn add_alias(targets: &mut Targets, cell: &Cell, alias: &Alias, spec: &AliasSpec) {
    let host = format!("{}.{}", spec.name, spec.namespace);
    for port in &spec.ports {
        let mut all = Vec::new();
        for attempt in cell.aliased(spec).flat_map(|job| cell.endpoints(job.id())) {
            let number = target_port(attempt.spec(), port).and_then(|at| attempt.ports().get(at));
            let Some(address) = number.and_then(|&it| address(cell, attempt, it)) else { continue };
            if spec.names_tasks {
                let own = format!("{}-{}.{host}", attempt.spec().name(), attempt.id().task.index);
                targets.insert((own, port.port), vec![address.clone()]);
            }
            all.push(address);
        }
        targets.extend(alias.exposed.get(&port.port).map(|&it| ((String::new(), it), all.clone())));
        targets.insert((host.clone(), port.port), all);
    }
}

fn address(cell: &Cell, attempt: &Attempt, port: u32) -> Option<String> {
    Some(host_and_port(&cell.node(attempt.node())?.spec().address, port))
}

pub(crate) fn host_and_port(host: &str, port: u32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
