//! The README's first command.

use std::{collections::BTreeMap, fs};

use serde_json::json;

use crate::harness::{Rows, Sandbox, checkout};

const TOUR: &str = "up --once --members 3 --nodes 4 examples/tour.yaml";

#[test]
fn the_tour_runs_twice_and_leaves_no_process() {
    let sandbox = Sandbox::new();
    sandbox.write("examples/tour.yaml", fs::read(checkout("examples/tour.yaml")).unwrap());

    let first = sandbox.omega(TOUR).succeeds();
    for text in ["greeter", "verses", "wordcount", "node-4", "COMMITS", "CONFLICTS"] {
        first.prints(text);
    }
    first.prints("wrote verse 12 of 12").prints("3 jobs went well");
    check_what_is_left(&sandbox);

    fs::write(sandbox.path("target/tour/counts/part-00000"), "stale\t1\n").unwrap();
    // On nodes of this size the array cannot fill more than one, whatever the machine.
    let second = sandbox.omega(TOUR).words("--node-resources cpu=500m,memory=1Gi").json();
    assert_eq!(second["jobs"].column("name"), json!(["greeter", "verses", "wordcount"]));
    assert_eq!(second["jobs"].column("state"), json!(["running", "succeeded", "succeeded"]));
    let replicas = second["jobs"][0]["tasks_by_node"].as_object().unwrap();
    assert_eq!(replicas.len(), 3, "the replicas are not spread: {replicas:?}");
    for scheduler in ["service", "batch", "mapreduce"] {
        assert_ne!(second["schedulers"].row("name", scheduler)["commits"], 0, "{scheduler}");
    }
    check_what_is_left(&sandbox);
}

fn check_what_is_left(sandbox: &Sandbox) {
    assert_eq!(sandbox.processes(), []);
    assert_eq!(sandbox.list("examples"), ["tour.yaml"]);
    assert_eq!(sandbox.list("target/tour"), ["counts", "verses"]);
    let temporary_cells = sandbox.list("").into_iter().filter(|name| name.starts_with("omega"));
    assert_eq!(temporary_cells.count(), 0);

    let mut expected = BTreeMap::<_, u32>::new();
    for day in 1..=12 {
        let verse = sandbox.read(&format!("target/tour/verses/day-{day}.txt"));
        for word in verse.split_whitespace() {
            *expected.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    assert_eq!((expected["partridge"], expected["drummers"]), (12, 1));
    assert_eq!(crate::mapreduce::counts_in(sandbox, "target/tour/counts"), expected);
}
