//! Seeded runs of random commands, each of which is audited. `OMEGA_SEEDS=100..200` picks others.

mod commands;
mod commits;
mod nonsense;
mod specs;

use std::{collections::BTreeSet, ops::Range};

use commands::Actors;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IteratorRandom};

use crate::world::*;

const COMMANDS_PER_SEED: usize = 250;

struct Dice(StdRng);

impl Dice {
    fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    fn within(&mut self, range: Range<u32>) -> u32 {
        self.0.random_range(range)
    }

    fn any<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        items.into_iter().choose(&mut self.0)
    }

    fn pick<T, const N: usize>(&mut self, items: [T; N]) -> T {
        self.any(items).unwrap()
    }
}

/// Sends random commands, one in `garbled` of them garbled, and tells what they came to.
fn explore(seeds: Range<u64>, garbled: u32) -> BTreeSet<String> {
    let chosen = std::env::var("OMEGA_SEEDS").ok().map(|text| {
        let (from, to) = text.split_once("..").expect("a range such as 100..200");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let mut reached = BTreeSet::new();
    for seed in chosen.unwrap_or(seeds) {
        // The output of a test is shown only if it fails.
        println!("seed {seed}");
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut world = World::with((1..=4).map(|number| specs::any_node(&mut dice, number)));
        let mut actors = Actors::default();
        for _ in 0..COMMANDS_PER_SEED {
            let mut command = actors.next_command(&mut dice, &mut world);
            if dice.one_in(garbled) {
                command = nonsense::garble(&mut dice, &command);
            }
            let before = world.cell.clone();
            match (world.send(&command), &command.action) {
                (Err(error), _) => _ = reached.insert(format!("{:?}", error.reason())),
                (Ok(Outcome::Committed(response)), Some(Action::Commit(request)))
                    if world.cell.revision() > before.revision() =>
                {
                    commits::check(&before, &world.cell, request, &response, &mut reached);
                }
                _ => {}
            }
            if let Some(job) = dice.any(world.cell.jobs()) {
                let counts = omega_cell::explain(&world.cell, job).nodes;
                assert_eq!(
                    counts.iter().map(|it| it.nodes as usize).sum::<usize>(),
                    world.cell.nodes().len()
                );
            }
        }
    }
    reached
}

#[track_caller]
fn assert_reached(reached: &BTreeSet<String>, wanted: &str) {
    let missed = Vec::from_iter(wanted.split_whitespace().filter(|it| !reached.contains(*it)));
    assert!(missed.is_empty(), "the commands never came to {missed:?}");
}

#[test]
fn racing_transactions_keep_every_rule() {
    let reached = explore(0..26, 50);
    assert_reached(
        &reached,
        "reserved rescue eviction winner atomic-undone gang-placed near-held spread-held",
    );
    assert_reached(
        &reached,
        "Malformed NotYourJob ForbiddenVictim PartialGang JobEnded NotInDemand Parallelism Quota \
         NodeGone NodeChanged Misfit",
    );
    assert_reached(
        &reached,
        "NodeLost Selector Taint GpuModel TooSmall Full Port MaxPerNode Near Avoid Spread Cordoned Reserved \
         Driver HostAccess",
    );
}

#[test]
fn nonsense_in_any_field_is_refused_or_harmless() {
    let reached = explore(1000..1008, 2);
    assert_reached(
        &reached,
        "Invalid TooLarge NotFound NameTaken WrongState SessionEnded Malformed",
    );
}
