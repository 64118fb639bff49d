//! Jobs that run after others.

use omega_proto::internal::operation::Kind;

use crate::world::*;

#[test]
fn a_job_starts_when_the_last_of_its_dependencies_succeeds() {
    let mut world = World::with_nodes(1);
    let [a, b] = ["a", "b"].map(|name| world.apply(batch(name, 1)));
    let web = world.apply(JobSpec { after: vec!["a".into(), "b".into()], ..service("web", 1) });
    world.exit(b, 0, 0);
    assert_eq!(world.live(web), "");
    world.exit(a, 0, 0);
    assert_eq!(world.live(web), "0#1");
}

#[test]
fn a_failure_is_passed_down_the_chain() {
    let mut world = World::with_nodes(1);
    let a = world.apply(batch("a", 1));
    let b = world.apply(after("a", batch("b", 1)));
    let c = world.apply(after("b", batch("c", 1)));
    world.exit(a, 0, 1);
    assert_eq!(world.fate(b), (State::Failed, "its dependency a failed"));
    assert_eq!(world.fate(c), (State::Failed, "its dependency b failed"));
}

#[test]
fn a_deleted_dependency_is_kept_until_its_dependents_have_failed() {
    let mut world = World::with_nodes(0);
    let a = world.apply(batch("a", 1));
    let b = world.apply(after("a", batch("b", 1)));
    world.settles = false;
    world.delete(a);
    let first = world.step();
    assert!(!first.iter().any(|it| it.kind == Some(Kind::Purge(a.0))), "{first:?}");
    world.settle();
    assert_eq!(world.fate(b), (State::Failed, "its dependency a was cancelled"));
    assert!(world.cell.job(a).is_none());
}

#[test]
fn a_dependency_that_failed_and_was_cleaned_up_fails_a_new_job() {
    let mut world = World::with_nodes(1);
    let a = world.apply(batch("a", 1));
    world.exit(a, 0, 1);
    world.pass(Retention::default().job_age_ms);
    let b = world.apply(after("a", batch("b", 1)));
    assert_eq!(world.fate(b), (State::Failed, "its dependency job 1 did not succeed"));
}
