//! Conditions, the history of versions, and exposed ports.

use crate::world::*;

#[test]
fn only_a_newer_condition_counts() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1));
    let id = world.place(web, 0, 1);
    let reports = [
        (Phase::Placed, 1, false),
        (Phase::Ready, 1, true),
        (Phase::Ready, 3, true),
        (Phase::Ready, 2, false),
    ];
    let healthy = reports.map(|(phase, sequence, unready)| {
        world.report(condition(id, phase, sequence, unready));
        world.job(web).counts().ready
    });
    assert_eq!(healthy, [0, 1, 0, 0]);
}

#[test]
fn running_out_of_memory_and_failing_a_check_spend_a_retry_and_only_an_agent_can_say_so() {
    for cause in [EndCause::OutOfMemory, EndCause::Unhealthy] {
        let mut world = World::with_nodes(1);
        let job = world.submit(batch("job", 1));
        let id = world.place(job, 0, 1);
        assert!(!world.operate(stop(world.job(job), id, cause)));
        world.report(exited(id, 137).but(|it| it.ending.as_mut().unwrap().set_cause(cause)));
        let setback = world.cell.setback(id.task).unwrap();
        assert_eq!((setback.cause, setback.failures, setback.suspect_node), (cause, 1, None));
    }
}

#[test]
fn the_count_the_pace_the_budget_and_expose_leave_the_tasks_as_they_are() {
    let mut world = World::new();
    let web = world.submit(service("web", 1).expose(80));
    let changed = service("web", 2).expose(81).but(|it| {
        it.rollout = Some(Rollout { max_failures: Some(1), ..Default::default() });
        it.disruption_budget = Some(Portion { of: Some(portion::Of::Percent(50)) });
    });
    assert_eq!(world.apply(changed).unwrap().changed_fields.len(), 4);
    assert_eq!(world.job(web).spec().task_version(), 1);
}

#[test]
fn scaling_does_not_wipe_out_the_history_and_a_rollback_keeps_the_count() {
    let mut world = World::new();
    let web = world.submit(service("web", 1));
    world.apply(service("web", 1).running("v2")).unwrap();
    (2..20).for_each(|tasks| _ = world.run(scale(web, tasks)).unwrap());
    assert!(world.cell.versions(web).map(|it| it.version()).eq([1].into_iter().chain(10..=20)));
    assert_eq!(refused(world.run(rollback(web, 2))), "NotFound spec_version");
    world.run(rollback(web, 0)).unwrap();
    let spec = world.job(web).spec();
    assert_eq!((spec.task_version(), spec.declared().tasks()), (1, 19));
}

#[test]
fn only_what_keeps_running_is_scaled_restarted_or_rolled_back() {
    let mut world = World::new();
    let [array, logs] = [batch("array", 1), system("logs")].map(|job| world.submit(job));
    for action in [scale(array, 2), restart(array), scale(logs, 2), rollback(logs, 0)] {
        assert_eq!(refused(world.run(action)), "WrongState");
    }
}

#[test]
fn an_exposed_port_has_one_job_and_no_task() {
    let mut world = World::with_nodes(1);
    let (a, b) = (|port| service("a", 1).expose(port), |port| service("b", 1).expose(port));
    world.request(jobs([a(80), b(81), batch("fixed", 1).port(82)])).unwrap();
    for taken in [b(80), b(82)] {
        assert_eq!(refused(world.apply(taken)), "NameTaken documents[0].job.expose.p0");
    }
    assert_eq!(
        refused(world.apply(batch("c", 1).port(80))),
        "NameTaken documents[0].job.task.ports[0].number"
    );
    world.request(jobs([a(81), b(80)])).unwrap();
    assert_eq!(refused(world.run(rollback(JobId(1), 1))), "NameTaken expose.p0");
}

#[test]
fn a_port_is_either_picked_or_exposed_whichever_comes_first() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 1).port(0));
    let pick = |world: &mut World| {
        let id = world.place(job, 0, 1);
        world.cell.attempt(id).unwrap().ports()[0]
    };
    let mut first = world.clone();
    let port = pick(&mut first);
    assert_eq!(
        refused(first.apply(service("web", 1).expose(port))),
        "NameTaken documents[0].job.expose.p0"
    );
    world.submit(service("web", 1).expose(port));
    assert_ne!(pick(&mut world), port);
}
