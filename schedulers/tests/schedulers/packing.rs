//! The batch scheduler leaves GPUs in pieces that later tasks can use.

use omega_schedulers::kit::TestCell;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{Witness, cell};

const NODES: u64 = 16;

/// Thousandths of a GPU, CPUs, and how common such a task is.
const MIX: [(u64, u64, u32); 8] = [
    (0, 12, 12),
    (250, 2, 10),
    (470, 4, 18),
    (650, 6, 12),
    (810, 4, 18),
    (1000, 8, 20),
    (1000, 20, 8),
    (4000, 32, 2),
];

/// The share of all GPU that is allocated once tasks have asked for 130% of it, one at a time.
fn allocated(mut cell: TestCell, seed: u64) -> f64 {
    let mut rng = StdRng::seed_from_u64(seed);
    cell.add_nodes(NODES as usize / 2, "cpu=64,memory=512Gi,gpu=8", "");
    cell.add_nodes(NODES as usize / 2, "cpu=96,memory=512Gi,gpu=8", "");
    let (capacity, mut asked) = (NODES * 8000, 0);
    while asked < capacity * 13 / 10
        && let Ok(&(gpu, cpu, _)) = MIX.choose_weighted(&mut rng, |shape| shape.2)
    {
        let name = format!("task-{}", cell.cell().jobs().len());
        let gpus = if gpu > 0 { format!(", gpu: {}", gpu as f64 / 1000.0) } else { String::new() };
        cell.submit(&name, &format!("resources: {{cpu: {cpu}, memory: 8Gi{gpus}}}"));
        cell.settle();
        asked += gpu;
    }
    1.0 - cell.cell().nodes().map(|node| node.free("gpu")).sum::<u64>() as f64 / capacity as f64
}

#[test]
fn it_allocates_more_gpu_than_best_fit() {
    let (mut ours, mut best_fit) = (0.0, 0.0);
    for seed in 0..3 {
        let (mut batch, mut plain) = (TestCell::with_seed(seed), TestCell::with_seed(seed));
        batch.start_built_in("batch");
        plain.start("batch", Witness::default());
        ours += allocated(batch, seed) / 3.0;
        best_fit += allocated(plain, seed) / 3.0;
    }
    println!("batch allocates {ours:.3}, best fit {best_fit:.3}");
    assert!(ours > best_fit + 0.02, "batch allocates {ours:.3}, best fit {best_fit:.3}");
}

#[test]
fn a_share_joins_another_rather_than_break_a_whole_device() {
    let mut cell = cell();
    cell.add_node("shared", "cpu=64,memory=64Gi,gpu=2", "role=shared");
    cell.add_node("whole", "cpu=2,memory=2Gi,gpu=1", "");
    cell.submit("first", "selector: {role: shared}, resources: {gpu: 0.5}");
    cell.submit("train", "selector: {role: shared}, resources: {gpu: 1}");
    cell.settle();
    cell.submit("second", "resources: {cpu: 1, memory: 1Gi, gpu: 0.5}");
    cell.settle();
    assert_eq!(cell.nodes_of("second"), ["shared"]);
}

#[test]
fn the_one_node_where_a_task_wastes_nothing_is_found_among_hundreds_that_are_tighter() {
    let mut cell = cell();
    cell.add_nodes(300, "cpu=8,memory=64Gi,gpu=1", "");
    cell.add_node("shared", "cpu=64,memory=512Gi,gpu=8", "role=shared");
    cell.submit("first", "selector: {role: shared}, resources: {gpu: 0.5}");
    cell.submit("train", "tasks: 5, resources: {cpu: 4, gpu: 1}");
    cell.settle();
    cell.submit("second", "resources: {gpu: 0.5}");
    cell.settle();
    assert_eq!(cell.nodes_of("second"), ["shared"]);
}
