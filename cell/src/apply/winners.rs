//! Names the scheduler that won the race which a refused claim lost.

use omega_proto::v1::{Misfit as Rule, Refusal, RefusalReason as Why, Transaction};

use super::Edit;
use crate::{Attempt, JobId, NodeId, Revision, limits::MAX_RIVALS};

impl Edit<'_> {
    /// Tells each refusal of a transaction how old its snapshot was, and who won.
    pub(super) fn name_winners(
        &self,
        loser: &str,
        transaction: &Transaction,
        refusals: &mut [Refusal],
    ) {
        let age = self.cell.revision.saturating_sub(transaction.snapshot_revision);
        // A scheduler that packs loses many claims in a row in the same way.
        let alike = |a: &Refusal, b: &Refusal| {
            (a.node_id, a.reason, a.misfit, &a.subject)
                == (b.node_id, b.reason, b.misfit, &b.subject)
                && a.reason() != Why::NotInDemand
        };
        for run in refusals.chunk_by_mut(alike) {
            let winner = self.winner(loser, transaction, &run[0]).unwrap_or_default();
            for refusal in run {
                (refusal.winner, refusal.snapshot_age_revisions) = (winner.into(), age);
            }
        }
    }

    /// A scheduler can lose to its own name only through another instance. A lone one that gets in
    /// its own way, as when a rescued claim takes the room of a later one, has no rival.
    fn winner(&self, loser: &str, transaction: &Transaction, refusal: &Refusal) -> Option<&str> {
        let (node, snapshot) = (NodeId(refusal.node_id), transaction.snapshot_revision);
        let winner = match (refusal.reason(), refusal.misfit()) {
            (Why::NotInDemand, _) => {
                let claim = transaction.claims.get(refusal.claim? as usize)?;
                let task = JobId(transaction.job_id).task(claim.stage, claim.index);
                let attempt = self.cell.latest_attempt(task);
                attempt.filter(|it| self.came_after(it, snapshot))?.spec.scheduler()
            }
            (Why::Misfit, Rule::Reserved) => {
                let holders = self.cell.reserved_on(node).map(|(holder, ..)| holder);
                let others = holders.filter(|holder| holder.id().0 != transaction.job_id);
                others.map(|holder| holder.spec.scheduler()).max_by_key(|&name| name != loser)?
            }
            (Why::Misfit, Rule::Full | Rule::Port | Rule::Avoid | Rule::MaxPerNode) => {
                let is_in_the_way = |attempt: &Attempt| match refusal.misfit() {
                    Rule::Full if refusal.subject == "tasks" => true,
                    Rule::Full => attempt.spec.needs().get(&refusal.subject) > 0,
                    Rule::Port => !attempt.ports().is_empty(),
                    Rule::Avoid => attempt.spec.name() == refusal.subject,
                    _ => attempt.id.task.job.0 == transaction.job_id,
                };
                self.newcomer(loser, node, snapshot, is_in_the_way)?
            }
            (Why::NodeChanged, _) => {
                let stamps = self.stamps_before(node).filter(|stamps| stamps.placed > snapshot)?;
                let last = stamps.placed_by.as_deref()?;
                let earlier =
                    (last == loser).then(|| self.newcomer(loser, node, snapshot, |_| true));
                earlier.flatten().unwrap_or(last)
            }
            _ => return None,
        };
        let has_peers = || self.cell.scheduler(loser).is_some_and(|it| it.instances.len() > 1);
        (winner != loser || has_peers()).then_some(winner)
    }

    /// Whose task came to a node last, since a snapshot, and is in the way. Others come before the
    /// loser, whose draft counted its own earlier claims.
    fn newcomer(
        &self,
        loser: &str,
        node: NodeId,
        snapshot: Revision,
        is_in_the_way: impl Fn(&Attempt) -> bool,
    ) -> Option<&str> {
        let rivals = (self.cell.attempts_on(node).take(MAX_RIVALS))
            .filter(|it| it.is_live() && self.came_after(it, snapshot) && is_in_the_way(it));
        let last = rivals.max_by_key(|it| (it.spec.scheduler() != loser, it.placed_revision))?;
        Some(last.spec.scheduler())
    }

    /// Whether another request placed an attempt, after a snapshot.
    fn came_after(&self, attempt: &Attempt, snapshot: Revision) -> bool {
        snapshot < attempt.placed_revision && attempt.placed_revision < self.revision
    }
}
