//! Races between schedulers: the conflict modes, the commit modes and alternate nodes.

use crate::world::*;

/// The verdicts in the modes `fit`, `node` and `strict` on a claim that was planned before
/// `meanwhile`, which gets a service with task 0 already placed.
fn race(meanwhile: impl FnOnce(&mut World, JobId)) -> [String; 3] {
    let mut world = World::with_nodes(2);
    let (web, render) = (world.submit(service("web", 4)), world.submit(batch("render", 1)));
    world.place(web, 0, 1);
    let planned = world.plan(render, [on(0, 1)]);
    meanwhile(&mut world, web);
    [ConflictMode::Fit, ConflictMode::Node, ConflictMode::Strict]
        .map(|mode| world.clone().commit(planned.clone().but(|it| it.set_conflict_mode(mode))))
}

#[test]
fn a_rival_that_leaves_room_is_a_conflict_in_all_but_fit_mode() {
    let changed = "accepted 0; claim 0 on n1: conflict NodeChanged, won by service, age 1";
    assert_eq!(race(|world, web| _ = world.place(web, 1, 1)), ["accepted 1", changed, changed]);
}

#[test]
fn a_rival_that_takes_the_last_room_wins_in_every_mode() {
    let verdicts = race(|world, web| (1..4).for_each(|index| _ = world.place(web, index, 1)));
    let full = "accepted 0; claim 0 on n1: conflict Misfit Full(cpu), won by service, age 3";
    let changed = "accepted 0; claim 0 on n1: conflict NodeChanged, won by service, age 3";
    assert_eq!(verdicts, [full, changed, changed]);
}

#[test]
fn freed_room_or_a_new_label_is_a_conflict_only_in_strict_mode() {
    let verdicts =
        ["accepted 1", "accepted 1", "accepted 0; claim 0 on n1: conflict NodeChanged, age 1"];
    assert_eq!(race(|world, web| world.report(exited(web.task(0, 0).attempt(1), 1))), verdicts);
    assert_eq!(race(|world, _| _ = world.register(node(1).labelled("zone", "a"))), verdicts);
}

#[test]
fn other_nodes_and_the_start_of_a_task_are_never_a_conflict() {
    let verdicts = race(|world, web| {
        world.place(web, 1, 2);
        world.report(reached(web.task(0, 0).attempt(1), Phase::Running));
    });
    assert_eq!(verdicts, ["accepted 1"; 3]);
}

#[test]
fn a_request_does_not_conflict_with_itself() {
    let mut world = World::with_nodes(1);
    let jobs = ["a", "b"].map(|name| world.submit(batch(name, 2)));
    let strict = |it: &mut Transaction| it.set_conflict_mode(ConflictMode::Strict);
    let both = jobs.map(|job| world.plan(job, [on(0, 1), on(1, 1)]).but(strict));
    assert_eq!(world.commit_as("batch", both.into()), ["accepted 2"; 2]);
}

#[test]
fn an_incremental_commit_keeps_what_it_can_and_an_atomic_one_keeps_nothing() {
    let mut world = World::with_nodes(2);
    let job = world.submit(batch("big", 3).cpus(3));
    let planned = world.plan(job, [on(0, 1), on(1, 1), on(2, 2)]);

    let atomic = planned.clone().but(|it| it.set_commit_mode(CommitMode::Atomic));
    assert_eq!(world.commit(atomic), "accepted 0; claim 1 on n1: conflict Misfit Full(cpu)");
    assert_eq!((world.live().len(), world.job(job).counts().demand), (0, 3));

    assert_eq!(
        world.commit(planned),
        "accepted 2; claim 1 on n1: conflict Misfit Full(cpu), age 1"
    );
    assert_eq!(world.live(), ["big/0@n1", "big/2@n2"]);
    assert_eq!(world.cell.setback(job.task(0, 1)), None, "a lost race is no setback");
}

#[test]
fn a_lost_race_is_rescued_on_the_first_alternate_that_fits() {
    let mut world = World::with_nodes(4);
    let (web, render) = (world.submit(service("web", 2).cpus(4)), world.submit(batch("render", 2)));
    let planned = world.plan(render, [on(0, 1).or(&[2, 4, 3]), on(1, 1).or(&[2])]);
    world.offer(web, [on(0, 1), on(1, 2)]);

    assert_eq!(
        world.commit(planned),
        "accepted 1; claim 0 rescued on n4; \
         claim 1 on n1: conflict Misfit Full(cpu), won by service, age 2"
    );
    let totals = world.cell.scheduler("batch").unwrap();
    assert_eq!((totals.commits, totals.conflicts, totals.invalid), (0, 1, 0));
    assert_eq!((totals.claims_accepted, totals.claims_refused, totals.rescues), (1, 1, 1));
}

#[test]
fn an_alternate_must_pass_the_conflict_mode_too() {
    let mut world = World::with_nodes(3);
    let (web, render) = (world.submit(service("web", 2)), world.submit(batch("render", 1)));
    let mut planned = world.plan(render, [on(0, 1).or(&[2, 3])]);
    planned.set_conflict_mode(ConflictMode::Node);
    world.offer(web, [on(0, 1), on(1, 2)]);
    assert_eq!(world.commit(planned), "accepted 1; claim 0 rescued on n3");
}

#[test]
fn a_trial_judges_as_the_store_does_and_leaves_its_snapshot_alone() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("big", 2).cpus(3));
    let claims = world.plan(job, [on(0, 1), on(1, 1)]).claims;
    let mut trial = omega_cell::Trial::new(world.cell.clone());

    assert_eq!(trial.claim(job, &claims[0]), Ok(job.task(0, 0).attempt(1)));
    assert_eq!(trial.claim(job, &claims[1]).unwrap_err().misfit(), Misfit::Full);
    assert_eq!((live(trial.cell()).count(), live(&world.cell).count()), (1, 0));
}

#[test]
fn the_winner_is_the_rival_even_if_the_loser_placed_there_last() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1).cpus(2));
    let [first, second] = ["a", "b"].map(|name| world.submit(batch(name, 1).cpus(2)));
    let planned_ahead = world.plan(second, [on(0, 1)]);
    world.place(web, 0, 1);
    world.place(first, 0, 1);
    assert_eq!(
        world.commit(planned_ahead),
        "accepted 0; claim 0 on n1: conflict Misfit Full(cpu), won by service, age 3"
    );
}

#[test]
fn a_lone_instance_never_loses_to_itself() {
    let mut world = World::with_nodes(1);
    let [first, second] = ["a", "b"].map(|name| world.submit(batch(name, 1).cpus(3)));
    let planned = world.plan(second, [on(0, 1)]);
    world.place(first, 0, 1);
    assert_eq!(
        world.commit(planned),
        "accepted 0; claim 0 on n1: conflict Misfit Full(cpu), age 1"
    );
}

#[test]
fn a_bystander_on_the_node_is_no_winner() {
    let mut world = World::with_nodes(2);
    let (web, render) = (world.submit(service("web", 1)), world.submit(batch("render", 2)));
    let planned = world.plan(render, [on(0, 1)]);
    world.place(web, 0, 1);
    world.place(render, 0, 2);
    assert_eq!(world.commit(planned), "accepted 0; claim 0 on n1: conflict NotInDemand, age 3");
}
