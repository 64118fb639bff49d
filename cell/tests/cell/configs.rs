//! Configs and secrets, the jobs that pin them, and whom those run as.

use crate::world::*;

fn job(spec: JobSpec) -> Document {
    document(document::Kind::Job(spec))
}

fn web() -> JobSpec {
    service("web", 1).importing(import("db", "password"))
}

fn db(password: &str) -> Document {
    secret("db", &[("password", password), ("other", "unused")])
}

fn with_web() -> (World, JobId) {
    let mut world = World::new();
    world.run(applying([job(web()), db("first")])).unwrap();
    (world, JobId(1))
}

fn results(outcome: Result<Outcome, Error>) -> Vec<Applied> {
    let Outcome::Applied(response) = outcome.unwrap() else { panic!() };
    response.results
}

/// The version of a job's spec, and all values that its tasks would get.
fn gets(world: &World, id: JobId) -> (u32, String) {
    let spec = world.job(id).spec();
    let values = world.cell.imported_values(spec).into_iter().flat_map(|it| it.data.into_values());
    (spec.version(), String::from_utf8(values.flatten().collect()).unwrap())
}

fn kept_versions(world: &World) -> usize {
    world.cell.state_chunks().map(|chunk| chunk.configs.len()).sum()
}

#[test]
fn a_missing_import_refuses_the_whole_request_unless_it_is_optional() {
    let mut world = World::new();
    assert_eq!(refused(world.apply(web())), "NotFound documents[0].job.task.imports[0].name");
    let keyless = world.run(applying([secret("db", &[]), job(web())]));
    assert_eq!(refused(keyless), "NotFound documents[1].job.task.imports[0].key");
    assert_eq!(kept_versions(&world), 0);

    let id = world.submit(web().task(|task| task.imports[0].optional = true));
    world.run(applying([db("late")])).unwrap();
    assert_eq!(gets(&world, id), (2, "late".into()));
}

#[test]
fn a_change_rolls_what_imports_a_changed_key_but_no_running_finite_job() {
    let (mut world, web) = with_web();
    let array = |name| batch(name, 1).importing(import("db", "password"));
    let schedule = Some(Schedule { cron: "@daily".into(), ..Default::default() });
    let (once, nightly) =
        (world.submit(array("once")), world.submit(JobSpec { schedule, ..array("nightly") }));

    let other_key = results(world.run(applying([secret("db", &[("password", "first")])])));
    assert_eq!((other_key[0].effect(), other_key[0].rolled_jobs.len()), (Effect::Updated, 0));
    assert_eq!(world.apply(self::web()).unwrap().effect(), Effect::Unchanged);

    assert_eq!(results(world.run(applying([db("second")])))[0].rolled_jobs, ["web", "nightly"]);
    assert_eq!(world.apply(array("once")).unwrap().effect(), Effect::Unchanged);
    let expected = [(2, "second".into()), (2, "second".into()), (1, "first".into())];
    assert_eq!([web, nightly, once].map(|id| gets(&world, id)), expected);
    assert_eq!(
        refused(world.run(applying([secret("db", &[])]))),
        "NotFound documents[0].secret.data"
    );
}

#[test]
fn a_job_and_its_secret_that_change_together_make_one_version() {
    let (mut world, id) = with_web();
    let applied = results(world.run(applying([job(web().running("v2")), db("second")])));
    assert_eq!(applied[0].changed_fields, ["task.command", "secret/db"]);
    assert_eq!(
        (&applied[1].rolled_jobs[..], gets(&world, id)),
        (&["web".into()][..], (2, "second".into()))
    );
}

#[test]
fn a_rollback_restores_the_values_and_applying_again_tries_the_new_ones() {
    for again in [db("second"), job(web())] {
        let (mut world, id) = with_web();
        world.run(applying([db("second")])).unwrap();
        world.run(rollback(id, 0)).unwrap();
        world.run(scale(id, 1)).unwrap();
        assert_eq!(gets(&world, id), (3, "first".into()));
        world.run(applying([again])).unwrap();
        assert_eq!(gets(&world, id), (4, "second".into()));
    }
}

#[test]
fn one_in_use_cannot_be_deleted_and_a_deleted_one_cannot_be_rolled_back_to() {
    let (mut world, id) = with_web();
    assert_eq!(refused(world.run(delete_secret("db"))), "WrongState");
    world.apply(service("web", 1)).unwrap();
    world.run(delete_secret("db")).unwrap();
    assert_eq!((kept_versions(&world), &*refused(world.run(rollback(id, 1)))), (0, "WrongState"));
}

#[test]
fn old_versions_go_when_nothing_pins_them() {
    let (mut world, id) = with_web();
    (0..15).for_each(|it| _ = world.run(applying([db(&it.to_string())])).unwrap());
    assert_eq!(kept_versions(&world), 11);
    world.cancel(id);
    assert!(world.operate(Op::Purge(id.0)));
    assert_eq!(kept_versions(&world), 1);
}

#[test]
fn a_value_shows_in_no_answer_event_or_record() {
    let (mut world, _) = with_web();
    let answers =
        [db("hunter2"), secret("db", &[("a/b", "hunter2")])].map(|it| world.run(applying([it])));
    let shown =
        format!("{answers:?} {:?} {:?}", Vec::from_iter(world.cell.events()), records(&world.cell));
    assert!(shown.contains("data.password") && !shown.contains("hunter2"));
}

#[test]
fn nobody_gets_code_or_values_run_as_another_user() {
    let mut world = World::new();
    for (name, role) in [("ada", Role::Submitter), ("bob", Role::Submitter), ("root", Role::Admin)]
    {
        let scope = Vec::from_iter((role == Role::Submitter).then(|| "default".into()));
        let token = Token {
            name: name.into(),
            role: role.into(),
            scope,
            unix_user: name.into(),
            ..Default::default()
        };
        let stored = internal::StoredToken { token: Some(token), secret_hash: name.into() };
        world.run(Action::CreateToken(stored)).unwrap();
    }
    let id = JobId(1);
    let mut user_after = |actor: &str, action| {
        world.send(&Command { actor: actor.into(), ..world.command(action) })?;
        Ok::<_, Error>(world.job(id).spec().unix_user().to_owned())
    };
    assert_eq!(user_after("ada", applying([job(web()), db("first")])).unwrap(), "ada");
    for harmless in [scale(id, 2), restart(id), applying([job(web())]), applying([db("first")])] {
        assert_eq!(user_after("bob", harmless).unwrap(), "ada");
    }
    assert_eq!(
        refused(user_after("bob", applying([db("bob's")]))),
        "Forbidden documents[0].secret.data"
    );
    assert_eq!(user_after("root", applying([db("second")])).unwrap(), "ada");
    assert_eq!(user_after("bob", applying([job(web().running("bob's"))])).unwrap(), "bob");
    assert_eq!(user_after("ada", restart(id)).unwrap(), "bob");
    assert_eq!(user_after("bob", rollback(id, 1)).unwrap(), "ada");
}
