//! Namespaces with endless demand come to equal weighted dominant shares, and waste no room.

use omega_cell::priority::{BATCH, band};
use omega_schedulers::kit::TestCell;
use rand::{Rng, SeedableRng, rngs::StdRng};

const SMALL: &str = "cpu: 1, memory: 1Gi";
const ARRAYS: usize = 3;

/// 120 CPUs and 240 GiB.
fn cell_with(instances: usize) -> TestCell {
    let mut cell = TestCell::new();
    cell.add_nodes(10, "cpu=12,memory=24Gi", "");
    (0..instances).for_each(|_| _ = cell.start_built_in("batch"));
    cell
}

fn submit_endless(cell: &mut TestCell, namespace: &str, needs: &str) {
    for n in 0..ARRAYS {
        let keys = format!("namespace: {namespace}, tasks: 1000000, resources: {{{needs}}}");
        cell.submit(&format!("array-{n}"), &keys);
    }
}

fn dominant_share(cell: &TestCell, namespace: &str) -> f64 {
    cell.cell().usage(namespace, band(BATCH)).map_or(0.0, |usage| {
        let (cpu, memory) = (usage.resources().get("cpu"), usage.resources().get("memory"));
        f64::max(cpu as f64 / 120_000.0, memory as f64 / (240u64 << 30) as f64)
    })
}

/// Lets `early` fill the cell before `late` comes. Every ten seconds each task ends with a chance
/// of one in ten. Answers with the two mean shares over the last third of the time.
fn settled_shares(mut cell: TestCell, early: &str, late: &str) -> (f64, f64) {
    let mut rng = StdRng::seed_from_u64(1);
    submit_endless(&mut cell, "early", early);
    cell.settle();
    submit_endless(&mut cell, "late", late);
    let mut sums = (0.0, 0.0);
    for step in 0..90 {
        cell.advance(10_000);
        for namespace in ["early", "late"] {
            for job in (0..ARRAYS).map(|n| format!("{namespace}/array-{n}")) {
                let ending = cell.live(&job).iter().filter(|_| rng.random_ratio(1, 10)).count();
                cell.finish(&job, ending);
            }
        }
        cell.settle();
        if step >= 60 {
            sums.0 += dominant_share(&cell, "early");
            sums.1 += dominant_share(&cell, "late");
        }
    }
    (sums.0 / 30.0, sums.1 / 30.0)
}

#[track_caller]
fn assert_fair(weight: u32, early: &str, late: &str) {
    for instances in [1, 3] {
        let mut cell = cell_with(instances);
        cell.apply(&format!("{{quota: late, weight: {weight}}}"));
        let (early, late) = settled_shares(cell, early, late);
        let story = format!("with {instances} instances the shares are {early:.3} and {late:.3}");
        println!("{story}");
        assert!((late / f64::from(weight) / early - 1.0).abs() <= 0.05, "{story}");
        assert!(early + late >= 0.95, "{story}, so room lies idle");
    }
}

#[test]
fn equal_tasks_get_equal_shares() {
    assert_fair(1, SMALL, SMALL);
}

#[test]
fn a_weight_of_three_gets_three_times_the_share() {
    assert_fair(3, SMALL, SMALL);
}

#[test]
fn a_share_of_memory_counts_like_a_share_of_cpu() {
    assert_fair(1, SMALL, "cpu: 500m, memory: 4Gi");
}

#[test]
fn large_tasks_get_their_share_beside_small_ones() {
    assert_fair(1, SMALL, "cpu: 4, memory: 4Gi");
}

#[test]
fn an_empty_cell_is_divided_at_once() {
    for instances in [1, 3] {
        let mut cell = cell_with(instances);
        ["one", "two"].into_iter().for_each(|it| submit_endless(&mut cell, it, SMALL));
        cell.settle();
        for namespace in ["one", "two"] {
            assert!((dominant_share(&cell, namespace) - 0.5).abs() < 0.01, "{instances}");
        }
    }
}

#[test]
fn no_room_is_left_for_a_namespace_that_cannot_use_it() {
    let mut cell = cell_with(3);
    submit_endless(&mut cell, "huge", "cpu: 64");
    cell.submit("slow", "namespace: capped, tasks: 99, parallelism: 1, resources: {cpu: 1}");
    submit_endless(&mut cell, "busy", SMALL);
    cell.settle();
    assert_eq!(dominant_share(&cell, "busy"), 119.0 / 120.0);
}

#[test]
fn room_is_left_only_briefly_for_an_instance_that_hangs() {
    let mut cell = cell_with(0);
    let (alive, _hung) = (cell.start_built_in("batch"), cell.start_built_in("batch"));
    for n in 0..8 {
        cell.submit("array", &format!("namespace: team-{n}, tasks: 999, resources: {{{SMALL}}}"));
    }
    let free_cpu = |cell: &TestCell| cell.cell().nodes().map(|it| it.free("cpu")).sum::<u64>();
    cell.plan(alive);
    cell.commit(alive);
    assert!(free_cpu(&cell) > 100_000);
    cell.advance(2000);
    cell.plan(alive);
    cell.commit(alive);
    assert_eq!(free_cpu(&cell), 0);
}

#[test]
fn priority_comes_before_share() {
    let mut cell = cell_with(1);
    cell.submit("plain", "namespace: one, tasks: 999, resources: {cpu: 1}");
    cell.submit("urgent", "namespace: two, priority: 150, tasks: 999, resources: {cpu: 1}");
    cell.settle();
    assert_eq!(cell.live("two/urgent").len(), 120);
}
