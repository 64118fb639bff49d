//! Reads an assignment: what the attempt occupies, what it runs, and the variables that it gets.

use std::time::Duration;

use omega_proto::v1;

use crate::{attempt::AttemptKey, driver::Task, journal::Room, limits};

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
        Task {
            attempt,
            namespace: template.namespace.clone(),
            command: spec.command.clone(),
            env,
            workdir: spec.workdir.clone(),
            stop_grace_ms: spec.stop_grace_ms.unwrap_or(limits::DEFAULT_STOP_GRACE_MS),
        }
    }
}
