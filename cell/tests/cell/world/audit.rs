//! What must hold across any command.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use omega_cell::invariants;
use prost::Message;

use super::*;

/// Applies a command to the store, to a copy reloaded from its snapshot, and to a mirror.
pub(super) fn apply_audited(
    cell: &mut Cell,
    mirror: &mut Cell,
    command: &Command,
) -> Result<Outcome, Error> {
    let (before, mirror_before, mut twin) = (cell.clone(), mirror.clone(), reload(cell));
    let applied = apply(cell, command);
    invariants::check(cell).unwrap();

    let repeated = apply(&mut twin, command);
    assert_eq!((&repeated.outcome, &repeated.change), (&applied.outcome, &applied.change));
    assert_eq!(twin.digest(), cell.digest(), "a reloaded cell went another way");

    match applied.change {
        Some(change) => {
            assert!(applied.outcome.is_ok(), "a refused command made a revision");
            assert!(cell.time_ms() >= before.time_ms(), "time fell");
            mirror.follow(change).unwrap();
        }
        None => {
            assert!(cell.events().eq(before.events()) && cell.tokens().eq(before.tokens()));
        }
    }
    // Without a change the mirror stood still, so this also shows that a refusal changed nothing.
    assert_eq!((mirror.revision(), mirror.time_ms()), (cell.revision(), cell.time_ms()));
    assert_eq!(records(mirror), records(cell));
    let expected = derived(cell);
    assert_eq!(derived(mirror), expected, "the mirror's look-ups differ");
    assert_eq!(derived(&twin), expected, "a reloaded cell's look-ups differ");
    check_differences(&before, cell);
    check_differences(&mirror_before, mirror);
    applied.outcome
}

pub(crate) fn records(cell: &Cell) -> Vec<record::Kind> {
    cell.records().filter_map(|record| record.kind).collect()
}

/// The cell as a member reads it back from its disk.
pub(crate) fn reload(cell: &Cell) -> Cell {
    let mut copy = Cell::default();
    for chunk in cell.state_chunks() {
        copy.load_state(Message::decode(&chunk.encode_to_vec()[..]).unwrap()).unwrap();
    }
    copy
}

fn list<T: Debug>(items: impl Iterator<Item = T>) -> String {
    format!("{:?}", items.collect::<Vec<_>>())
}

/// All that a cell computes from its records.
fn derived(cell: &Cell) -> Vec<String> {
    let mut facts = vec![
        list(cell.system_jobs()),
        list(cell.ended_jobs()),
        list(cell.ended_attempts(true)),
        list(cell.ended_attempts(false)),
        list(cell.nodes_after("").map(Node::id)),
        list(cell.label_values("zone")),
        list(cell.exposed_ports().map(|(port, job, _)| (port, job.id()))),
        list(cell.job_names_from("").map(|name| cell.resolve(&by_id(JobId(name.job_id))).is_ok())),
    ];
    for node in cell.nodes() {
        facts.push(list(cell.attempts_on(node.id()).map(|attempt| attempt.id())));
        facts.push(format!("{} {}", node.used().resources(), list(node.free_gpus())));
    }
    for job in cell.jobs() {
        let (spec, fit) = (job.spec(), Fit::new(cell, job));
        let usage = cell.usage(spec.namespace(), omega_cell::priority::band(spec.priority()));
        facts.extend([
            list(usage.iter().map(|usage| (usage.tasks(), usage.resources().to_string()))),
            list((0..spec.stage_names().len() as u32).map(|stage| job.counts_of(stage))),
            list(cell.dependents(job.id())),
            list(cell.select(job.id(), |it| !it.draining).map(|attempt| attempt.id())),
            list(cell.endpoints(job.id()).map(|attempt| attempt.id())),
            format!("{:?}", cell.run_fence(job)),
            list(cell.jobs_with_demand(spec.scheduler()).map(Job::id)),
            list(cell.nodes().filter(|_| job.is_active()).map(|node| fit.check(cell, node))),
        ]);
    }
    facts
}

/// Each `changed_*` names every record that differs.
fn check_differences(old: &Cell, new: &Cell) {
    fn check<K: Ord + Debug, V: PartialEq>(
        [old, new]: [BTreeMap<K, V>; 2],
        named: impl Iterator<Item = K>,
    ) {
        let named: BTreeSet<_> = named.collect();
        for key in old.keys().chain(new.keys()).filter(|key| old.get(key) != new.get(key)) {
            assert!(named.contains(key), "{key:?} differs, and is not named");
        }
    }
    let node = |it: &Node| {
        let used = (it.used().resources().clone(), it.used().tasks());
        (it.id(), (it.spec().clone(), it.state(), it.epoch(), used))
    };
    let job = |it: &Job| (it.id(), (it.status().clone(), [0, 1, 2, 3].map(|at| it.counts_of(at))));
    let attempts = |cell: &Cell| {
        let all = cell.jobs().flat_map(|job| cell.attempts_of(job.id()));
        all.map(|it| (it.id(), Attempt::from(it))).collect()
    };
    let setbacks = |cell: &Cell| {
        let all = cell.jobs().flat_map(|job| cell.setbacks_of(job.id()));
        all.map(|&it| (it.last.task, it)).collect()
    };
    check([old, new].map(|cell| cell.nodes().map(node).collect()), new.changed_nodes(old));
    check([old, new].map(|cell| cell.jobs().map(job).collect()), new.changed_jobs(old));
    check([old, new].map(attempts), new.changed_attempts(old));
    check([old, new].map(setbacks), new.changed_setbacks(old));
    let destinations = |cell: &Cell| {
        let endpoints = |job: &Job| list(cell.endpoints(job.id()).map(|attempt| attempt.id()));
        let key = |namespace: &str, name: &str| (namespace.to_owned(), name.to_owned());
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (port, job, name) in cell.exposed_ports() {
            let leads = format!("{port} {name} {}", endpoints(job));
            all.entry(key(job.namespace(), job.name())).or_default().push(leads);
        }
        for alias in cell.aliases_from("").flat_map(|alias| &alias.spec) {
            let leads = format!("{alias:?} {}", list(cell.aliased(alias).map(endpoints)));
            all.entry(key(&alias.namespace, &alias.name)).or_default().push(leads);
        }
        all
    };
    let changed = new.changed_destinations(old).into_iter().map(|(a, b)| (a.into(), b.into()));
    check([old, new].map(destinations), changed);
    let changed: Vec<_> = new.changed_quotas(old).collect();
    for quota in new.quotas().chain(old.quotas()).flat_map(|quota| &quota.spec) {
        let namespace = quota.namespace.as_str();
        assert!(changed.contains(&namespace) || new.quota(namespace) == old.quota(namespace));
    }
}
