//! Counts the failures that may be a node's fault, and takes nodes out of service.

use omega_proto::v1::{self, Cordon, EndCause, Error, Reason};

use super::Edit;
use crate::{
    Attempt, AttemptId, JobId, NodeId, Setback,
    limits::{FAILURE_STREAK, QUICK_FAILURE_MS},
    records::Key,
    spec::require,
};

/// One job's failures belong to one streak if they are no further apart than this.
const STREAK_GAP_MS: u64 = 30_000;

impl Edit<'_> {
    /// Whether an attempt that did not succeed ended in a way that a broken node would cause.
    pub(super) fn may_be_nodes_fault(&self, attempt: &Attempt, cause: EndCause) -> bool {
        let ran_ms = attempt.started_at_ms().map_or(0, |at| self.now_ms.saturating_sub(at));
        let failed_at_once =
            matches!(cause, EndCause::Exited | EndCause::StartFailed) && ran_ms < QUICK_FAILURE_MS;
        // A task that has already failed on another node says nothing about this one.
        let first_node =
            self.cell.setback(attempt.id.task).is_none_or(|setback| setback.blamed_node.is_none());
        cause == EndCause::NodeFault
            || (failed_at_once && first_node && attempt.spec.is_finite() && !attempt.spec.is_gang())
    }

    pub(super) fn count_failure(&mut self, id: NodeId, job: JobId) {
        let Some(node) = self.cell.node(id) else { return };
        // What a mistyped job left behind must not count against the node when the next one comes.
        let goes_on = |earlier: &&v1::NodeFailures| {
            let gap_ms = if earlier.job_id == job.0 { STREAK_GAP_MS } else { QUICK_FAILURE_MS };
            node.cordon().is_some() || self.now_ms.saturating_sub(earlier.last_at_ms) <= gap_ms
        };
        let (count, first_at_ms) = node
            .failures()
            .filter(goes_on)
            .map_or((0, self.now_ms), |it| (it.count, it.first_at_ms));
        self.put_failures(v1::NodeFailures {
            node_id: id.0,
            count: count.saturating_add(1),
            first_at_ms,
            last_at_ms: self.now_ms,
            job_id: job.0,
        });
    }

    /// An attempt has done well on the node, or it is given a fresh start.
    pub(super) fn clear_failures(&mut self, id: NodeId) {
        self.remove(Key::NodeFailures(id));
    }

    pub(super) fn cordon_node(&mut self, request: &v1::CordonNodeRequest) -> Result<(), Error> {
        require!(
            !(request.lift && request.drain),
            "drain",
            "a node cannot both drain and go back in service"
        );
        let node = self.cell.node_named(&request.name).ok_or_else(|| {
            Error::new(Reason::NotFound, format!("there is no node {:?}", request.name))
        })?;
        // Only putting a node back in service ends its drain.
        let drain = request.drain || node.is_draining();
        let reason = if drain { "an admin drained it" } else { "an admin took it out of service" };
        let cordon = Cordon { reason: reason.into(), automatic: false, drain };
        self.set_cordon(node.id(), (!request.lift).then_some(cordon));
        Ok(())
    }

    pub(super) fn cordon_failing(&mut self, id: NodeId) -> Option<()> {
        let failures = self
            .cell
            .node(id)
            .filter(|node| node.cordon().is_none() && self.cell.can_blame_another_node())?
            .failures()?;
        let reason = format!("{} tasks in a row failed at once on it", failures.count);
        self.set_cordon(id, Some(Cordon { reason, automatic: true, drain: false }));
        Some(())
    }

    pub(super) fn set_cordon(&mut self, id: NodeId, cordon: Option<Cordon>) {
        let Some(node) = self.cell.node(id).filter(|node| node.cordon() != cordon.as_ref()) else {
            return;
        };
        let (object, status) = (format!("node/{}", node.name()), node.status());
        match &cordon {
            Some(cordon) => {
                self.event(
                    if cordon.drain { "draining" } else { "cordoned" },
                    object,
                    "",
                    cordon.reason.clone(),
                );
                self.release_node(id);
            }
            None => {
                self.event("uncordoned", object, "", String::new());
                self.clear_failures(id);
            }
        }
        self.put_node(v1::NodeStatus { cordon, ..status });
    }

    /// Gives a task its retry back, because its latest failure was its node's.
    pub(super) fn blame_node(&mut self, last: AttemptId) -> Option<()> {
        let setback = *self.cell.setback(last.task).filter(|setback| setback.is_failure())?;
        let node = self.cell.node(setback.suspect_node?)?;
        node.failures()
            .filter(|streak| node.cordon().is_some() || streak.count >= FAILURE_STREAK)?;
        self.put_setback(Setback {
            cause: EndCause::NodeFault,
            failures: setback.failures.saturating_sub(1),
            recent_failures: setback.recent_failures.saturating_sub(1),
            suspect_node: None,
            blamed_node: setback.suspect_node,
            ..setback
        });
        Some(())
    }
}
