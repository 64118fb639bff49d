//! Whatever happens, and however often the controllers are restarted or their old operations are
//! replayed, all work ends once the faults stop. `OMEGA_SEEDS=100..200` picks other seeds.

use std::{collections::BTreeSet, ops::Range};

use omega_cell::{Fit, Job};
use omega_proto::internal::Operation;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IteratorRandom};

use crate::world::*;

const NODES: u32 = 5;
const STEPS_WITH_FAULTS: usize = 300;
const RETENTION: Retention = Retention { attempts: 4, jobs: 3, job_age_ms: 600_000 };

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("OMEGA_SEEDS") else { return 0..30 };
    let (from, to) = text.split_once("..").expect("a range such as 100..200");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn all_work_ends_and_the_controllers_go_quiet() {
    let mut endings = BTreeSet::new();
    for seed in seeds() {
        // The output of a test is shown only if it fails.
        println!("seed {seed}");
        let (mut world, mut dice) = (World::with_nodes(NODES), StdRng::seed_from_u64(seed));
        let mut decided = Vec::new();
        world.restart_controllers(RETENTION);
        world.settles = false;
        for _ in 0..STEPS_WITH_FAULTS {
            disturb(&mut world, &mut dice, &mut decided);
        }
        recover(&mut world);
        world.cell.jobs().for_each(|job| assert_at_rest(&world, job));
        assert_eq!(world.controllers.wake_at_ms(), None);
        let fresh = Controllers::new(RETENTION).step(&world.cell, world.now_ms);
        assert_eq!(fresh, [], "the running controllers overlooked this");
        endings.extend(world.cell.events().map(|event| event.action.clone()));
    }
    for ending in [
        "succeeded",
        "failed",
        "cancelled",
        "deleted",
        "updated",
        "lost",
        "rolled-out",
        "rolled-back",
        "rollout-failed",
        "scaled",
        "restarted",
        "draining",
    ] {
        assert!(endings.contains(ending), "nothing was ever {ending}");
    }
}

fn disturb(world: &mut World, dice: &mut StdRng, decided: &mut Vec<Vec<Operation>>) {
    world.now_ms += dice.random_range(0..300);
    let number = dice.random_range(1..=NODES);
    let job = world.cell.jobs().filter(|job| !job.status().deleted).map(Job::id).choose(dice);
    let attempt = world.attempts(|it| it.phase() != Phase::Ended).into_iter().choose(dice);
    match (dice.random_range(0..56), job, attempt) {
        (0..5, ..) => _ = world.try_apply(any_job(dice)),
        (5, Some(job), _) if dice.random() => world.cancel(job),
        (5, Some(job), _) => world.delete(job),
        (6, ..) => world.lose(number),
        (7 | 8, ..) => world.register(node(number)),
        (9, ..) => {
            world.register(NodeSpec { taints: [("spot".into(), "".into())].into(), ..node(number) })
        }
        (10, ..) => world.restart_controllers(RETENTION),
        // A deposed leader decides, and its operations arrive at any later time.
        (11 | 12, ..) => decided.push(Controllers::new(RETENTION).step(&world.cell, world.now_ms)),
        (13..17, ..) => world.operate(decided.iter().choose(dice).cloned().unwrap_or_default()),
        (17..23, ..) => world.place(),
        (23..27, _, Some(attempt)) => world.advance(attempt, Phase::Running),
        (27..30, _, Some(attempt)) => world.exit_with(attempt, 1, ""),
        (30..38, _, Some(attempt)) => go_well(world, attempt),
        (50, Some(job), _) => _ = world.scale(job, dice.random_range(0..5)),
        (51, Some(job), _) => _ = world.restart(job),
        (52, Some(job), _) => _ = world.roll_back(job),
        (53, ..) => world.drain(number, dice.random()),
        (54 | 55, _, Some(attempt)) if !world.job(attempt.task.job).spec().is_finite() => {
            world.set_unready(attempt, dice.random())
        }
        _ => decided.extend(Some(world.step()).filter(|operations| !operations.is_empty())),
    }
}

