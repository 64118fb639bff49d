//! Brings the nodes and the schedulers to the starting line.

use std::{
    collections::BTreeMap,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use omega_cell::Cell;
use omega_client::Mirror;
use omega_schedulers::{Options, Scheduler};
use parking_lot::Mutex;
use rand::{Rng, SeedableRng, rngs::StdRng};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Settings,
    arrivals::exponential,
    racer::{Decisions, Racer},
    settings::{External, real},
};
use crate::{
    Error, Result,
    limits::NODES_PER_CONNECTION,
    nodes::{self, SimulatedNode},
    testbed::{Testbed, patiently},
};

/// The failures of nodes.
#[derive(Default)]
pub(super) struct Failures {
    /// None comes before this is cancelled.
    pub(super) begin: CancellationToken,
    pub(super) count: AtomicU64,
}

pub(super) async fn start_nodes(
    bed: &Testbed<'_>,
    settings: &Settings,
    rng: &mut StdRng,
) -> Result<Arc<Failures>> {
    let (failures, capacity) = (Arc::<Failures>::default(), &settings.node_resources.0);
    let specs = (1..settings.nodes + 1).map(|number| nodes::node(number, capacity.into()));
    let adopt = |mut node: SimulatedNode| {
        let (mut rng, failures) = (StdRng::from_rng(rng), failures.clone());
        let Some(mtbf) = settings.node_mtbf.map(real) else { return bed.spawn(node.run()) };
        let repair = real(settings.node_repair);
        bed.spawn(async move {
            loop {
                let uptime = exponential(mtbf, &mut rng);
                tokio::select! {
                    Err(error) = node.serve() => return Err(error),
                    () = async { failures.begin.cancelled().await; sleep(uptime).await } => {}
                }
                node.leave().await?;
                failures.count.fetch_add(1, Relaxed);
                sleep(repair).await;
                node.join().await?;
            }
        });
    };
    nodes::register(bed, specs, NODES_PER_CONNECTION, adopt).await?;
    Ok(failures)
}

pub(super) fn scheduler(settings: &Settings) -> Result<Box<dyn Scheduler>> {
    settings.placement.batch_scheduler(settings.alternates as usize).ok_or_else(|| {
        Error::Usage("a scheduler of your own races through --external NAME=COMMAND".into())
    })
}

/// Answers, once they have registered, with where each racer keeps count of its decisions.
pub(super) async fn start_racers(
    bed: &Testbed<'_>,
    settings: &Settings,
    mirror: &mut Mirror,
    rng: &mut StdRng,
    stop: &CancellationToken,
) -> Result<BTreeMap<String, Arc<Mutex<Decisions>>>> {
    let mut racers = BTreeMap::new();
    for name in settings.racers() {
        let mut options = Options::new(&name);
        (options.seed, options.staleness) = (rng.random(), real(settings.staleness));
        options.settings.conflict_mode = settings.conflict.into();
        options.settings.commit_mode = settings.commit.into();
        options.settings.alternates = settings.alternates as usize;
        let t_job = settings.service_t_job.filter(|_| racers.is_empty()).unwrap_or(settings.t_job);
        let racer = Racer {
            scheduler: scheduler(settings)?,
            t_job: real(t_job),
            t_task: real(settings.t_task),
            decisions: Arc::default(),
        };
        racers.insert(name.clone(), racer.decisions.clone());
        bed.start_scheduler(racer, bed.scheduler_config(vec![name]).await?, options, stop.clone());
    }
    let registered = mirror.until(|cell| racers.keys().all(|name| is_running(cell, name)));
    patiently("the racers have registered", registered).await?;
    Ok(racers)
}

/// Returns once it has registered.
pub(super) async fn start_external(
    bed: &Testbed<'_>,
    settings: &Settings,
    mirror: &mut Mirror,
    External { name, command }: &External,
) -> Result<()> {
    let (title, folder) = (format!("the scheduler {name}"), bed.path("schedulers").join(name));
    bed.tell(format_args!("starting {title}"));
    let (config, file) =
        (bed.scheduler_config(vec![name.clone()]).await?, folder.join("scheduler.toml"));
    let written = std::fs::create_dir_all(&folder).and_then(|()| config.write(&file));
    written.map_err(Error::cannot(format!("write {}", file.display())))?;
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command).env("OMEGA_CONFIG", file).env_remove("OMEGA_TOKEN");
    bed.start_guest(&title, shell)?;

    let registered = mirror.until(|cell| is_running(cell, name));
    let late = |_| {
        Error::Failed(format!(
            "{title} must register under that name with the cell in $OMEGA_CONFIG, within the \
             --start-timeout of {}. It did not{}",
            settings.start_timeout,
            bed.last_output(&title)
        ))
    };
    timeout(real(settings.start_timeout), registered).await.map_err(late)??;
    Ok(())
}

fn is_running(cell: &Cell, name: &str) -> bool {
    cell.scheduler(name).is_some_and(|scheduler| !scheduler.instances.is_empty())
}
