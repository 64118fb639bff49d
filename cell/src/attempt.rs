//! One run of a task on a node, and what a task remembers of the runs that did not finish it.

use std::sync::Arc;

use omega_proto::v1::{self, EndCause, Phase};

use crate::{AttemptId, NodeId, Revision, Spec};

/// One run of a task on a node. A cell can hold millions, so what is rare is behind a pointer.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub(crate) id: AttemptId,
    pub(crate) spec: Arc<Spec>,
    pub(crate) node: NodeId,
    pub(crate) priority: u32,
    pub(crate) phase: Phase,
    pub(crate) devices: Option<Arc<Devices>>,
    pub(crate) placed_revision: Revision,
    pub(crate) placed_at_ms: u64,
    pub(crate) started_at_ms: u64,
    pub(crate) ending: Option<Arc<v1::Ending>>,
    pub(crate) condition: Option<Arc<v1::Condition>>,
    pub(crate) outgoing: bool,
}

/// The GPU devices and the ports that an attempt holds.
#[derive(Debug, Default)]
pub(crate) struct Devices {
    pub(crate) gpus: Vec<u32>,
    pub(crate) ports: Vec<u32>,
}

impl Devices {
    pub(crate) fn shared(self) -> Option<Arc<Self>> {
        (!self.gpus.is_empty() || !self.ports.is_empty()).then(|| Arc::new(self))
    }
}

impl Attempt {
    /// Its name.
    pub fn id(&self) -> AttemptId {
        self.id
    }

    /// The version of the job's spec that it runs.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Its node.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The job's priority, unless its claim lowered it.
    pub fn priority(&self) -> u32 {
        self.priority
    }

    /// How far it has come.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Whether it holds room on its node.
    pub fn is_live(&self) -> bool {
        self.phase < Phase::Stopping
    }

    /// Whether it is among its job's endpoints. At most one attempt of a task is.
    pub fn is_healthy(&self) -> bool {
        self.phase == Phase::Ready && !self.condition().is_some_and(|it| it.unready)
    }

    /// What its agent last said of it.
    pub fn condition(&self) -> Option<&v1::Condition> {
        self.condition.as_deref()
    }

    /// Whether it runs only until another attempt of its task is healthy.
    pub fn is_outgoing(&self) -> bool {
        self.outgoing
    }

    /// The number of its port with a name.
    pub fn port(&self, name: &str) -> Option<u32> {
        self.ports().get(self.spec.ports().iter().position(|port| port.name == name)?).copied()
    }

    /// Whether it finished its task well.
    pub fn succeeded(&self) -> bool {
        self.spec.is_finite() && self.ending().is_some_and(is_success)
    }

    /// Its GPU devices.
    pub fn gpus(&self) -> &[u32] {
        self.devices.as_ref().map_or(&[], |devices| &devices.gpus)
    }

    /// Its port numbers, in the order of the spec's ports.
    pub fn ports(&self) -> &[u32] {
        self.devices.as_ref().map_or(&[], |devices| &devices.ports)
    }

    /// The revision that placed it.
    pub fn placed_revision(&self) -> Revision {
        self.placed_revision
    }

    /// When its start was reported, since the Unix epoch.
    pub fn started_at_ms(&self) -> Option<u64> {
        Some(self.started_at_ms).filter(|&at| at > 0)
    }

    /// How it ended, or why it was told to stop.
    pub fn ending(&self) -> Option<&v1::Ending> {
        self.ending.as_deref()
    }
}

/// Nothing about an attempt changes unless one of these does.
impl PartialEq for Attempt {
    fn eq(&self, other: &Self) -> bool {
        let marks = |it: &Self| {
            (it.id, it.node, it.phase, it.outgoing, it.condition().map(|it| it.sequence))
        };
        marks(self) == marks(other)
    }
}

pub(crate) fn is_success(ending: &v1::Ending) -> bool {
    ending.cause() == EndCause::Exited && ending.exit_code == Some(0)
}

impl From<&Attempt> for v1::Attempt {
    fn from(attempt: &Attempt) -> Self {
        Self {
            id: Some(attempt.id.into()),
            spec_version: attempt.spec.version(),
            node_id: attempt.node.0,
            priority: attempt.priority,
            phase: attempt.phase.into(),
            gpus: attempt.gpus().to_vec(),
            ports: attempt.ports().to_vec(),
            placed_revision: attempt.placed_revision,
            placed_at_ms: attempt.placed_at_ms,
            started_at_ms: attempt.started_at_ms,
            ending: attempt.ending().cloned(),
            condition: attempt.condition().cloned(),
            outgoing: attempt.outgoing,
        }
    }
}

/// The history of a task whose attempts have ended without finishing it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setback {
    /// The latest attempt that ended.
    pub last: AttemptId,
    /// Why it ended.
    pub cause: EndCause,
    /// When it ended, since the Unix epoch.
    pub ended_at_ms: u64,
    /// The attempts that failed by the task's own fault.
    pub failures: u32,
    /// Those among them since an attempt last ran for a minute.
    pub recent_failures: u32,
    /// The node of the latest attempt, if the fault may be that node's.
    pub suspect_node: Option<NodeId>,
    /// The node that an earlier failure was put down to.
    pub blamed_node: Option<NodeId>,
    /// The attempts in a row that failed before they were healthy, in one rollout.
    pub false_starts: u32,
    /// The spec version that began that rollout.
    pub rollout: u32,
    /// For a stop-first task, when an attempt that the cell gave up has surely ended.
    pub given_up_until_ms: u64,
}

impl Setback {
    /// Whether the latest attempt failed by the task's own fault, and so spent a retry.
    pub fn is_failure(&self) -> bool {
        use EndCause::*;
        matches!(self.cause, Exited | StartFailed | TimeLimit | OutOfMemory | Unhealthy)
    }

    /// Whether that was a failure after which the task has no retry left.
    pub fn is_final(&self, spec: &Spec) -> bool {
        spec.is_finite() && self.is_failure() && self.failures > spec.declared().retries
    }
}

impl From<&v1::Setback> for Setback {
    fn from(record: &v1::Setback) -> Self {
        Self {
            last: record.last.unwrap_or_default().into(),
            cause: record.cause(),
            ended_at_ms: record.ended_at_ms,
            failures: record.failures,
            recent_failures: record.recent_failures,
            suspect_node: Some(NodeId(record.suspect_node_id)).filter(|node| node.0 > 0),
            blamed_node: Some(NodeId(record.blamed_node_id)).filter(|node| node.0 > 0),
            false_starts: record.false_starts,
            rollout: record.rollout,
            given_up_until_ms: record.given_up_until_ms,
        }
    }
}

impl From<&Setback> for v1::Setback {
    fn from(setback: &Setback) -> Self {
        Self {
            last: Some(setback.last.into()),
            cause: setback.cause.into(),
            ended_at_ms: setback.ended_at_ms,
            failures: setback.failures,
            recent_failures: setback.recent_failures,
            suspect_node_id: setback.suspect_node.unwrap_or_default().0,
            blamed_node_id: setback.blamed_node.unwrap_or_default().0,
            false_starts: setback.false_starts,
            rollout: setback.rollout,
            given_up_until_ms: setback.given_up_until_ms,
        }
    }
}
