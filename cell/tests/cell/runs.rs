//! What applying a job does to its name and its runs.

use omega_cell::limits::KEPT_SPEC_VERSIONS;

use crate::world::*;

fn effect(world: &mut World, job: JobSpec) -> String {
    let applied = world.apply(job).unwrap();
    format!("{:?} {} {:?}", applied.effect(), applied.job_id, applied.changed_fields)
}

#[test]
fn an_unchanged_job_changes_nothing_even_after_its_run_is_cleaned_up() {
    let mut world = World::new();
    let job = world.submit(batch("job", 1));
    let revision = world.cell.revision();
    assert_eq!(effect(&mut world, batch("job", 1).ranked(100)), "Unchanged 1 []");
    assert_eq!(world.cell.revision(), revision);

    world.end_job(job, State::Succeeded);
    assert_eq!(effect(&mut world, batch("job", 1)), "Unchanged 1 []");
    assert!(world.operate(Op::Purge(job.0)));
    assert_eq!(effect(&mut world, batch("job", 1)), "Unchanged 1 []");
    assert_eq!(effect(&mut world, batch("job", 2)), "Created 2 []");
}

#[test]
fn a_changed_job_that_has_ended_starts_a_new_run() {
    let mut world = World::new();
    let first = world.submit(batch("job", 1));
    world.end_job(first, State::Failed);
    assert_eq!(effect(&mut world, batch("job", 1).cpus(2)), r#"Created 2 ["task.resources"]"#);
    assert_eq!(world.cell.job_named("default", "job").unwrap().id(), JobId(2));

    world.operate(Op::Purge(first.0));
    assert_eq!(effect(&mut world, batch("job", 1).cpus(2)), "Unchanged 2 []");
}

#[test]
fn a_rerun_waits_for_the_last_run_to_end() {
    let mut world = World::new();
    let first = world.submit(batch("job", 1));
    let rerun = jobs([batch("job", 1)]).but(|it| it.new_run = true);
    assert_eq!(refused(world.request(rerun.clone())), "WrongState documents[0].job.name");
    world.cancel(first);
    assert_eq!(world.request(rerun).unwrap()[0].job_id, 2);
}

#[test]
fn deleting_a_job_frees_its_name_but_not_its_id() {
    let mut world = World::new();
    let job = world.submit(batch("job", 1));
    let delete =
        Action::DeleteJob(DeleteJobRequest { job: Some(by_id(job)), ..Default::default() });
    world.run(delete.clone()).unwrap();
    assert_eq!(refused(world.run(delete)), "NotFound");
    assert_eq!(effect(&mut world, batch("job", 1)), "Created 2 []");
}

#[test]
fn a_running_finite_job_accepts_only_tuning() {
    let mut world = World::new();
    world.submit(batch("job", 2));
    for (changed, field) in [
        (batch("job", 3), "tasks"),
        (batch("job", 2).cpus(2), "task.resources"),
        (batch("job", 2).but(|job| job.retries = 1), "retries"),
        (service("job", 2), "type"),
    ] {
        assert_eq!(refused(world.apply(changed)), format!("WrongState documents[0].job.{field}"));
    }
    let tuned = JobSpec { parallelism: 1, time_limit_ms: 5, deadline_ms: 9, ..batch("job", 2) };
    assert_eq!(
        effect(&mut world, tuned.ranked(7)),
        r#"Updated 1 ["priority", "time_limit_ms", "deadline_ms", "parallelism"]"#
    );
    assert_eq!(world.cell.demand(world.job(JobId(1))).count(), 2);
}

#[test]
fn an_update_that_leaves_out_tasks_keeps_the_count() {
    let mut world = World::new();
    let web = world.submit(service("web", 5));
    let uncounted = JobSpec { tasks: None, ..service("web", 0) };
    assert_eq!(effect(&mut world, uncounted.clone()), "Unchanged 1 []");
    assert_eq!(effect(&mut world, uncounted.cpus(2)), r#"Updated 1 ["task.resources"]"#);
    assert_eq!(world.job(web).spec().declared().tasks, Some(5));
}

#[test]
fn old_specs_are_dropped_unless_an_attempt_points_at_them() {
    let mut world = World::with_nodes(1);
    let web = world.submit(service("web", 1));
    world.place(web, 0, 1);
    for tasks in 2..=KEPT_SPEC_VERSIONS + 4 {
        world.apply(service("web", tasks)).unwrap();
    }
    let kept = [1, 2, 3, 4].map(|version| world.cell.spec(web, version).is_some());
    assert_eq!(kept, [true, false, false, true]);
    assert_eq!(world.job(web).spec().task_version(), 1, "scaling replaces no task");
}

#[test]
fn an_apply_is_all_or_nothing() {
    let mut world = World::new();
    world.submit(service("web", 1));
    let before = world.cell.digest();
    let request = jobs([service("web", 2), batch("new", 1), batch("empty", 0)]);
    assert_eq!(refused(world.request(request)), "Invalid documents[2].job.tasks");
    assert_eq!(world.cell.digest(), before);
}

#[test]
fn events_say_who_did_what() {
    let mut world = World::new();
    let web = world.submit(service("web", 1));
    world.submit(service("web", 2));
    world.cancel(web);
    let events = world.cell.events().filter(|event| event.object == "job/web");
    let told = Vec::from_iter(events.map(|it| format!("{} {} {}", it.actor, it.action, it.detail)));
    assert_eq!(told, ["ada created id 1", "ada updated version 2: tasks", "ada cancelled id 1"]);
}