/// The services leave room for any finite job.
fn any_job(dice: &mut StdRng) -> JobSpec {
    let [name, other] = [(); 2].map(|()| format!("job-{}", dice.random_range(0..5)));
    let (tasks, program) = (dice.random_range(1..6), format!("v{}", dice.random_range(0..3)));
    let finite = JobSpec {
        retries: dice.random_range(0..3),
        time_limit_ms: dice.random_range(0..2) * 2000,
        deadline_ms: if dice.random_ratio(1, 5) { 10_000 } else { 0 },
        ..batch(&name, tasks)
    };
    let mut web = release(service("web", tasks - 1), &program);
    let rollout = web.rollout.insert(Rollout { progress_deadline_ms: 5000, ..Default::default() });
    rollout.max_failures = Some(dice.random_range(0..3));
    let finite = if dice.random_ratio(1, 4) { stop_first(finite) } else { finite };
    match dice.random_range(0..12) {
        0 | 1 => web,
        9 => stop_first(web),
        10 => budgeted(paced(web, 2, 1), 1),
        11 => without_rollback(web),
        2 | 3 => release(system("logs"), &program),
        4 => mapreduce(&name, 2),
        5 => JobSpec { gang: true, ..finite },
        6 => after(&other, finite),
        7 => JobSpec { max_failures: Some(1), parallelism: 2, ..finite },
        _ => finite,
    }
}

fn go_well(world: &mut World, id: AttemptId) {
    if world.job(id.task.job).spec().is_finite() {
        world.exit_with(id, 0, "2");
    } else {
        world.advance(id, Phase::Ready);
    }
}

/// The faults stop: nodes return to service, a stopped update is tried again, and every task goes well.
fn recover(world: &mut World) {
    let lost = world.cell.nodes().filter(|node| !node.is_ready()).map(|node| node.id().0);
    let back: Vec<_> = lost.chain(1..=3).collect();
    back.into_iter().for_each(|number| world.register(node(number)));
    (1..=NODES).for_each(|number| world.drain(number, false));
    loop {
        world.settle();
        let ailing = world.attempts(|it| it.phase() == Phase::Ready && !it.is_healthy());
        let stopped =
            world.cell.jobs().find(|job| job.rollout_has_failed() && !job.spec().is_system());
        if let Some(&id) = ailing.first() {
            world.set_unready(id, false);
            continue;
        } else if let Some(job) = stopped.filter(|job| job.has_way_back()).map(Job::id) {
            world.restart(job).unwrap();
            continue;
        }
        let unsettled = world.attempts(|it| it.phase() < Phase::Ready);
        match world.controllers.wake_at_ms() {
            _ if !unsettled.is_empty() => unsettled.into_iter().for_each(|id| go_well(world, id)),
            Some(at_ms) => world.pass(at_ms.saturating_sub(world.now_ms)),
            None => return,
        }
    }
}

/// Only services are left, each at its size and on its current release.
fn assert_at_rest(world: &World, job: &Job) {
    let (spec, counts) = (job.spec(), job.counts());
    assert!(job.is_active() && !spec.is_finite(), "{job:?} is still there");
    let matching = world.cell.nodes().filter(|node| Fit::check_match(spec, node).is_ok());
    let tasks = spec.declared().tasks.unwrap_or(matching.count() as u32);
    assert_eq!(counts.ready + counts.demand, tasks, "{job:?}");
    // A service can fill the one node on which a task of a system job may run.
    let crowded_out = |task: omega_cell::TaskId| {
        spec.is_system() && world.cell.node(NodeId(task.index)).unwrap().free("cpu") == 0
    };
    assert!(world.cell.demand(job).all(crowded_out), "{job:?}");
    assert!(counts.demand > 0 || job.rollout().is_none(), "{job:?}");
    assert_eq!(counts.live, counts.ready, "a surge is left over in {job:?}");
}
