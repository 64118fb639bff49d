//! Jobs that cannot start cost nothing until something changes that could help them.

use omega_proto::v1::NodeSpec;
use omega_schedulers::kit::TestCell;

use crate::{Witness, cell, script};

const NODE: &str = "cpu=4,memory=8Gi";

fn witnessed() -> (TestCell, Witness) {
    let (mut cell, witness) = (TestCell::new(), Witness::default());
    cell.start("batch", witness.clone());
    cell.add_nodes(1, NODE, "");
    (cell, witness)
}

#[test]
fn jobs_that_cannot_fit_are_left_alone_until_a_node_comes_that_suits_them() {
    let (mut cell, witness) = witnessed();
    cell.submit("huge", "resources: {cpu: 64}");
    cell.submit("picky", "selector: {disk: ssd}");
    cell.submit("licensed", "resources: {licence: 1}");
    cell.settle();
    assert_eq!(witness.saw(), ["huge", "picky", "licensed"]);

    cell.submit("plain", "");
    cell.settle();
    cell.finish("plain", 1);
    cell.add_nodes(1, NODE, "");
    cell.settle();
    assert_eq!(witness.saw(), ["plain"]);

    cell.add_nodes(1, "cpu=4,memory=8Gi,licence=1", "disk=ssd");
    cell.settle();
    assert_eq!(witness.saw(), ["picky", "licensed"]);
}

#[test]
fn room_for_one_task_wakes_one_job_of_a_long_queue() {
    let (mut cell, witness) = witnessed();
    (0..1500).for_each(|n| cell.submit(&format!("job-{n}"), "resources: {cpu: 1}"));
    cell.settle();
    assert_eq!(witness.saw().len(), 1500);

    cell.finish("job-2", 1);
    cell.settle();
    assert_eq!(witness.saw(), ["job-4"]);
}

#[test]
fn a_job_waits_for_the_job_that_it_must_be_near() {
    let mut cell = cell();
    cell.add_nodes(3, NODE, "");
    cell.submit("backup", "near: db");
    cell.settle();
    cell.submit("db", "type: service");
    cell.settle();
    assert_eq!(cell.nodes_of("backup"), cell.nodes_of("db"));
}

#[test]
fn a_job_starts_when_the_job_that_avoids_it_has_left_the_zone() {
    let mut cell = cell();
    cell.add_node("here", NODE, "zone=a,role=here");
    cell.add_node("there", NODE, "zone=a,role=there");
    cell.submit("quiet", "selector: {role: there}, avoid: [{job: noisy, label: zone}]");
    cell.settle();
    cell.submit("noisy", "selector: {role: here}");
    cell.settle();
    assert!(cell.live("noisy").is_empty());

    cell.finish("quiet", 1);
    cell.settle();
    assert_eq!(cell.nodes_of("noisy"), ["here"]);
}

#[test]
fn a_port_that_is_freed_on_one_node_helps_another_at_its_address() {
    let mut cell = cell();
    for name in ["here", "there"] {
        cell.register_node(NodeSpec {
            name: name.into(),
            address: "127.0.0.1".into(),
            labels: [("role".into(), name.into())].into(),
            capacity: omega_jobfile::parse::resources(NODE).ok(),
            ..Default::default()
        });
    }
    cell.submit("old", "selector: {role: there}, ports: {http: 8080}");
    cell.submit("new", "selector: {role: here}, ports: {http: 8080}");
    cell.settle();
    cell.finish("old", 1);
    cell.settle();
    assert_eq!(cell.nodes_of("new"), ["here"]);
}

#[test]
fn a_node_that_is_back_in_service_wakes_a_job() {
    let mut cell = cell();
    cell.add_nodes(100, NODE, "");
    (1..=100).for_each(|n| cell.set_cordoned(&format!("n{n}"), true));
    cell.submit("plain", "");
    cell.settle();
    cell.set_cordoned("n7", false);
    cell.settle();
    assert_eq!(cell.nodes_of("plain"), ["n7"]);
}

#[test]
fn a_held_job_is_left_alone_until_it_is_released() {
    let (mut cell, witness) = witnessed();
    cell.submit("plain", "");
    cell.set_held("plain", true);
    cell.settle();
    assert!(witness.saw().is_empty());
    cell.set_held("plain", false);
    cell.settle();
    assert_eq!(cell.nodes_of("plain"), ["n1"]);
}

#[test]
fn a_changed_spec_gets_a_new_look() {
    let mut cell = cell();
    cell.add_nodes(1, NODE, "");
    cell.submit("web", "type: service, resources: {cpu: 64}");
    cell.settle();
    cell.submit("web", "type: service, resources: {cpu: 1}");
    cell.settle();
    assert_eq!(cell.nodes_of("web"), ["n1"]);
}

#[test]
fn a_scheduler_can_ask_for_a_job_back_at_a_time() {
    let mut cell = TestCell::new();
    cell.add_nodes(1, NODE, "");
    let patient = script(|round, draft| {
        while let Some(job) = round.next_job(draft) {
            let start_ms = job.status().submitted_at_ms + 5000;
            if round.now_ms() < start_ms {
                draft.retry_at(job.id(), start_ms);
            } else {
                draft.place(&job, omega_schedulers::Policy::pack(draft.cell(), &job));
            }
        }
    });
    cell.start("batch", patient);
    cell.submit("later", "");
    for (wait_ms, live) in [(0, 0), (4999, 0), (1, 1)] {
        cell.advance(wait_ms);
        cell.settle();
        assert_eq!(cell.live("later").len(), live);
    }
}
