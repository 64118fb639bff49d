//! Cancelling, deleting, and how much of the past is kept.

use crate::world::*;

fn keeping(retention: Retention) -> World {
    let mut world = World::with_nodes(1);
    world.restart_controllers(retention);
    world
}

fn kept(world: &World) -> Vec<&str> {
    world.cell.jobs().map(|job| job.name()).collect()
}

#[test]
fn cancelling_stops_the_tasks_and_keeps_the_record() {
    let mut world = World::with_nodes(1);
    let job = world.apply(batch("job", 9));
    world.cancel(job);
    assert_eq!(world.fate(job), (State::Cancelled, "cancelled by a user"));
    let cancelled = |it: &Attempt| it.ending().unwrap().cause() == EndCause::Cancelled;
    assert_eq!((world.attempts(cancelled).len(), world.job(job).counts().demand), (4, 0));
}

#[test]
fn a_deleted_job_leaves_nothing_once_its_tasks_have_stopped() {
    let mut world = World::with_nodes(1);
    let records = world.cell.records().count();
    let web = world.apply(service("web", 2));
    world.exit(web, 0, 1);
    world.stops_promptly = false;
    world.delete(web);
    assert_eq!(world.job(web).counts().stopping, 1);

    world.advance(web.task(0, 1).attempt(1), Phase::Ended);
    assert_eq!(world.cell.records().count(), records);
}

#[test]
fn old_attempts_fold_into_counts_and_successes_do_not_push_out_failures() {
    let mut world = keeping(Retention { attempts: 2, ..Retention::default() });
    let job = world.apply(batch("job", 6));
    for (index, code) in [1, 0, 0, 0, 0, 0].into_iter().enumerate() {
        world.exit(job, index as u32, code);
    }
    assert!(world.attempts(|_| true).iter().map(|id| id.task.index).eq([0, 4, 5]));
    assert_eq!((world.job(job).counts().succeeded, world.job(job).counts().failed), (5, 1));
}

#[test]
fn only_the_jobs_that_ended_last_are_kept_however_long_they_may_stay() {
    let mut world = keeping(Retention { jobs: 2, job_age_ms: u64::MAX, ..Retention::default() });
    for job in ["a", "b", "c", "d"].map(|name| world.apply(batch(name, 1))).into_iter().rev() {
        world.pass(1);
        world.exit(job, 0, 0);
    }
    assert_eq!(kept(&world), ["a", "b"]);
}

#[test]
fn a_job_is_kept_for_a_time_after_its_end() {
    let mut world = keeping(Retention { job_age_ms: 1000, ..Retention::default() });
    let job = world.apply(batch("job", 1));
    world.apply(service("web", 1));
    world.advance_all(Phase::Ready);
    world.pass(5000);
    world.exit(job, 0, 0);
    world.pass(999);
    assert_eq!(kept(&world), ["job", "web"]);
    world.pass(1);
    assert_eq!((kept(&world), world.controllers.wake_at_ms()), (vec!["web"], None));
}
