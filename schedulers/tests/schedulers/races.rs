//! Built-in schedulers race on random cells. At rest, no task that fits is left waiting.

use omega_cell::{Cell, Fit, Job, NodeId, Trial};
use omega_proto::v1::{Claim, CommitMode, ConflictMode};
use omega_schedulers::{Settings, Victims, built_in, kit::TestCell};
use rand::{Rng, SeedableRng, rngs::StdRng};

/// Set `OMEGA_SEEDS` for more.
const SEEDS: u64 = 60;

#[test]
fn every_task_that_fits_is_placed() {
    let seeds = std::env::var("OMEGA_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut lost_races = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let cell = race(seed);
        assert!(cell.schedulers().all(|scheduler| scheduler.invalid == 0));
        lost_races += cell.schedulers().map(|scheduler| scheduler.conflicts).sum::<u64>();
    }
    assert!(lost_races > 0);
}

#[test]
fn a_seed_gives_the_same_cell_each_time() {
    (0..4).for_each(|seed| assert_eq!(race(seed).digest(), race(seed).digest(), "seed {seed}"));
}

fn race(seed: u64) -> Cell {
    let (mut cell, rng) = (TestCell::with_seed(seed), &mut StdRng::seed_from_u64(seed));
    let nodes = pick(rng, &[3, 12, 90]);
    (0..nodes).for_each(|_| add_node(&mut cell, rng));
    let instances = ["service", "service", "batch", "batch", "batch"]
        .map(|name| cell.start_with(name, built_in(name).expect("it is built in"), settings(rng)));
    let mut jobs = 0;
    for _ in 0..4 {
        for _ in 0..60 {
            match rng.random_range(0..20) {
                0..3 => {
                    cell.submit(&format!("job-{jobs}"), &job_keys(rng, jobs, nodes));
                    jobs += 1;
                }
                3..6 if jobs > 0 => {
                    let job = format!("job-{}", rng.random_range(0..jobs));
                    cell.finish(&job, rng.random_range(1..=nodes));
                }
                6 => add_node(&mut cell, rng),
                7 => {
                    let name = format!("n{}", rng.random_range(1..=nodes));
                    if cell.cell().node_named(&name).is_some_and(|node| node.is_ready()) {
                        cell.lose_node(&name);
                    }
                }
                8 => {
                    let cpu = rng.random_range(1..=nodes * 2);
                    cell.apply(&format!(
                        "{{quota: default, limits: {{best-effort: {{cpu: {cpu}}}}}}}"
                    ));
                    cell.advance(300);
                }
                9..15 => _ = cell.plan(pick(rng, &instances)),
                _ => _ = cell.commit(pick(rng, &instances)),
            }
        }
        cell.settle();
        for job in cell.cell().jobs().filter(|job| job.counts().demand > 0) {
            assert!(!could_start(cell.cell(), job), "{:?} waits", job.spec().declared());
        }
    }
    cell.cell().clone()
}

/// Asks every node, as no scheduler may.
fn could_start(cell: &Cell, job: &Job) -> bool {
    let (spec, fit) = (job.spec(), Fit::new(cell, job));
    if spec.is_gang() {
        return job.counts().demand == job.unfinished() && gang_fits(cell, job);
    }
    let is_wanted = |node: NodeId| !spec.is_system() || cell.in_demand(job.id().task(0, node.0));
    let mut nodes = cell.nodes().filter(|node| is_wanted(node.id()));
    job.headroom(spec.priority()) > 0
        && Fit::over_quota(cell, spec, spec.priority(), 1).is_none()
        && nodes.any(|node| Victims::find(cell, &fit, spec, node).is_some())
}

fn gang_fits(cell: &Cell, job: &Job) -> bool {
    let mut trial = Trial::new(cell.clone());
    cell.demand(job).all(|task| {
        let (index, spec_version) = (task.index, job.spec().version());
        cell.nodes().any(|node| {
            let claim = Claim { index, spec_version, node_id: node.id().0, ..Default::default() };
            trial.claim(job.id(), &claim).is_ok()
        })
    })
}

fn settings(rng: &mut StdRng) -> Settings {
    use ConflictMode::{Fit, Node, Strict};
    let mut settings = Settings::default();
    settings.conflict_mode = pick(rng, &[Fit, Fit, Fit, Node, Strict]);
    settings.commit_mode = pick(rng, &[CommitMode::Incremental, CommitMode::Atomic]);
    settings.alternates = pick(rng, &[0, 3]);
    (settings.round_claims, settings.job_claims) = pick(rng, &[(1000, 500), (12, 5)]);
    settings
}

fn add_node(cell: &mut TestCell, rng: &mut StdRng) {
    let sizes = ["cpu=2,memory=8Gi", "cpu=4,memory=4Gi", "cpu=4,memory=8Gi,gpu=2,licence=1"];
    let labels = ["zone=a", "zone=a,disk=ssd", "zone=b", "zone=c", ""];
    cell.add_nodes(1, pick(rng, &sizes), pick(rng, &labels));
}

fn job_keys(rng: &mut StdRng, number: usize, nodes: usize) -> String {
    let tasks = rng.random_range(1..=nodes);
    let kind = match rng.random_range(0..12) {
        0 => "type: system".into(),
        1..4 => format!("type: service, tasks: {tasks}"),
        4..6 => format!("gang: true, tasks: {tasks}"),
        6 => format!("parallelism: 2, tasks: {tasks}"),
        _ => format!("tasks: {tasks}"),
    };
    let priority = pick(rng, &[0, 100, 100, 150, 200, 250, 300]);
    let (cpu, memory) = (pick(rng, &["250m", "1", "2", "3"]), pick(rng, &["256Mi", "2Gi", "5Gi"]));
    let more = pick(rng, &["", "", "", "", "gpu: 400m", "gpu: 1", "licence: 1"]);
    let other = format!("job-{}", rng.random_range(0..number + 2));
    let rule = match rng.random_range(0..16) {
        0 => "selector: {disk: ssd}".into(),
        1 => "selector: zone!=a".into(),
        2 => "spread: zone".into(),
        3 => "max_per_node: 1".into(),
        4 => "ports: {http: 8080}".into(),
        5 => format!("near: {other}"),
        6 => format!("near: [{{job: {other}, label: zone}}]"),
        7 => format!("avoid: {other}"),
        8 => format!("avoid: [{{job: {other}, label: zone}}]"),
        9 => "prefer: {zone: b}".into(),
        _ => String::new(),
    };
    format!(
        "{kind}, priority: {priority}, resources: {{cpu: {cpu}, memory: {memory}, {more}}}, {rule}"
    )
}

fn pick<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}
