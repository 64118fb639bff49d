//! Tells from one snapshot that waiting any longer for some jobs is of no use.

use std::collections::BTreeMap;

use omega_cell::{Cell, Job, JobId, explain};
use omega_proto::v1::Obstacle;

/// A service whose task has failed this often is not going to be healthy.
const CRASHES: u32 = 3;

/// Why each job is stuck, in words that follow its name.
pub(super) type DeadEnds = BTreeMap<JobId, String>;

enum Outlook {
    /// It has ended, is a service that is healthy or whose rollout has failed, or has a schedule in force.
    Settled,
    /// Left alone, it will change.
    Moving,
    /// It needs room that other jobs hold.
    Crowded(String),
    /// It waits for other jobs to succeed.
    Waiting,
    Stuck(String),
}

/// The jobs that are stuck, if some of `ids` are and all the others have settled. A crash before
/// `since_ms` belongs to an earlier start of the cell.
pub(super) fn find(cell: &Cell, ids: &[JobId], since_ms: u64) -> Option<DeadEnds> {
    let is_working = |job: &Job| job.is_active() && job.spec().is_finite() && job.occupies_nodes();
    if ids.iter().filter_map(|&id| cell.job(id)).any(is_working) {
        return None;
    }
    let outlooks: BTreeMap<_, _> =
        cell.jobs().map(|job| (job.id(), outlook(cell, job, since_ms))).collect();
    let room_may_come = outlooks.values().any(|outlook| matches!(outlook, Outlook::Moving));

    let mut dead_ends = DeadEnds::new();
    for (&id, outlook) in &outlooks {
        match outlook {
            Outlook::Stuck(why) => dead_ends.insert(id, why.clone()),
            Outlook::Crowded(why) if !room_may_come && !can_evict(cell, id) => {
                dead_ends.insert(id, format!("can never be placed, as nothing will end: {why}"))
            }
            _ => None,
        };
    }
    add_dependents(cell, &mut dead_ends);

    let is_open = |id: &&JobId| !matches!(outlooks.get(id), None | Some(Outlook::Settled));
    let mut open = ids.iter().filter(is_open).peekable();
    (open.peek().is_some() && open.all(|id| dead_ends.contains_key(id))).then_some(dead_ends)
}

fn outlook(cell: &Cell, job: &Job, since_ms: u64) -> Outlook {
    let (counts, is_finite) = (job.counts(), job.spec().is_finite());
    if counts.stopping > 0 || (counts.live > 0 && (is_finite || !job.is_active())) {
        return Outlook::Moving;
    }
    let is_scheduled = job.spec().declared().schedule.is_some() && !job.status().held;
    let is_rolled_out = !is_finite && job.open_stage().is_some() && job.rollout().is_none();
    let is_at_rest = || job.rollout_has_failed() || (is_rolled_out && cell.trouble(job).is_none());
    if !job.is_active() || is_scheduled || is_at_rest() {
        return Outlook::Settled;
    }
    let crashing = |it: &&omega_cell::Setback| {
        !is_finite && it.failures >= CRASHES && it.is_failure() && it.ended_at_ms >= since_ms
    };
    if let Some(setback) = cell.setbacks_of(job.id()).find(crashing) {
        let index = setback.last.task.index;
        return Outlook::Stuck(format!(
            "keeps crashing: task {index} failed {CRASHES} times or more"
        ));
    }
    let explanation = explain(cell, job);
    let never = || Outlook::Stuck(format!("can never be placed: {}", explanation.summary));
    let is_active = |&id: &u64| cell.job(JobId(id)).is_some_and(Job::is_active);
    match explanation.obstacle() {
        Obstacle::Held if counts.ready == counts.live => {
            Outlook::Stuck("is held, and goes on only after `omega release`".into())
        }
        Obstacle::Paused | Obstacle::NoScheduler => never(),
        Obstacle::NoFit | Obstacle::Quota if !explanation.fits_empty_cell => never(),
        Obstacle::NoFit | Obstacle::Quota => Outlook::Crowded(explanation.summary),
        Obstacle::Dependency if job.status().waiting_for.iter().all(is_active) => Outlook::Waiting,
        _ => Outlook::Moving,
    }
}

/// Whether the job's scheduler is about to make room for it.
fn can_evict(cell: &Cell, id: JobId) -> bool {
    let live = |cell: &Cell| cell.job(id).map(|job| job.counts().live);
    live(&omega_schedulers::forecast(cell, &[id])) > live(cell)
}

fn add_dependents(cell: &Cell, dead_ends: &mut DeadEnds) {
    let mut unvisited: Vec<_> = dead_ends.keys().copied().collect();
    while let Some(id) = unvisited.pop() {
        let name = cell.job(id).map_or("a job", Job::name);
        for dependent in cell.dependents(id) {
            dead_ends.entry(dependent).or_insert_with(|| {
                unvisited.push(dependent);
                format!("can never start: it waits for {name}, which is stuck")
            });
        }
    }
}
