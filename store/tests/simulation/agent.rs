//! A node whose tasks end by chance, and which sometimes falls silent.

use omega_cell::{Attempt, NodeId};
use omega_controllers::Holder;
use omega_proto::{
    internal::{RegisterNode, command::Action, outcome::Kind},
    v1::*,
};

use crate::{
    caller::{Role, Scene},
    host::LEASE_TERMS,
    network::{Answer, Call, Network},
};

#[derive(Default)]
pub(crate) struct Agent {
    name: String,
    session: Option<NodeSession>,
    reports: Vec<AttemptReport>,
    silent_until_ms: u64,
}

impl Agent {
    pub(crate) fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}

impl Role for Agent {
    fn keep_up(&mut self, scene: &mut Scene) {
        if !scene.calm && scene.net.chance(0.001) {
            self.silent_until_ms = scene.net.now_ms + scene.net.below(2 * LEASE_TERMS.node_ms);
        }
        if let Some(session) = self
            .session
            .as_ref()
            .filter(|_| scene.net.now_ms >= self.silent_until_ms && scene.net.chance(0.3))
        {
            scene.heartbeat(Holder::Node(NodeId(session.node_id), session.epoch));
        }
    }

    fn next_call(&mut self, scene: &mut Scene) -> Option<Call> {
        if scene.net.now_ms < self.silent_until_ms {
            return None;
        }
        let Some(session) = self.session.clone() else {
            let capacity = Resources {
                cpu_millis: Some(3000),
                memory_bytes: Some(1 << 30),
                ..Default::default()
            };
            let node = Some(NodeSpec {
                name: self.name.clone(),
                capacity: Some(capacity),
                ..Default::default()
            });
            return Some(scene.write(Action::RegisterNode(RegisterNode {
                node,
                key_hash: self.name.clone().into(),
            })));
        };
        if self.reports.is_empty() {
            return scene.net.chance(0.2).then_some(Call::Read);
        }
        let reports = std::mem::take(&mut self.reports);
        Some(scene.write_in_session(Action::Report(ReportRequest {
            session: Some(session),
            reports,
            leaving: false,
        })))
    }

    fn answered(&mut self, answer: Answer, scene: &mut Scene) {
        match answer {
            Answer::Written(Ok(Kind::NodeSession(session))) => self.session = Some(session),
            Answer::Written(Ok(_)) => {}
            Answer::Written(Err(error)) => {
                assert_eq!(error.reason(), Reason::SessionEnded);
                self.session = None;
            }
            Answer::Read(_, cell) => match cell.node_of(self.session.as_ref().unwrap()) {
                Ok(node) => {
                    self.reports = cell
                        .attempts_on(node.id())
                        .filter_map(|it| report(it, scene.net, scene.calm))
                        .collect()
                }
                Err(_) => self.session = None,
            },
        }
    }
}

fn report(attempt: &Attempt, net: &mut Network, calm: bool) -> Option<AttemptReport> {
    let exited = |code| {
        (
            Phase::Ended,
            Some(Ending {
                cause: EndCause::Exited.into(),
                exit_code: Some(code),
                ..Default::default()
            }),
        )
    };
    let (phase, ending) = match attempt.phase() {
        Phase::Placed => (Phase::Running, None),
        Phase::Stopping => (Phase::Ended, None),
        _ if !calm && net.chance(0.03) => exited(1),
        Phase::Running if !attempt.spec().is_finite() => (Phase::Ready, None),
        Phase::Running if net.chance(0.5) => exited(0),
        _ => return None,
    };
    Some(AttemptReport {
        attempt: Some(attempt.id().into()),
        phase: phase.into(),
        ending,
        ..Default::default()
    })
}
