//! `apply`, snapshots and the fit rule.

use criterion::{Criterion, Throughput::Elements};
use omega_cell::{Cell, Fit};

use crate::scene::{Scene, WAITING, accept};

/// Each commit meets a cell that a snapshot shares, and pays for dropping its version, as in a member.
pub(crate) fn apply(criterion: &mut Criterion, scene: &Scene) {
    let mut group = criterion.benchmark_group("apply");
    for claims in [1, WAITING] {
        let (cell, commit) = scene.before_commit(claims);
        group.throughput(Elements(claims.into()));
        group.bench_function(scene.id(&format!("commit of {claims}")), |bench| {
            bench.iter(|| accept(&mut cell.clone(), &commit));
        });
    }
}

pub(crate) fn snapshots(criterion: &mut Criterion, scene: &Scene) {
    let mut group = criterion.benchmark_group("snapshot");
    let (old, commit) = scene.before_commit(WAITING);
    let mut new = old.clone();
    accept(&mut new, &commit);
    group.bench_function(scene.id("take"), |bench| bench.iter(|| new.clone()));

    group.throughput(Elements(WAITING.into()));
    group.bench_function(scene.id("compare"), |bench| {
        bench.iter(|| new.changed_nodes(&old).count() + new.changed_attempts(&old).count());
    });

    let encode = || new.encode_file(Default::default(), 0).collect::<Vec<_>>();
    let file = encode().concat();
    group.throughput(Elements(new.records().count() as u64));
    group.bench_function(scene.id("encode"), |bench| bench.iter(encode));
    group.bench_function(scene.id("decode"), |bench| {
        bench.iter(|| Cell::decode_file(&file[..]).expect("the file is sound"));
    });
}

pub(crate) fn fit(criterion: &mut Criterion, scene: &Scene) {
    let (mut group, cell) = (criterion.benchmark_group("fit"), &scene.cell);
    let fit = Fit::new(cell, cell.job(scene.job("service")).expect("the scene has that job"));
    group.throughput(Elements(scene.nodes.into()));
    group.bench_function(scene.id("every node"), |bench| {
        bench.iter(|| cell.nodes().filter(|node| fit.check(cell, node).is_ok()).count());
    });
}
