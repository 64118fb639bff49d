//! The hard rules about where a task may run.

use crate::world::*;

/// Nodes 1 and 2 are in zone a, node 3 is in zone b, and node 4 is in none.
fn zones() -> World {
    let zoned = |number, zone| node(number).labelled("zone", zone);
    World::with([zoned(1, "a"), zoned(2, "a"), zoned(3, "b"), node(4)])
}

fn fitting(world: &World, job: JobId) -> Vec<u32> {
    let answers = (1..).zip(world.answers(job));
    answers.filter(|(_, answer)| answer == "fits").map(|(node, _)| node).collect()
}

#[test]
fn a_node_says_which_resource_it_lacks() {
    let with_fpga = |node: NodeSpec| {
        node.but(|it| _ = it.capacity.as_mut().unwrap().custom.insert("fpga".into(), 1))
    };
    let capped = with_fpga(node(4)).but(|it| it.max_tasks = 1);
    let mut world = World::with([node(1).with_cpus(0), node(2), with_fpga(node(3)), capped]);
    let custom =
        |it: &mut TaskSpec| _ = it.resources.as_mut().unwrap().custom.insert("fpga".into(), 1);
    let (plain, job) =
        (world.submit(batch("plain", 1)), world.submit(batch("job", 2).task(custom)));
    world.place(job, 0, 3);
    world.place(plain, 0, 4);
    assert_eq!(
        world.answers(job),
        [
            "too little cpu even when empty",
            "too little fpga even when empty",
            "too little free fpga",
            "at the cap on tasks"
        ]
    );
}

#[test]
fn a_selector_admits_the_nodes_whose_labels_meet_it() {
    for (rule, expected) in [
        (label("zone", Operator::In, &["b", "c"]), vec![3]),
        (label("zone", Operator::NotIn, &["a"]), vec![3, 4]),
        (label("zone", Operator::Exists, &[]), vec![1, 2, 3]),
        (label("zone", Operator::Absent, &[]), vec![4]),
    ] {
        let mut world = zones();
        let job = world.submit(batch("job", 1).rules(|it| it.selector.push(rule.clone())));
        assert_eq!(fitting(&world, job), expected, "{rule:?}");
    }
}

#[test]
fn a_taint_keeps_off_all_but_the_jobs_that_tolerate_it() {
    for (taint, value, expected) in [
        ("other", None, vec![1]),
        ("team", Some("red"), vec![1, 2]),
        ("team", None, vec![1, 2, 3]),
        ("*", None, vec![1, 2, 3]),
    ] {
        let mut world =
            World::with([node(1), node(2).tainted("team", "red"), node(3).tainted("team", "blue")]);
        let toleration = Toleration { taint: taint.into(), value: value.map(Into::into) };
        let job = world.submit(batch("job", 1).rules(|it| it.tolerations.push(toleration)));
        assert_eq!(fitting(&world, job), expected, "{taint} {value:?}");
    }
}

#[test]
fn a_spread_keeps_domains_within_its_skew_and_off_unlabelled_nodes() {
    let mut world = zones();
    let web = world.submit(service("web", 5).spread("zone", 2));
    let verdict = world.offer(web, [on(0, 1), on(1, 2), on(2, 1)]);
    assert_eq!(verdict, "accepted 2; claim 2 on n1: conflict Misfit Spread(zone)");
    assert_eq!(fitting(&world, web), [3]);
    world.place(web, 2, 3);
    assert_eq!(fitting(&world, web), [1, 2, 3]);
}

#[test]
fn a_spread_does_not_wait_for_a_domain_that_is_lost() {
    let mut world = zones();
    let web = world.submit(service("web", 2).spread("zone", 1));
    world.place(web, 0, 1);
    world.lose(3);
    assert_eq!(fitting(&world, web), [1, 2]);
}

#[test]
fn a_spread_does_not_wait_for_a_domain_that_another_spread_rules_out() {
    let racked = node(1).labelled("zone", "a").labelled("rack", "r1");
    let mut world = World::with([racked, node(2).labelled("zone", "b")]);
    let web = world.submit(service("web", 2).spread("zone", 1).spread("rack", 1));
    assert_eq!(world.offer(web, [on(0, 1), on(1, 1)]), "accepted 2");
}

#[test]
fn near_follows_the_other_job_by_node_or_by_label() {
    let mut world = zones();
    let by_node = world.submit(batch("by-node", 1).near("db", ""));
    let by_zone = world.submit(batch("by-zone", 1).near("db", "zone"));
    assert_eq!(world.answers(by_zone), ["not near db"; 4]);
    let db = world.submit(service("db", 1));
    world.place(db, 0, 2);
    assert_eq!((fitting(&world, by_node), fitting(&world, by_zone)), (vec![2], vec![1, 2]));
}

#[test]
fn the_first_task_of_a_job_that_keeps_together_chooses_the_domain() {
    let mut world = zones();
    let job = world.submit(batch("job", 3).near("job", "zone"));
    assert_eq!(fitting(&world, job), [1, 2, 3]);
    let verdict = world.offer(job, [on(0, 1), on(1, 3), on(2, 2)]);
    assert_eq!(verdict, "accepted 2; claim 1 on n3: conflict Misfit Near(job)");
}

#[test]
fn avoid_binds_both_jobs_whichever_comes_first() {
    let mut world = zones();
    let shy = world.submit(service("shy", 1).avoid("noisy", "zone"));
    let noisy = world.submit(batch("noisy", 1));
    for (first, second, name) in [(noisy, shy, "noisy"), (shy, noisy, "shy")] {
        let mut world = world.clone();
        world.place(first, 0, 1);
        let close = format!("too close to {name}");
        assert_eq!(world.answers(second), [close.as_str(), close.as_str(), "fits", "fits"]);
    }
}

#[test]
fn avoid_holds_within_one_transaction_and_stops_at_the_namespace() {
    let mut world = zones();
    let web = world.submit(service("web", 2).avoid("web", ""));
    let verdict = world.offer(web, [on(0, 1), on(1, 1)]);
    assert_eq!(verdict, "accepted 1; claim 1 on n1: conflict Misfit Avoid(web)");
    let namesake = world.submit(service("web", 1).but(|job| job.namespace = "team".into()));
    assert_eq!(fitting(&world, namesake), [1, 2, 3, 4]);
}

#[test]
fn max_per_node_counts_only_the_tasks_that_hold_room() {
    let mut world = zones();
    let job = world.submit(batch("job", 3).rules(|it| it.max_per_node = 2));
    let verdict = world.offer(job, [on(0, 1), on(1, 1), on(2, 1)]);
    assert_eq!(verdict, "accepted 2; claim 2 on n1: conflict Misfit MaxPerNode(2)");
    world.operate(stop(world.job(job), job.task(0, 0).attempt(1), EndCause::TimeLimit));
    assert_eq!(fitting(&world, job), [1, 2, 3, 4]);
}

#[test]
fn soft_rules_refuse_nothing() {
    let mut world = zones();
    let job = batch("job", 2).near("absent", "").avoid("job", "").spread("zone", 1).rules(|it| {
        (it.near[0].soft, it.avoid[0].soft, it.spread[0].soft) = (true, true, true);
        it.prefer.push(label("zone", Operator::Exists, &[]));
    });
    let job = world.submit(job);
    assert_eq!(world.offer(job, [on(0, 4), on(1, 4)]), "accepted 2");
}
