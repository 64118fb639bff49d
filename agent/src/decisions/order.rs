//! Reads an assignment: what the attempt occupies, what it runs, and the variables that it gets.

use std::{collections::BTreeMap, time::Duration};

use omega_proto::v1;

use crate::{attempt::AttemptKey, driver::Task, journal::Room, limits};

const PEERS_VARIABLE: &str = "OMEGA_PEERS";

/// An assignment with its template.
pub(super) struct Order<'a> {
    assignment: &'a v1::Assignment,
    template: &'a v1::TaskTemplate,
    spec: &'a v1::TaskSpec,
}

impl<'a> Order<'a> {
    pub(super) fn new(
        assignment: &'a v1::Assignment,
        templates: &'a [v1::TaskTemplate],
    ) -> Option<Self> {
        let template = templates.get(assignment.template as usize)?;
        Some(Self { assignment, template, spec: template.task.as_ref()? })
    }

    pub(super) fn room(&self) -> Room {
        Room {
            resources: self.spec.resources.clone().unwrap_or_default(),
            gpus: self.assignment.gpus.clone(),
            ports: self.assignment.ports.clone(),
        }
    }

    pub(super) fn ready_after(&self) -> Option<Duration> {
        self.template.ready_after_ms.map(|ms| Duration::from_millis(ms).min(limits::LONGEST_DELAY))
    }

    pub(super) fn task(&self, attempt: AttemptKey, cell_id: &str, node: &str) -> Task {
        let Self { assignment, template, spec } = self;
        let gpus: Vec<_> = assignment.gpus.iter().map(u32::to_string).collect();
        let facts = [
            ("OMEGA_CELL", cell_id.to_owned()),
            ("OMEGA_JOB", template.job.clone()),
            ("OMEGA_JOB_ID", attempt.job_id.to_string()),
            ("OMEGA_NAMESPACE", template.namespace.clone()),
            ("OMEGA_TASK_INDEX", attempt.index.to_string()),
            ("OMEGA_TASK_COUNT", template.task_count.to_string()),
            ("OMEGA_ATTEMPT", attempt.number.to_string()),
            ("OMEGA_NODE", node.to_owned()),
            ("CUDA_VISIBLE_DEVICES", gpus.join(",")),
        ];
        let ports = (spec.ports.iter().zip(&assignment.ports)).map(|(port, number)| {
            (
                format!("OMEGA_PORT_{}", port.name.to_ascii_uppercase().replace('-', "_")),
                number.to_string(),
            )
        });
        let mut env = spec.env.clone();
        env.extend(facts.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(ports));
        if !template.peers.is_empty() {
            introduce_peers(&mut env, attempt.index, &template.peers);
        }
        Task {
            attempt,
            namespace: template.namespace.clone(),
            command: spec.command.clone(),
            env,
            workdir: spec.workdir.clone(),
            stop_grace_ms: spec.stop_grace_ms.unwrap_or(limits::DEFAULT_STOP_GRACE_MS),
            peers: template.peers.clone(),
            limits: spec.limits.filter(|limits| *limits != v1::Limits::default()),
        }
    }
}

fn introduce_peers(env: &mut BTreeMap<String, String>, rank: u32, peers: &[String]) {
    env.insert("OMEGA_RANK".into(), rank.to_string());
    let list = peers.join(",");
    if PEERS_VARIABLE.len() + list.len() + "=\0".len() <= limits::VARIABLE_BYTES {
        env.insert(PEERS_VARIABLE.into(), list);
    } else {
        env.remove(PEERS_VARIABLE);
    }
}
