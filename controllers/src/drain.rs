//! Takes a finite job's attempts off nodes that are being drained. They spend no retry.

use omega_cell::{Cell, Job, Setback};
use omega_proto::v1::EndCause;

use crate::decision::Decision;

pub(crate) fn move_finite(cell: &Cell, job: &Job, decision: &mut Decision) {
    let mut leaving = cell.select(job.id(), |it| it.draining).peekable();
    let Some((_, stage)) = job.open_stage().filter(|_| leaving.peek().is_some()) else { return };
    let budget = job.spec().disruption_budget(stage.tasks);
    let most = if job.spec().is_gang() {
        // Stopping one stops them all, and those that have succeeded run again.
        u32::from(budget >= stage.tasks)
    } else if budget >= stage.tasks {
        u32::MAX
    } else {
        let is_away = |setback: &&Setback| {
            setback.cause == EndCause::Drained
                && cell.live_attempts(setback.last.task).all(|it| it.started_at_ms().is_none())
        };
        budget.saturating_sub(cell.setbacks_of(job.id()).filter(is_away).count() as u32)
    };
    decision.stop(job, leaving.take(most as usize), EndCause::Drained);
}
