//! A complete scheduler, `frugal`: it takes the cheapest nodes, up to the price that a job names.
//!
//! A node's price is its label `price`, or 0. Run it with `cargo run --example scheduler`, and
//! submit `examples/frugal.yaml`.

use std::process::ExitCode;

use omega_schedulers::{Draft, Policy, Round, Scheduler, Search, omega_cell::Node, score};

pub(crate) struct Frugal;

impl Scheduler for Frugal {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            let max_price = job.spec().parameter("max_price").map_or(Ok(f64::MAX), str::parse);
            let Ok(max_price) = max_price else {
                draft.wait(job.id(), "the parameter max_price must be a number");
                continue;
            };
            let policy = Policy::new(Search::Wide)
                .filter(move |node| price(node) <= max_price)
                .score(100.0, |node: &Node| -price(node))
                .score(1.0, score::pack(job.spec()));
            draft.place(&job, policy);
        }
    }
}

fn price(node: &Node) -> f64 {
    node.labels().get("price").and_then(|price| price.parse().ok()).unwrap_or(0.0)
}

fn main() -> ExitCode {
    omega_schedulers::main("frugal", Frugal)
}

#[test]
fn it_fills_the_cheap_nodes_first_and_never_pays_too_much() {
    let mut cell = omega_schedulers::kit::TestCell::new();
    for (name, labels) in [("cheap", "price=1"), ("fair", "price=2"), ("dear", "price=9")] {
        cell.add_node(name, "cpu=200m,memory=1Gi", labels);
    }
    cell.start("frugal", Frugal);
    cell.submit("first", "scheduler: frugal");
    cell.submit("rest", "scheduler: frugal, tasks: 5, parameters: {max_price: 5}");
    cell.settle();
    assert_eq!(cell.nodes_of("first"), ["cheap"]);
    assert_eq!(cell.nodes_of("rest"), ["cheap", "fair", "fair"]);
}
