//! One round of each built-in scheduler.

use criterion::{Criterion, Throughput::Elements};
use omega_schedulers::{BUILT_IN, Planner, Settings, built_in};

use crate::scene::{Scene, WAITING};

/// The planner keeps its indexes, and plans the same job again as if it had lost every race.
pub(crate) fn rounds(criterion: &mut Criterion, scene: &Scene) {
    let mut group = criterion.benchmark_group("round");
    group.throughput(Elements(WAITING.into()));
    for name in BUILT_IN {
        let mut scene = scene.clone();
        let (session, job) = (scene.register(name), scene.job(name));
        let scheduler = built_in(name).expect("it is built in");
        let mut planner = Planner::new(scheduler, Settings::default(), 1);
        let mut round = || planner.plan_job(&scene.cell, &session, job, scene.cell.time_ms());
        assert_eq!(round().iter().map(|it| it.claims.len()).sum::<usize>(), WAITING as usize);
        group.bench_function(scene.id(name), |bench| bench.iter(&mut round));
    }
}
