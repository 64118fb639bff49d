//! Aliases: the jobs that they select, and their ports on the nodes.

use crate::world::*;

fn set(world: &mut World, name: &str, expose: Option<u32>) -> Result<Applied, Error> {
    let request = ApplyRequest { documents: vec![alias(name, expose)], ..Default::default() };
    Ok(world.request(request)?.remove(0))
}

#[test]
fn an_alias_selects_the_services_of_its_namespace_and_warns_of_one_that_lacks_its_port() {
    let mut world = World::with_nodes(1);
    set(&mut world, "shop", None).unwrap();
    world.submit(service("chosen", 1).aliased().port(0));
    world.submit(service("unlabelled", 1).port(0));
    world.submit(batch("finite", 1).aliased().port(0));
    world.submit(service("foreign", 1).aliased().port(0).but(|it| it.namespace = "other".into()));
    let portless = world.submit(service("portless", 1).aliased());

    let spec = world.cell.alias("default", "shop").unwrap().spec.as_ref().unwrap();
    assert_eq!(Vec::from_iter(world.cell.aliased(spec).map(|job| job.name())), ["chosen"]);
    let warnings = omega_cell::warnings(&world.cell, world.job(portless));
    assert_eq!(
        warnings.last().unwrap(),
        "shop:80 cannot lead to portless, which does not list the port p0"
    );
}

#[test]
fn a_port_that_the_cell_picks_stays_until_the_alias_gives_it_up() {
    let mut world = World::new();
    let picked = set(&mut world, "a", Some(0)).unwrap().exposed[&80];
    assert!((30_000..32_768).contains(&picked));
    let again = set(&mut world, "a", Some(0)).unwrap();
    assert_eq!((again.effect(), again.exposed[&80]), (Effect::Unchanged, picked));
    assert_eq!(set(&mut world, "a", Some(picked)).unwrap().effect(), Effect::Updated);
    assert_eq!(set(&mut world, "a", Some(0)).unwrap().exposed[&80], picked);
    assert_eq!(
        refused(set(&mut world, "b", Some(picked))),
        "NameTaken documents[0].alias.ports[0].expose"
    );
    world.run(delete_alias("a")).unwrap();
    set(&mut world, "b", Some(picked)).unwrap();
    assert_eq!(refused(world.run(delete_alias("a"))), "NotFound");
}

#[test]
fn jobs_and_aliases_do_not_share_a_port() {
    let mut world = World::new();
    world.submit(service("exposed", 1).expose(80));
    world.submit(service("fixed", 1).port(81));
    set(&mut world, "a", Some(82)).unwrap();
    let why = |result: Result<Applied, Error>| result.unwrap_err().message;
    assert!(why(set(&mut world, "b", Some(80))).contains("exposed by the job exposed"));
    assert!(why(set(&mut world, "b", Some(81))).contains("a fixed port of the job fixed"));
    assert!(why(world.apply(service("late", 1).expose(82))).contains("exposed by the alias a"));
    let foreign = service("late", 1).port(82).but(|it| it.namespace = "other".into());
    assert!(why(world.apply(foreign)).contains("an alias in another namespace"));
}
