//! Fills part of a cell, before the clock starts, with tasks that never end and cannot be evicted.

use omega_cell::{NodeId, limits::MAX_CLAIMS};
use omega_client::{Client, Mirror};
use omega_proto::v1::{JobSpec, Resources};
use rand::Rng;

use crate::{
    Result,
    committer::Committer,
    jobs,
    testbed::{Testbed, patiently},
};

/// The name of the scheduler that places them.
pub(crate) const FILLER: &str = "filler";
/// A node is filled in this many parts,
const PARTS: u64 = 256;
/// by tasks of these numbers of parts, the largest first.
const SIZES: [u64; 4] = [64, 16, 4, 1];
/// Production: no priority that a benchmark uses may evict it.
const PRIORITY: u32 = 299;

/// Fills each of the cell's identical nodes to a share that is drawn evenly around `fullness`.
/// Answers with the number of tasks.
pub(crate) async fn fill(
    bed: &Testbed<'_>,
    mirror: &mut Mirror,
    (nodes, capacity): (u32, &Resources),
    fullness: f64,
    rng: &mut impl Rng,
) -> Result<u64> {
    if fullness == 0.0 {
        return Ok(0);
    }
    bed.tell(format_args!("filling {:.0}% of the cell", 100.0 * fullness));
    let homes = homes(nodes, fullness, rng);
    let sized = || SIZES.iter().zip(&homes).filter(|(_, homes)| !homes.is_empty());
    let specs = sized().map(|(size, homes)| {
        let part = |whole: u64| whole * size / PARTS;
        let needs = jobs::resources(part(capacity.cpu_millis()), part(capacity.memory_bytes()));
        let job = jobs::sleeper(format!("{FILLER}-{size}"), homes.len() as u32, needs, None);
        JobSpec { scheduler: FILLER.into(), priority: Some(PRIORITY), ..job }
    });
    let ids = jobs::submit(&bed.client()?, specs).await?;
    jobs::until_open(mirror, &ids).await?;

    let client = Client::new(bed.scheduler_config(vec![FILLER.into()]).await?)?;
    let mut committer = Committer::register(bed, client, FILLER).await?;
    for (&job, (_, homes)) in ids.iter().zip(sized()) {
        let mut indexes = 0..;
        for nodes in homes.chunks(MAX_CLAIMS) {
            let tasks = nodes.iter().zip(indexes.by_ref()).map(|(&node, index)| (index, node));
            committer.place(job, tasks).await?;
        }
    }
    let tasks = homes.iter().map(|homes| homes.len() as u64).sum();
    let seen =
        mirror.until(|cell| cell.scheduler(FILLER).map_or(0, |it| it.claims_accepted) == tasks);
    patiently("the watcher has seen the cell fill", seen).await?;
    Ok(tasks)
}

/// For each size, the node of each task. A new cell numbers its nodes from 1.
fn homes(nodes: u32, fullness: f64, rng: &mut impl Rng) -> [Vec<NodeId>; SIZES.len()] {
    let (mut homes, spread) = (SIZES.map(|_| Vec::new()), fullness.min(1.0 - fullness));
    for node in (1..=nodes).map(NodeId) {
        let share = rng.random_range(fullness - spread..=fullness + spread);
        let mut parts = (share * PARTS as f64).round() as u64;
        for (size, homes) in SIZES.iter().zip(&mut homes) {
            homes.extend(std::iter::repeat_n(node, (parts / size) as usize));
            parts %= size;
        }
    }
    homes
}
