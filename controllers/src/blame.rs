//! Tells a broken node from a broken task.
//!
//! A node on which every task fails at once frees its room at once, and so would be given the whole
//! array. So a quick failure is not held against its task until its node has been cleared. If tasks keep
//! failing there while they work elsewhere, the node goes out of service and the tasks keep their retries.
//! If one of them then fails elsewhere too, the node was not to blame, and it comes back.

use omega_cell::{Attempt, Cell, Fit, Job, Node, Setback, limits::QUICK_FAILURE_MS};
use omega_proto::{internal::operation::Kind, v1::EndCause};

use crate::decision::Decision;

/// Fewer failures in a row than this can be chance.
const STREAK: u32 = 5;
/// How long a failure waits for tasks elsewhere to show that the job is sound, and how often it looks.
const PATIENCE_MS: u64 = 30_000;
const LOOK_EVERY_MS: u64 = 250;
/// How many of the job's live attempts are looked at for that.
const WITNESSES: usize = 64;

/// Answers whether the task's fate must wait.
pub(crate) fn is_in_doubt(
    cell: &Cell,
    job: &Job,
    setback: &Setback,
    now_ms: u64,
    decision: &mut Decision,
) -> bool {
    let was_cordoned = |node: &&Node| node.cordon().is_some_and(|cordon| cordon.automatic);
    if let Some(cleared) = setback
        .blamed_node
        .and_then(|id| cell.node(id))
        .filter(was_cordoned)
        .filter(|_| setback.is_failure())
    {
        decision.push(Kind::Uncordon(cleared.id().0));
    }
    let Some(node) = setback.suspect_node.and_then(|id| cell.node(id)) else { return false };
    let Some(streak) = node.failures().filter(|streak| streak.since_ms <= setback.ended_at_ms)
    else {
        return false;
    };
    if node.cordon().is_some() {
        let blamed = was_cordoned(&node) && setback.is_failure();
        if blamed {
            decision.push(Kind::BlameNode(setback.last.into()));
        }
        return blamed;
    }
    let is_another = |other: &Node| {
        other.id() != node.id()
            && other.cordon().is_none()
            && Fit::check_empty(job.spec(), other).is_ok()
    };
    if !cell.nodes().any(is_another) {
        return false;
    }
    if setback.cause == EndCause::NodeFault {
        if streak.count >= STREAK {
            decision.push(Kind::Cordon(node.id().0));
        }
        return false;
    }

    let counts = job.counts();
    let more_to_come = counts.live + counts.demand > 0;
    if streak.count < STREAK {
        let can_reach_streak = streak.count + counts.live + counts.demand >= STREAK;
        return more_to_come
            && can_reach_streak
            && wait(setback.ended_at_ms.saturating_add(QUICK_FAILURE_MS), now_ms, decision);
    }
    let started = |attempt: &Attempt| {
        attempt.started_at_ms().filter(|_| attempt.is_live() && attempt.id().task.job == job.id())
    };
    let is_steady = |attempt: &Attempt| {
        started(attempt).is_some_and(|at_ms| now_ms.saturating_sub(at_ms) >= QUICK_FAILURE_MS)
    };
    let is_recent = |attempt: &&Attempt| {
        started(attempt)
            .is_some_and(|at_ms| at_ms.saturating_add(QUICK_FAILURE_MS) >= streak.since_ms)
    };
    if cell.attempts_on(node.id()).filter(is_recent).any(is_steady) {
        return false;
    }
    let live = cell
        .attempts_of(job.id())
        .filter(|attempt| attempt.is_live() && attempt.node() != node.id());
    let works_elsewhere =
        counts.succeeded > 0 || (counts.live > 0 && live.take(WITNESSES).any(is_steady));
    if !works_elsewhere {
        return more_to_come
            && wait(setback.ended_at_ms.saturating_add(PATIENCE_MS), now_ms, decision);
    }
    // Tasks that fail at once are the first to end on a sound node too, so the others there get their time.
    if !wait(streak.since_ms.saturating_add(2 * QUICK_FAILURE_MS), now_ms, decision) {
        decision.push(Kind::Cordon(node.id().0));
    }
    true
}

/// Answers whether it is still before a time, and looks again soon if it is.
fn wait(until_ms: u64, now_ms: u64, decision: &mut Decision) -> bool {
    !decision.is_due(until_ms.min(now_ms.saturating_add(LOOK_EVERY_MS)), now_ms)
}
