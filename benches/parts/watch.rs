//! A commit's way from a member's history into a mirror.

use criterion::{Criterion, Throughput::Elements};
use omega_proto::v1::{Change, WatchRequest, WatchResponse};
use omega_store::core::{Budgets, Machine, State, Watcher};
use prost::Message;
use raft::eraftpb::Entry;

use crate::scene::{Scene, WAITING};

pub(crate) fn changes(criterion: &mut Criterion, scene: &Scene) {
    let (cell, commit) = scene.before_commit(WAITING);
    let state = State { cell: cell.clone(), ..State::default() };
    let mut machine = Machine::new(state, Budgets::default()).expect("the rules are known");
    let entry = Entry { index: 1, data: commit.encode_to_vec().into(), ..Entry::default() };
    machine.apply(&entry).expect("it is the next entry");

    let incarnation = cell.info().incarnation.clone();
    let request = WatchRequest { incarnation, after_revision: cell.revision() };
    let send = || -> Vec<_> {
        let mut watcher = Watcher::new(&request, machine.view());
        watcher.catch_up(machine.view()).map(|response| response.encode_to_vec()).collect()
    };
    let messages = send();
    let follow = || {
        let mut mirror = cell.clone();
        for message in &messages {
            for change in WatchResponse::decode(&message[..]).expect("it is sound").changes {
                mirror.follow(Change::decode(change).expect("it is sound")).expect("it is next");
            }
        }
        mirror
    };
    assert_eq!(follow().revision(), cell.revision() + 1);

    let mut group = criterion.benchmark_group("watch");
    group.throughput(Elements(WAITING.into()));
    group.bench_function(scene.id("send"), |bench| bench.iter(send));
    group.bench_function(scene.id("follow"), |bench| bench.iter(follow));
}
