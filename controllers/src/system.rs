//! Gives a system job one task on each node that matches it, and none elsewhere.

use omega_cell::{Cell, Fit, Job, NodeId, TaskId};
use omega_proto::{internal::operation::Kind, v1::EndCause};

use crate::decision::Decision;

/// Answers whether the task should run. If it should not, takes it off its node.
pub(crate) fn is_wanted(cell: &Cell, job: &Job, task: TaskId, decision: &mut Decision) -> bool {
    let wanted = cell
        .node(NodeId(task.index))
        .is_some_and(|node| Fit::check_match(job.spec(), node).is_ok());
    if !wanted {
        if cell.in_demand(task) {
            decision.push(Kind::Withdraw(task.attempt(0).into()));
        }
        decision.stop(job, cell.latest_attempt(task).into_iter(), EndCause::Cancelled);
    }
    wanted
}
