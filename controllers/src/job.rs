//! Takes a job through its life: dependencies, stages, its end, and stopping what is left.

use omega_cell::{Cell, Job, JobId, limits::MAX_ARRAY_TASKS};
use omega_proto::{
    internal::{DependencyMet, SetStage, operation::Kind},
    v1::{EndCause, State},
};

use crate::{cleanup, decision::Decision, drain, schedule, service, system::Sizes};

pub(crate) fn decide(
    cell: &Cell,
    job: &Job,
    sizes: &mut Sizes,
    now_ms: u64,
    decision: &mut Decision,
) {
    let (spec, status) = (job.spec().declared(), job.status());
    if cell
        .reservation(job.id())
        .is_some_and(|reservation| decision.is_due(reservation.expires_at_ms, now_ms))
    {
        decision.push(Kind::ExpireReservation(status.id));
    }
    if status.fenced && decision.is_past(cell.run_fence(job), now_ms) {
        decision.push(Kind::LiftFence(status.id));
    }
    if !job.is_active() {
        if job.counts().live > 0 {
            decision.stop(job, cell.attempts_of(job.id()), EndCause::Cancelled);
        } else if job.needs_sweeping() {
            decision.push(Kind::Sweep(status.id));
        } else if status.deleted && cleanup::can_purge(cell, job, now_ms, decision) {
            decision.push(Kind::Purge(status.id));
        }
    } else if let Some(times) = job.spec().schedule() {
        schedule::decide(job, &times, now_ms, decision);
    } else if spec.deadline_ms > 0
        && !is_complete(job)
        && decision.is_due(status.submitted_at_ms.saturating_add(spec.deadline_ms), now_ms)
    {
        decision.end(job, State::Failed, "it passed its deadline".into());
    } else if !status.waiting_for.is_empty() {
        await_dependencies(cell, job, decision);
    } else if job.spec().is_finite() {
        run_stages(job, decision);
        drain::move_finite(cell, job, decision);
    } else {
        service::decide(cell, job, sizes, now_ms, decision);
    }
}

fn is_complete(job: &Job) -> bool {
    job.status().stages.len() == job.spec().stage_names().len() && job.unfinished() == 0
}

fn await_dependencies(cell: &Cell, job: &Job, decision: &mut Decision) {
    for &dependency_id in &job.status().waiting_for {
        let fate = match cell.job(JobId(dependency_id)).map(|it| (it.name(), it.state())) {
            Some((_, State::Succeeded)) => {
                decision
                    .push(Kind::DependencyMet(DependencyMet { job_id: job.id().0, dependency_id }));
                continue;
            }
            Some((name, State::Failed)) => format!("{name} failed"),
            Some((name, State::Cancelled)) => format!("{name} was cancelled"),
            Some(_) => continue,
            None => format!("job {dependency_id} did not succeed"),
        };
        return decision.end(job, State::Failed, format!("its dependency {fate}"));
    }
}

fn run_stages(job: &Job, decision: &mut Decision) {
    let Some((stage, status)) = job.open_stage() else { return open(job, 0, decision) };
    let (spec, failed) = (job.spec(), job.counts().failed);
    let staged = spec.stage_names().len() > 1;
    let failure = || {
        let name = if staged { format!("{} ", spec.stage_name(stage)) } else { String::new() };
        match status.tasks {
            1 => format!("its {name}task failed"),
            tasks => format!("{failed} of {tasks} {name}tasks failed"),
        }
    };
    // A gang, and the later stages of a job, need every task.
    let bearable = if staged || spec.is_gang() { Some(0) } else { spec.declared().max_failures };
    if bearable.is_some_and(|bearable| failed > bearable) || (job.unfinished() == 0 && failed > 0) {
        decision.end(job, State::Failed, failure());
    } else if is_complete(job) {
        decision.end(job, State::Succeeded, String::new());
    } else if job.unfinished() == 0 {
        open(job, stage + 1, decision);
    }
}

fn open(job: &Job, stage: u32, decision: &mut Decision) {
    let spec = job.spec();
    let planned = job.status().stages.first().map_or("", |plan| plan.result.trim());
    let tasks = match (&spec.declared().mapreduce, spec.stage_name(stage)) {
        (None, _) => spec.declared().tasks(),
        (Some(_), "map") => match planned.parse() {
            Ok(splits @ ..=MAX_ARRAY_TASKS) => splits,
            Ok(splits) => {
                let reason = format!(
                    "its plan gave {splits} splits, and the limit is {MAX_ARRAY_TASKS}; raise split_size"
                );
                return decision.end(job, State::Failed, reason);
            }
            Err(_) => {
                let reason = format!("its plan gave {planned:?}, which is not a number of splits");
                return decision.end(job, State::Failed, reason);
            }
        },
        (Some(work), "reduce") => work.reducers,
        (Some(_), _) => 1,
    };
    decision.push(Kind::SetStage(SetStage {
        job_id: job.id().0,
        spec_version: spec.version(),
        stage,
        tasks,
    }));
}
