//! Reads an assignment: what the attempt occupies, what it runs, and the variables that it gets.

use std::collections::{BTreeMap, btree_map::Entry};

use omega_proto::v1::{self, ProcessKind};

use super::imports::{BadImport, Imports};
use crate::{
    attempt::AttemptKey,
    driver::{Process, Task},
    gpus,
    journal::Room,
    limits,
};

/// The name of the process that a task's own `command` is.
const MAIN: &str = "main";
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

    pub(super) fn task(
        &self,
        attempt: AttemptKey,
        cell_id: &str,
        node: &v1::NodeSpec,
        gpu_devices: &[String],
    ) -> Task {
        let Self { assignment, template, spec } = self;
        let mut imports = Imports::new(&template.values);
        let mut facts = self.facts(attempt, cell_id, &node.name);
        facts.extend(gpus::variables(&assignment.gpus, gpu_devices));
        let (processes, refusal) = match self.processes(&facts, &mut imports) {
            Ok(processes) => (processes, None),
            Err(why) => (Vec::new(), Some(why.to_string())),
        };
        let (files, notes) = imports.into_files_and_notes();
        let ports = (spec.ports.iter().zip(&assignment.ports))
            .map(|(port, &number)| v1::Port { number, ..port.clone() });
        let is_balanced_over = template.ready_after_ms.is_some() && !spec.ports.is_empty();
        let default_delay_ms = if is_balanced_over { limits::DEFAULT_STOP_DELAY_MS } else { 0 };
        let mut limits = spec.limits.unwrap_or_default();
        limits.processes.take_if(|cap| *cap == limits::DEFAULT_PROCESSES);
        Task {
            attempt,
            namespace: template.namespace.clone(),
            processes,
            files,
            unix_user: template.unix_user.clone(),
            stop_grace_ms: spec.stop_grace_ms.unwrap_or(limits::DEFAULT_STOP_GRACE_MS),
            peers: template.peers.clone(),
            limits,
            stop_delay_ms: spec.stop_delay_ms.unwrap_or(default_delay_ms),
            ready_after_ms: template.ready_after_ms,
            stop_first: template.stop_first,
            ports: ports.collect(),
            node_address: node.address.clone(),
            notes,
            refusal,
        }
    }

    fn processes(
        &self,
        facts: &BTreeMap<String, String>,
        imports: &mut Imports,
    ) -> Result<Vec<Process>, BadImport> {
        let spec = self.spec;
        let (mains, others): (Vec<_>, Vec<_>) = spec.processes.iter().partition(|process| {
            matches!(process.kind(), ProcessKind::Main | ProcessKind::Unspecified)
        });
        let own = (!spec.command.is_empty() || mains.is_empty()).then(|| v1::Process {
            name: MAIN.into(),
            command: spec.command.clone(),
            health: spec.health.clone(),
            ..Default::default()
        });
        let shared = imports.variables(&spec.imports)?;
        let resolve = |process: &v1::Process| {
            let mut imported = shared.clone();
            imported.extend(imports.variables(&process.imports)?);
            let given = spec.env.iter().chain(&process.env).chain(facts);
            let mut env: BTreeMap<_, _> =
                given.map(|(name, value)| (name.clone(), value.clone().into())).collect();
            for (name, value) in imported {
                if let Entry::Vacant(unset) = env.entry(name) {
                    unset.insert(value?);
                }
            }
            let workdir = if process.workdir.is_empty() { &spec.workdir } else { &process.workdir };
            Ok(Process {
                name: process.name.clone(),
                kind: process.kind().max(ProcessKind::Main).into(),
                command: process.command.clone(),
                env,
                workdir: workdir.clone(),
                health: process.health.clone().unwrap_or_default(),
            })
        };
        others.into_iter().chain(&own).chain(mains).map(resolve).collect()
    }

    /// The variables that tell a task about itself.
    fn facts(&self, attempt: AttemptKey, cell_id: &str, node: &str) -> BTreeMap<String, String> {
        let Self { assignment, template, spec } = self;
        let facts = [
            ("OMEGA_CELL", cell_id.to_owned()),
            ("OMEGA_JOB", template.job.clone()),
            ("OMEGA_JOB_ID", attempt.job_id.to_string()),
            ("OMEGA_NAMESPACE", template.namespace.clone()),
            ("OMEGA_TASK_INDEX", attempt.index.to_string()),
            ("OMEGA_TASK_COUNT", template.task_count.to_string()),
            ("OMEGA_ATTEMPT", attempt.number.to_string()),
            ("OMEGA_NODE", node.to_owned()),
        ];
        let ports = (spec.ports.iter().zip(&assignment.ports)).map(|(port, number)| {
            (
                format!("OMEGA_PORT_{}", port.name.to_ascii_uppercase().replace('-', "_")),
                number.to_string(),
            )
        });
        let mut env: BTreeMap<_, _> =
            facts.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(ports).collect();
        if !template.peers.is_empty() {
            introduce_peers(&mut env, attempt.index, &template.peers);
        }
        env
    }
}

fn introduce_peers(env: &mut BTreeMap<String, String>, rank: u32, peers: &[String]) {
    env.insert("OMEGA_RANK".into(), rank.to_string());
    let list = peers.join(",");
    if PEERS_VARIABLE.len() + list.len() + "=\0".len() <= limits::VARIABLE_BYTES {
        env.insert(PEERS_VARIABLE.into(), list);
    }
}
