//! Nodes come, report on their attempts, and go.

use std::cmp::Reverse;

use omega_proto::{
    internal::RegisterNode,
    v1::{self, EndCause, Ending, Error, NodeSession, NodeState, Phase, Reason},
};

use super::Edit;
use crate::{
    Attempt, Cell, Node, NodeId, Resources,
    limits::{MAX_NODES, MAX_REPORTS, MAX_RESULT_BYTES},
    records::Key,
    spec::{self, at_most},
};

impl Cell {
    /// The node that a session acts for, while the session lasts.
    #[doc(hidden)]
    pub fn node_of(&self, session: &NodeSession) -> Result<&Node, Error> {
        let current = |node: &&Node| {
            node.epoch() == session.epoch
                && node.is_ready()
                && session.incarnation == self.info.incarnation
        };
        self.node(NodeId(session.node_id)).filter(current).ok_or_else(|| {
            Error::new(
                Reason::SessionEnded,
                "this node's lease ran out, or it has registered anew; register again",
            )
        })
    }

    pub(super) fn check_not_paused(&self) -> Result<(), Error> {
        if self.info.paused {
            return Err(Error::new(
                Reason::Paused,
                "the cell is paused after a restore; `omega resume` ends that",
            ));
        }
        Ok(())
    }
}

impl Edit<'_> {
    pub(super) fn register_node(&mut self, request: &RegisterNode) -> Result<NodeSession, Error> {
        let spec = spec::complete_node(request.node.clone().unwrap_or_default())
            .map_err(|error| error.within("node"))?;
        let name = spec.name.clone();
        let old = self.cell.node_named(&name).cloned();
        let id = match &old {
            Some(old) if old.key_hash() == request.key_hash => old.id(),
            Some(_) => {
                let message = format!(
                    "another agent owns the name {name}; choose another, use that agent's data folder, or once \
                     that node is lost run `omega delete node {name}`"
                );
                return Err(Error::new(Reason::NameTaken, message));
            }
            None => {
                at_most("node", self.cell.nodes.len() + 1, MAX_NODES, "nodes in the cell")?;
                at_most("node", self.cell.info.last_node_id, u32::MAX - 2, "node ids")?;
                self.info().last_node_id += 1;
                NodeId(self.cell.info.last_node_id)
            }
        };
        let detail = spec.capacity.as_ref().map(Resources::from).unwrap_or_default().to_string();
        self.event("registered", format!("node/{name}"), "", detail);
        let cordon = old.as_ref().and_then(|old| old.cordon().cloned());
        let moved = old.is_some_and(|old| old.spec().address != spec.address);
        let (state, key_hash) = (NodeState::Ready.into(), request.key_hash.clone());
        self.put_node(v1::NodeStatus {
            id: id.0,
            spec: Some(spec),
            state,
            epoch: self.revision,
            key_hash,
            cordon,
        });
        self.release_node(id);
        self.evict_excess(id, moved);
        Ok(NodeSession {
            incarnation: self.cell.info.incarnation.clone(),
            node_id: id.0,
            epoch: self.revision,
            ..Default::default()
        })
    }

    /// Makes the attempts of a node that came back smaller fit it again, lowest priority first.
    /// Ports were picked for one address, so a node that `moved` gives them up.
    fn evict_excess(&mut self, id: NodeId, moved: bool) {
        let mut attempts: Vec<_> =
            self.cell.attempts_on(id).filter(|attempt| attempt.is_live()).cloned().collect();
        attempts.sort_by_key(|attempt| (attempt.priority, Reverse(attempt.placed_revision)));
        for attempt in attempts {
            let Some(node) = self.cell.node(id) else { return };
            let over = |name| node.used.resources().get(name) > node.capacity().get(name);
            if attempt.gpus().iter().any(|&device| device as usize >= node.capacity().gpu_shape().0)
                || attempt.spec.needs().iter().any(|(name, _)| name != "gpu" && over(name))
                || node.used.tasks() > node.spec().max_tasks
                || (moved && !attempt.ports().is_empty())
            {
                self.stop(
                    attempt.id,
                    EndCause::Evicted,
                    "its node came back smaller or at another address".into(),
                );
            }
        }
    }

    pub(super) fn report(&mut self, request: &v1::ReportRequest) -> Result<(), Error> {
        let node = self.cell.node_of(request.session.as_ref().unwrap_or(&Default::default()))?.id();
        self.cell.check_not_paused()?;
        at_most("reports", request.reports.len(), MAX_REPORTS, "reports")?;
        for report in &request.reports {
            let attempt = self.cell.attempt(report.attempt.unwrap_or_default().into());
            let news = |attempt: &&Attempt| attempt.node == node && attempt.phase != Phase::Ended;
            let Some(attempt) = attempt.filter(news).cloned() else { continue };
            match report.phase() {
                Phase::Ended => self.end(attempt, reported_ending(report), clip(&report.result)),
                phase => self.advance(attempt, phase, report.condition.as_ref()),
            }
        }
        if request.leaving {
            self.lose_node(node, "its agent shut down");
        }
        Ok(())
    }

    pub(super) fn lose_node(&mut self, id: NodeId, why: &str) {
        let Some(node) = self.cell.node(id).cloned() else { return };
        self.put_node(v1::NodeStatus { state: NodeState::Lost.into(), ..node.status() });
        self.release_node(id);
        self.event("lost", format!("node/{}", node.name()), "", why.into());
        // Ending one attempt of a gang changes the others, so each is read afresh.
        loop {
            let Some(attempt) = self.cell.attempts_on(id).next().cloned() else { return };
            let message = format!("node {} was lost: {why}", node.name());
            self.end(
                attempt.clone(),
                Ending { cause: EndCause::Lost.into(), message, ..Default::default() },
                "",
            );
            self.give_up(&attempt);
        }
    }

    pub(super) fn delete_node(&mut self, name: &str) -> Result<(), Error> {
        let node = self
            .cell
            .node_named(name)
            .ok_or_else(|| Error::new(Reason::NotFound, format!("there is no node {name:?}")))?;
        if node.is_ready() {
            return Err(Error::new(
                Reason::WrongState,
                format!("{name} is ready; stop its agent, and wait until it is lost"),
            ));
        }
        let id = node.id();
        for task in self.cell.system_jobs().map(|job| job.task(0, id.0)).collect::<Vec<_>>() {
            self.withdraw(task);
            self.remove(Key::Setback(task));
        }
        self.clear_failures(id);
        self.remove(Key::Node(id));
        self.event("deleted", format!("node/{name}"), "", String::new());
        Ok(())
    }
}

/// An agent can tell only what it saw. The other causes are the cell's own decisions.
fn reported_ending(report: &v1::AttemptReport) -> Ending {
    let ending = report.ending.clone().unwrap_or_default();
    let cause = match ending.cause() {
        seen @ (EndCause::Exited
        | EndCause::StartFailed
        | EndCause::NodeFault
        | EndCause::OutOfMemory
        | EndCause::Unhealthy) => seen,
        _ => EndCause::Lost,
    };
    Ending { cause: cause.into(), message: clip(&ending.message).into(), ..ending }
}

fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_RESULT_BYTES)]
}
