//! Keeps a service or a system job at its size, on its current spec, and off drained nodes.

use omega_cell::{Cell, Job};
use omega_proto::{
    internal::{SetStage, operation::Kind},
    v1::EndCause,
};

use crate::{decision::Decision, replacement, rollout, system::Sizes};

pub(crate) fn decide(
    cell: &Cell,
    job: &Job,
    sizes: &mut Sizes,
    now_ms: u64,
    decision: &mut Decision,
) {
    let (spec, mut tasks) = (job.spec(), job.spec().declared().tasks());
    if job.open_stage().is_none_or(|(_, stage)| stage.spec_version < spec.version()) {
        return decision.push(Kind::SetStage(SetStage {
            job_id: job.id().0,
            spec_version: spec.version(),
            stage: 0,
            tasks,
        }));
    }
    if !spec.is_system() {
        decision.stop(job, cell.unended_from(job.id().task(0, tasks)), EndCause::Cancelled);
    } else if job.rollout().is_some() {
        tasks = sizes.of(cell, job);
    }
    // What follows counts attempts as tasks, so those beyond the job's size must have gone.
    if decision.operations.is_empty() && rollout::goes_on(cell, job, tasks, now_ms, decision) {
        replacement::decide(cell, job, tasks, now_ms, decision);
    }
}
