//! Reads an assignment: what the attempt occupies, what it runs, and the variables that it gets.

use std::collections::{BTreeMap, btree_map::Entry};

use omega_cell::{Abilities, spec::has_own_process};
use omega_proto::v1::{self, ProcessKind};

use super::imports::{BadImport, Imported, Imports};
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
        let needs = Abilities::of_task(spec);
        let mut imports = Imports::new(&template.values, needs.has_containers());
        let mut facts = self.facts(attempt, cell_id, node);
        let mut gpus = Vec::new();
        match needs.has_containers() {
            true => gpus = gpus::names(&assignment.gpus, gpu_devices),
            false => facts.extend(gpus::variables(&assignment.gpus, gpu_devices)),
        }
        let (processes, refusal) = match self.processes(&facts, &mut imports) {
            Ok(processes) => (processes, unable(node, needs)),
            Err(why) => (Vec::new(), Some(why.to_string())),
        };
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
            files: imports.files.into_values().collect(),
            unix_user: template.unix_user.clone(),
            stop_grace_ms: spec.stop_grace_ms.unwrap_or(limits::DEFAULT_STOP_GRACE_MS),
            peers: template.peers.clone(),
            limits,
            stop_delay_ms: spec.stop_delay_ms.unwrap_or(default_delay_ms),
            ready_after_ms: template.ready_after_ms,
            stop_first: template.stop_first,
            ports: ports.collect(),
            node_address: node.address.clone(),
            notes: imports.notes.into_iter().collect(),
            refusal,
            job: template.job.clone(),
            sandbox: spec.sandbox.as_deref().cloned().unwrap_or_default(),
            logins: imports.logins,
            gpus,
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
        let own = has_own_process(spec).then(|| v1::Process {
            name: MAIN.into(),
            command: spec.command.clone(),
            health: spec.health.clone(),
            container: spec.container.as_deref().cloned(),
            ..Default::default()
        });
        let shared = imports.resolve(&spec.imports, Imported::default())?;
        let resolve = |process: &v1::Process| {
            let Imported { variables: imported, mut mounts } =
                imports.resolve(&process.imports, shared.clone())?;
            let mut container = process.container.clone().map(Box::new);
            if let Some(container) = &mut container {
                mounts.extend(container.mounts.drain(..).map(|mount| (mount.path.clone(), mount)));
                container.mounts = mounts.into_values().collect();
            }
            let mut given = spec.env.clone();
            given.extend(process.env.clone());
            let expands = container.as_ref().is_some_and(|container| container.expand);
            let templates =
                given.extract_if(.., |_, value| expands && value.contains('$')).collect();
            let mut env: BTreeMap<_, _> = given
                .into_iter()
                .chain(facts.clone())
                .map(|(name, it)| (name, it.into()))
                .collect();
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
                container,
                templates,
            })
        };
        others.into_iter().chain(&own).chain(mains).map(resolve).collect()
    }

    /// The variables that tell a task about itself.
    fn facts(
        &self,
        attempt: AttemptKey,
        cell_id: &str,
        node: &v1::NodeSpec,
    ) -> BTreeMap<String, String> {
        let Self { assignment, template, spec } = self;
        let facts = [
            ("OMEGA_CELL", cell_id.to_owned()),
            ("OMEGA_JOB", template.job.clone()),
            ("OMEGA_JOB_ID", attempt.job_id.to_string()),
            ("OMEGA_NAMESPACE", template.namespace.clone()),
            ("OMEGA_TASK_INDEX", attempt.index.to_string()),
            ("OMEGA_TASK_COUNT", template.task_count.to_string()),
            ("OMEGA_ATTEMPT", attempt.number.to_string()),
            ("OMEGA_NODE", node.name.clone()),
            ("OMEGA_NODE_ADDRESS", node.address.clone()),
        ];
        let ports = (spec.ports.iter().zip(&assignment.ports)).map(|(port, number)| {
            (
                format!("OMEGA_PORT_{}", port.name.to_ascii_uppercase().replace('-', "_")),
                if port.container_port > 0 { port.container_port } else { *number }.to_string(),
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

/// The cell has checked this too, but the agent may since have been started with other flags.
fn unable(node: &v1::NodeSpec, needs: Abilities) -> Option<String> {
    let has = Abilities::of_node(node);
    (!has.cover(needs)).then(|| match has.has_containers() {
        true => format!("its node was not started with --allow {}", has.denied(needs)),
        false => "its node runs no containers".into(),
    })
}

fn introduce_peers(env: &mut BTreeMap<String, String>, rank: u32, peers: &[String]) {
    env.insert("OMEGA_RANK".into(), rank.to_string());
    let list = peers.join(",");
    if PEERS_VARIABLE.len() + list.len() + "=\0".len() <= limits::VARIABLE_BYTES {
        env.insert(PEERS_VARIABLE.into(), list);
    }
}
