//! Operations that were decided on an old snapshot, or that make no sense, do no harm.

use omega_cell::limits::MAX_BATCH;

use crate::world::*;

#[test]
fn an_old_demand_or_failure_does_not_touch_a_later_attempt() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let first = world.place(job, 0, 1);
    world.report(exited(first, 1));
    assert!(world.operate(Op::Demand(first.into())));
    let second = world.place(job, 0, 1);
    assert!(!world.operate(Op::Demand(first.into())));
    world.report(exited(second, 1));
    assert!(!world.operate(Op::Demand(first.into())));
    assert!(!world.operate(Op::FailTask(first.into())));
}

#[test]
fn decisions_about_an_old_spec_are_skipped() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1));
    let attempt = world.place(web, 0, 1);
    let old = world.job(web).clone();
    world.apply(service("web", 2)).unwrap();
    for stale in
        [stop(&old, attempt, EndCause::Cancelled), open(&old, 0, 0), end(&old, State::Failed)]
    {
        assert!(!world.operate(stale.clone()), "{stale:?}");
    }
}

#[test]
fn stages_open_once_and_in_order() {
    let mut world = World::with_nodes(1);
    let job = JobId(world.apply(mapreduce("count", 0)).unwrap().job_id);
    let opens = |world: &mut World, stage| world.operate(open(world.job(job), stage, 1));
    assert_eq!([1, 0, 0, 1].map(|stage| opens(&mut world, stage)), [false, true, false, false]);
    let plan = world.place(job, 0, 1);
    world.report(exited(plan, 0));
    assert_eq!([2, 0, 1].map(|stage| opens(&mut world, stage)), [false, false, true]);
}

#[test]
fn a_system_task_is_demanded_only_while_its_node_matches_and_withdrawn_only_while_it_does_not() {
    let mut world = World::with_nodes(1);
    let task = world.submit(system("logs")).task(0, 1).attempt(0).into();
    assert!(world.operate(Op::Demand(task)));
    assert!(!world.operate(Op::Withdraw(task)));
    world.lose(1);
    assert!(world.operate(Op::Withdraw(task)));
    assert!(!world.operate(Op::Demand(task)));
}

#[test]
fn a_stop_cannot_pass_for_an_exit() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1));
    let attempt = world.place(job, 0, 1);
    for cause in [EndCause::Unspecified, EndCause::Exited, EndCause::StartFailed] {
        assert!(!world.operate(stop(world.job(job), attempt, cause)), "{cause:?}");
    }
}

#[test]
fn a_role_that_is_not_known_does_not_remove_a_member() {
    let mut world = World::new();
    world.run(Action::SetMemberRole(internal::SetMemberRole { member_id: 1, role: 9 })).unwrap();
    assert_eq!(world.cell.member(1).unwrap().role(), MemberRole::Voter);
}

#[test]
fn one_command_of_the_controllers_makes_a_revision_of_bounded_size() {
    const TASKS: u32 = 2 * MAX_BATCH as u32;
    let mut world = World::with((1..=5).map(|id| node(id).but(|it| it.max_tasks = TASKS)));
    let weightless = |it: &mut TaskSpec| {
        it.resources = Some(Resources { memory_bytes: Some(0), ..cpus(0) });
    };
    let job = world.submit(batch("job", 5 * TASKS).task(weightless));
    let mut losses = Vec::new();
    for node_id in 1..=5 {
        let claims = (0..TASKS).map(|index| on((node_id - 1) * TASKS + index, node_id));
        let planned = world.plan(job, Vec::from_iter(claims));
        let action = world.next_commit("batch", vec![planned]);
        world.run_unaudited(action);
        losses
            .push(Op::LoseNode(internal::LoseNode { node_id, epoch: world.node(node_id).epoch() }));
    }

    let ready = |world: &World| world.cell.nodes().filter(|node| node.is_ready()).count();
    let change = world.run_unaudited(control(losses.clone())).unwrap();
    assert_eq!((change.puts.len() / MAX_BATCH, ready(&world)), (16, 1));
    world.run_unaudited(control(losses));
    assert_eq!(ready(&world), 0);
}
