//! Tells a broken node from a broken task.
//!
//! A node on which every task fails at once frees its room at once, and so would be given the whole
//! array. So a quick failure is not held against its task until its node has been judged. If tasks
//! keep failing there while they work elsewhere, the node goes out of service and the tasks keep
//! their retries. If one of them then fails elsewhere too, the node was not to blame, and comes back.

use omega_cell::{
    Attempt, Cell, Counts, Fit, Job, Node, Setback,
    limits::{FAILURE_STREAK, QUICK_FAILURE_MS},
};
use omega_proto::{
    internal::operation::Kind,
    v1::{EndCause, NodeFailures},
};

use crate::decision::Decision;

/// How long a failure waits for tasks elsewhere to show that the job is sound, and how often it looks.
const PATIENCE_MS: u64 = 30_000;
const LOOK_EVERY_MS: u64 = 500;
/// How many of the job's attempts are looked at for that: its first ones, and those after the task.
const WITNESSES: usize = 64;
/// A streak counts against its node only if it is less likely than this at the job's rate of failure.
const CHANCE: f64 = 1e-6;
/// The evidence can mislead, and what was broken may have been mended, so a node gets another chance.
const CORDON_MS: u64 = 3600 * 1000;

/// Puts back the nodes that the cell took out of service long enough ago, or on which a task has
/// since done well.
pub(crate) fn lift_cordons(cell: &Cell, now_ms: u64, decision: &mut Decision) {
    for node in cell.blamed_nodes() {
        if node.failures().is_none_or(|streak| {
            decision.is_due(streak.last_at_ms.saturating_add(CORDON_MS), now_ms)
        }) {
            decision.push(Kind::Uncordon(node.id().0));
        }
    }
}

/// Answers whether the task's fate must wait.
pub(crate) fn is_in_doubt(
    cell: &Cell,
    job: &Job,
    setback: &Setback,
    now_ms: u64,
    decision: &mut Decision,
) -> bool {
    let was_blamed =
        |node: &&Node| node.cordon().is_some_and(|cordon| cordon.automatic) && setback.is_failure();
    if let Some(cleared) = setback.blamed_node.and_then(|id| cell.node(id)).filter(was_blamed) {
        decision.push(Kind::Uncordon(cleared.id().0));
    }
    let Some(node) = setback.suspect_node.and_then(|id| cell.node(id)) else { return false };
    let Some(streak) = node.failures().filter(|streak| streak.first_at_ms <= setback.ended_at_ms)
    else {
        return false;
    };
    let case = Case { cell, job, setback, node, streak, now_ms };
    if was_blamed(&node) {
        decision.push(Kind::BlameNode(setback.last.into()));
        true
    } else if node.cordon().is_some() || !case.has_another_node() {
        false
    } else if setback.cause == EndCause::NodeFault {
        if streak.count >= FAILURE_STREAK {
            case.cordon(decision);
        }
        false
    } else {
        case.weigh(decision)
    }
}

/// A task that has failed at once, on a node where nothing has done well since.
struct Case<'a> {
    cell: &'a Cell,
    job: &'a Job,
    setback: &'a Setback,
    node: &'a Node,
    streak: &'a NodeFailures,
    now_ms: u64,
}

impl Case<'_> {
    fn weigh(&self, decision: &mut Decision) -> bool {
        let (counts, streak) = (self.job.counts(), self.streak);
        let to_come = counts.live + counts.demand;
        let after_failure = |ms| self.setback.ended_at_ms.saturating_add(ms);
        if streak.count < FAILURE_STREAK {
            return streak.count + to_come >= FAILURE_STREAK
                && self.wait(after_failure(QUICK_FAILURE_MS), decision);
        }
        if self.works_here() {
            return false;
        }
        if !self.is_beyond_chance() {
            return to_come > 0 && self.wait(after_failure(2 * QUICK_FAILURE_MS), decision);
        }
        if self.works_elsewhere() {
            // Tasks that fail at once are the first to end on a sound node too, so the others get their time.
            return self.wait(streak.first_at_ms.saturating_add(2 * QUICK_FAILURE_MS), decision)
                || self.cordon(decision);
        }
        // If the node was given every task, only trying one of them elsewhere can tell.
        let all_ran_here = counts.failed == 0
            && streak.job_id == self.job.id().0
            && streak.count >= self.job.unfinished();
        if all_ran_here
            && to_come == 0
            && self.cell.setbacks_of(self.job.id()).next() == Some(self.setback)
        {
            decision.push(Kind::BlameNode(self.setback.last.into()));
            return true;
        }
        (to_come > 0 || all_ran_here) && self.wait(after_failure(PATIENCE_MS), decision)
    }

    /// In a job whose tasks often fail by themselves, long streaks happen on sound nodes too.
    fn is_beyond_chance(&self) -> bool {
        let Counts { failed, succeeded, .. } = self.job.counts();
        let failure_rate = f64::from(failed + 1) / f64::from(failed + succeeded + 1);
        failed == 0 || failure_rate.powf(self.streak.count.into()) < CHANCE
    }

    fn has_another_node(&self) -> bool {
        let mut others = self
            .cell
            .nodes()
            .filter(|other| other.id() != self.node.id() && other.cordon().is_none());
        others.any(|other| Fit::check_empty(self.job.spec(), other).is_ok())
    }

    /// When a live attempt of the job started, if it has outlived a quick failure.
    fn steady_since(&self, attempt: &Attempt) -> Option<u64> {
        let is_own = attempt.is_live() && attempt.id().task.job == self.job.id();
        attempt
            .started_at_ms()
            .filter(|&at_ms| is_own && self.now_ms.saturating_sub(at_ms) >= QUICK_FAILURE_MS)
    }

    /// A task that began long before the failures did says nothing of the node as it is now.
    fn works_here(&self) -> bool {
        let mut starts =
            self.cell.attempts_on(self.node.id()).filter_map(|attempt| self.steady_since(attempt));
        starts.any(|at_ms| at_ms.saturating_add(QUICK_FAILURE_MS) >= self.streak.first_at_ms)
    }

    fn works_elsewhere(&self) -> bool {
        let (first, next) =
            (self.cell.attempts_of(self.job.id()), self.cell.attempts_from(self.setback.last.task));
        let mut witnesses = first.take(WITNESSES).chain(next.take(WITNESSES));
        self.job.counts().succeeded > 0
            || witnesses.any(|it| it.node() != self.node.id() && self.steady_since(it).is_some())
    }

    /// Answers whether the node can be spared.
    fn cordon(&self, decision: &mut Decision) -> bool {
        let can_be_spared = self.cell.can_blame_another_node();
        if can_be_spared {
            decision.push(Kind::Cordon(self.node.id().0));
        }
        can_be_spared
    }

    /// Answers whether it is still before a time, and looks again soon if it is.
    fn wait(&self, until_ms: u64, decision: &mut Decision) -> bool {
        !decision.is_due(until_ms.min(self.now_ms.saturating_add(LOOK_EVERY_MS)), self.now_ms)
    }
}
