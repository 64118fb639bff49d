//! Runs the real Raft core, `apply`, controllers and schedulers on one thread, in virtual time,
//! under faults that a seed picks. Then the faults stop, and all work must get done.
//!
//! `OMEGA_SEEDS=17..18` replays one seed, and `OMEGA_SEEDS=0..10000` runs many.

#![allow(clippy::unwrap_used, clippy::large_enum_variant)]

mod agent;
mod bugs;
mod caller;
mod disk;
mod faults;
mod host;
mod judge;
mod network;
mod register;
mod scheduler;
mod users;
mod watch;
mod world;

use std::{ops::Range, panic::catch_unwind, sync::Mutex, thread};

use bugs::Bug;
use judge::Tally;
use world::World;

/// What a seed's run met with, or the check that it failed.
fn run(seed: u64, bug: Option<Bug>) -> Result<Tally, String> {
    catch_unwind(|| World::new(seed, bug).run()).unwrap_or_else(|_| Err("it panicked".into()))
}

fn seeds() -> Range<u64> {
    std::env::var("OMEGA_SEEDS").map_or(0..300, |seeds| {
        let (first, end) = seeds.split_once("..").expect("OMEGA_SEEDS is a range, such as 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn the_store_keeps_its_promises_under_faults() {
    // Each run has one thread, and the runs share the cores.
    let (queue, results) = (Mutex::new(seeds()), Mutex::new((Tally::default(), Vec::new())));
    let work = || {
        for seed in std::iter::from_fn(|| queue.lock().unwrap().next()) {
            let outcome = run(seed, None).inspect_err(|failure| println!("seed {seed}: {failure}"));
            let (total, failed) = &mut *results.lock().unwrap();
            failed.extend(outcome.is_err().then_some(seed));
            outcome
                .into_iter()
                .flatten()
                .for_each(|(what, count)| *total.entry(what).or_default() += count);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| _ = scope.spawn(work))
    });
    let (total, failed) = results.into_inner().unwrap();
    println!("{total:#?}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");

    // Passing means little unless the runs came upon the hard cases.
    for what in judge::HARD_CASES.iter().filter(|_| seeds().count() >= 100) {
        assert!(total.contains_key(what), "no run had {what}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..3 {
        assert_eq!(run(seed, None), run(seed, None));
    }
}

#[track_caller]
fn assert_caught(bug: Bug, by: &str) {
    let caught =
        (0..200).any(|seed| run(seed, Some(bug)).is_err_and(|failure| failure.contains(by)));
    assert!(caught, "no seed caught {bug:?} with {by:?}");
}

#[test]
fn a_reply_before_the_sync_is_caught() {
    assert_caught(Bug::ReplyBeforeSync, "an acknowledged write was lost");
}

#[test]
fn a_skipped_fit_check_is_caught() {
    assert_caught(Bug::SkipFitCheck, "over capacity");
}

#[test]
fn a_dropped_watch_event_is_caught() {
    assert_caught(Bug::DropWatchEvent, "a watch at revision");
}

#[test]
fn a_stale_read_is_caught() {
    assert_caught(Bug::ReadWithoutQuorum, "not linearizable");
}

#[test]
fn a_forgotten_request_id_is_caught() {
    assert_caught(Bug::ForgetRequestIds, "took effect twice");
}
