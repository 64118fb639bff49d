//! Ports and GPU devices.

use std::collections::BTreeSet;

use crate::world::*;

#[test]
fn nodes_at_one_address_share_their_ports() {
    let mut world = World::with([node(1).at("here"), node(2).at("here"), node(3).at("there")]);
    let web = world.submit(service("web", 2).port(80));
    let first = world.place(web, 0, 1);
    assert_eq!(world.answers(web), ["port 80 is in use", "port 80 is in use", "fits"]);
    world.report(exited(first, 1));
    assert_eq!(world.answers(web), ["fits"; 3]);
}

#[test]
fn nodes_with_no_address_share_nothing() {
    let mut world = World::with_nodes(2);
    let web = world.submit(service("web", 2).port(80));
    assert_eq!(world.offer(web, [on(0, 1), on(1, 2)]), "accepted 2");
}

#[test]
fn picked_ports_all_differ() {
    let mut world = World::with([node(1).at("here"), node(2).at("here")]);
    let web = world.submit(service("web", 8).port(0).port(0).port(0));
    world.offer(web, Vec::from_iter((0..8).map(|index| on(index, 1 + index % 2))));
    let ports: BTreeSet<_> = live(&world.cell).flat_map(|attempt| attempt.ports()).collect();
    assert_eq!(ports.len(), 24);
    assert!(ports.iter().all(|port| (20_000..30_000).contains(*port)), "{ports:?}");
}

#[test]
fn a_job_can_insist_on_gpu_models() {
    let mut world = World::with([node(1).with_gpus(1, "t4"), node(2).with_gpus(1, "a100")]);
    let models = vec!["a100".into(), "h100".into()];
    let job = world.submit(batch("train", 1).gpu_millis(1000).rules(|it| it.gpu_models = models));
    assert_eq!(world.answers(job), ["GPU model is not a100 or h100", "fits"]);
}

#[test]
fn shares_go_to_the_fullest_device_and_never_span_two() {
    let mut world = World::with([node(1).with_gpus(2, "t4")]);
    let large = world.submit(batch("large", 3).gpu_millis(600));
    let small = world.submit(batch("small", 1).gpu_millis(300));
    world.offer(large, [on(0, 1).but(|it| it.gpus = vec![1])]);
    world.place(small, 0, 1);
    assert!(world.node(1).free_gpus().eq([1000, 100]));

    world.report(exited(small.task(0, 0).attempt(1), 0));
    world.place(large, 1, 1);
    assert!(world.node(1).free_gpus().eq([400, 400]));
    assert_eq!(world.answers(large), ["too little free gpu"]);
}

#[test]
fn whole_devices_must_be_wholly_free() {
    let mut world = World::with([node(1).with_gpus(3, "t4")]);
    let share = world.submit(batch("share", 1).gpu_millis(1));
    let whole = world.submit(batch("whole", 1).gpu_millis(2000));
    world.place(share, 0, 1);
    let naming = |gpus: [u32; 2]| [on(0, 1).but(|it| it.gpus = gpus.into())];

    let full = "accepted 0; claim 0 on n1: conflict Misfit Full(gpu)";
    assert_eq!(world.offer(whole, naming([0, 1])), full);
    assert_eq!(world.offer(whole, naming([1, u32::MAX])), full);
    assert_eq!(world.offer(whole, naming([1, 1])), "accepted 0; claim 0 on n1: invalid Malformed");
    let attempt = world.place(whole, 0, 1);
    assert_eq!(world.cell.attempt(attempt).unwrap().gpus(), [1, 2]);
}
