//! Criterion benchmarks of the parts that placement runs through, each alone and on one thread.

mod cell;
mod scene;
mod schedulers;
mod watch;

use criterion::Criterion;

use crate::scene::Scene;

/// No part should cost much more in the larger cell.
const NODES: [u32; 2] = [5000, 100_000];

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for scene in NODES.map(Scene::new) {
        for bench in [cell::apply, cell::snapshots, cell::fit, schedulers::rounds, watch::changes] {
            bench(&mut criterion, &scene);
        }
    }
    criterion.final_summary();
}
