//! A repeated or a stale write has no second effect.

use omega_cell::limits::{MAX_REQUEST_ID_BYTES, RECEIPT_LIFE_MS};

use crate::world::*;

fn with_id(world: &World, id: &str, request: ApplyRequest) -> Command {
    Command { request_id: id.into(), ..world.command(Action::Apply(request)) }
}

#[test]
fn a_repeated_request_gets_its_first_answer_until_its_id_expires() {
    let mut world = World::new();
    let command = with_id(&world, "r1", jobs([batch("job", 1)]).but(|it| it.new_run = true));
    let first = world.send(&command).unwrap();
    world.cancel(JobId(1));

    let later = |ms| command.clone().but(|it| it.time_ms += ms);
    assert_eq!(world.send(&later(RECEIPT_LIFE_MS)), Ok(first));
    assert_eq!(world.cell.jobs().len(), 1);
    world.send(&later(RECEIPT_LIFE_MS + 1)).unwrap();
    assert_eq!(world.cell.jobs().len(), 2);
}

#[test]
fn a_refusal_is_remembered_so_a_delayed_copy_cannot_take_effect() {
    let mut world = World::new();
    let command = with_id(&world, "r1", jobs([batch("second", 1).after("first")]));
    let refusal = world.send(&command).unwrap_err();
    world.submit(batch("first", 1));
    assert_eq!(world.send(&command), Err(refusal));
}

#[test]
fn a_request_id_belongs_to_one_request_of_one_actor() {
    let mut world = World::new();
    world.send(&with_id(&world, "r1", jobs([batch("a", 1)]))).unwrap();
    let other = with_id(&world, "r1", jobs([batch("b", 1)]));
    assert_eq!(refused(world.send(&other)), "RequestIdReused request_id");
    assert!(world.send(&other.but(|it| it.actor = "grace".into())).is_ok());
}

#[test]
fn a_command_needs_an_action_and_a_short_id() {
    let mut world = World::new();
    assert_eq!(refused(world.send(&Command::default())), "Invalid");
    let long = with_id(&world, &"x".repeat(MAX_REQUEST_ID_BYTES + 1), jobs([batch("a", 1)]));
    assert_eq!(refused(world.send(&long)), "TooLarge request_id");
}

#[test]
fn a_write_can_depend_on_the_revision_of_its_job() {
    let mut world = World::with_nodes(1);
    let at = |revision, tasks| {
        jobs([service("web", tasks)]).but(|it| it.documents[0].if_revision = Some(revision))
    };
    world.request(at(0, 1)).unwrap();
    let (web, read) = (world.submit(service("web", 1)), world.job(JobId(1)).status().revision);
    assert_eq!(refused(world.request(at(0, 2))), "RevisionChanged documents[0].job");

    // The system's own work does not move a job's revision.
    world.place(web, 0, 1);
    world.request(at(read, 2)).unwrap();
    assert_eq!(refused(world.request(at(read, 3))), "RevisionChanged documents[0].job");
    let cancel =
        CancelJobRequest { job: Some(by_id(web)), if_revision: Some(read), ..Default::default() };
    assert_eq!(refused(world.run(Action::CancelJob(cancel))), "RevisionChanged");
}

#[test]
fn the_latest_commit_can_be_repeated_and_an_earlier_one_cannot() {
    let mut world = World::with_nodes(1);
    let job = world.submit(batch("job", 2));
    let session = world.enrol("batch", "two");
    let [first, second] = [0, 1]
        .map(|index| commit(&session, 1 + u64::from(index), vec![world.plan(job, [on(index, 1)])]));

    let answer = world.run(first.clone()).unwrap();
    let revision = world.cell.revision();
    assert_eq!((world.run(first.clone()), world.cell.revision()), (Ok(answer), revision));
    world.run(second).unwrap();
    assert_eq!(refused(world.run(first)), "OldSequence");
    assert_eq!(refused(world.run(commit(&session, 0, vec![]))), "Invalid sequence");
}

#[test]
fn a_scheduler_that_was_replaced_or_has_left_cannot_act() {
    let mut world = World::new();
    let [replaced, resigned, expired, current] =
        ["a", "b", "c", "a"].map(|instance| world.enrol("batch", instance));
    world.run(Action::Resign(resigned.clone())).unwrap();
    world.operate(Op::ExpireScheduler(expired.clone()));
    assert!(!world.operate(Op::ExpireScheduler(replaced.clone())));

    for session in [replaced, resigned, expired] {
        assert_eq!(refused(world.run(commit(&session, 1, vec![]))), "SessionEnded");
    }
    assert!(world.run(commit(&current, 1, vec![])).is_ok());
}

#[test]
fn time_never_falls() {
    let mut world = World::new();
    world.now_ms = 5000;
    world.submit(batch("a", 1));
    world.now_ms = 2000;
    let job = world.submit(batch("b", 1));
    assert_eq!(world.job(job).status().submitted_at_ms, 5000);
}
