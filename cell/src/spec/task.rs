//! The defaults and checks of a task: its processes, and what they need.

use std::collections::{BTreeMap, BTreeSet};

use omega_proto::v1::{Error, JobType, Limits, Port, Process, ProcessKind, TaskSpec};

use super::{
    at_most, check_label,
    containers::{complete_containers, containers_of},
    fields::{check_command, check_path, check_resources, each},
    health::complete_health,
    imports::{check_paths_apart, complete_imports},
    is_finite, require,
};
use crate::{limits::*, resources::WHOLE_GPU};

const DEFAULT_CPU_MILLIS: u64 = 100;
const DEFAULT_MEMORY_BYTES: u64 = 128 << 20;
const DEFAULT_PROCESSES: u64 = 4096;
const DEFAULT_STOP_GRACE_MS: u64 = 10_000;
const DEFAULT_STOP_DELAY_MS: u64 = 1000;

pub(super) fn complete_task(task: &mut TaskSpec, kind: JobType) -> Result<(), Error> {
    complete_containers(task, kind)?;
    let is_contained = containers_of(task).next().is_some();
    if kind == JobType::Mapreduce {
        require!(
            !task.processes.iter().any(is_main),
            "processes",
            "a mapreduce job can add only init steps and sidecars"
        );
    } else if !has_own_process(task) {
        require!(
            task.health.as_ref().is_none_or(|health| *health == Default::default()),
            "health",
            "these checks are for `command`, and the task has none; give them to one of its processes"
        );
    } else {
        check_program(&task.command, is_contained)?;
    }
    check_surroundings(&task.env, &task.workdir)?;
    complete_limits(task)?;
    complete_resources(task)?;
    check_ports(task)?;
    complete_stop(task, kind)?;
    complete_health(&mut task.health, &task.ports, kind)?;
    complete_imports(&mut task.imports, is_contained)?;

    let mut names = BTreeSet::from_iter(has_own_process(task).then(|| "main".to_owned()));
    each("processes", &mut task.processes, |process| {
        check_label("name", &process.name)?;
        require!(
            names.insert(process.name.clone()),
            "name",
            "two processes are named {} (the task's own command is named main)",
            process.name
        );
        complete_process(process, &task.ports, kind)
    })?;
    check_paths_apart(task)
}

/// Whether the task's own `command`, or its image's, runs beside its `processes`.
pub fn has_own_process(task: &TaskSpec) -> bool {
    !task.command.is_empty()
        || task.container.as_ref().is_some_and(|container| !container.args.is_empty())
        || !task.processes.iter().any(is_main)
}

/// An image has a program of its own.
fn check_program(command: &[String], is_contained: bool) -> Result<(), Error> {
    if is_contained && command.is_empty() { Ok(()) } else { check_command("command", command) }
}

fn is_main(process: &Process) -> bool {
    matches!(process.kind(), ProcessKind::Unspecified | ProcessKind::Main)
}

fn complete_process(process: &mut Process, ports: &[Port], job: JobType) -> Result<(), Error> {
    require!(ProcessKind::try_from(process.kind).is_ok(), "kind", "this kind is not known");
    if is_main(process) {
        process.set_kind(ProcessKind::Main);
    }
    let is_contained = process.container.is_some();
    check_program(&process.command, is_contained)?;
    check_surroundings(&process.env, &process.workdir)?;
    complete_health(&mut process.health, ports, job)?;
    require!(
        process.health.is_none() || process.kind() != ProcessKind::Init,
        "health",
        "an init step has no checks; it just has to succeed"
    );
    complete_imports(&mut process.imports, is_contained)
}

fn check_surroundings(env: &BTreeMap<String, String>, workdir: &str) -> Result<(), Error> {
    for (name, value) in env {
        let field = format!("env.{name}");
        check_variable(&field, name)?;
        require!(!value.contains('\0'), field, "a value cannot hold NUL");
    }
    if workdir.is_empty() { Ok(()) } else { check_path("workdir", workdir) }
}

pub(super) fn check_variable(field: &str, name: &str) -> Result<(), Error> {
    require!(
        !name.is_empty() && !name.contains(['=', '\0']),
        field,
        "a variable's name cannot be empty or hold '=' or NUL"
    );
    require!(
        !name.starts_with("OMEGA_"),
        field,
        "names that start with OMEGA_ are set by the agent; choose another"
    );
    Ok(())
}

fn complete_stop(task: &mut TaskSpec, kind: JobType) -> Result<(), Error> {
    let grace_ms = *task.stop_grace_ms.get_or_insert(DEFAULT_STOP_GRACE_MS);
    at_most("stop_grace_ms", grace_ms, MAX_DURATION_MS, "ms")?;
    let serves = !is_finite(kind) && !task.ports.is_empty();
    let delay_ms =
        *task.stop_delay_ms.get_or_insert(if serves { DEFAULT_STOP_DELAY_MS } else { 0 });
    require!(
        delay_ms == 0 || !is_finite(kind),
        "stop_delay_ms",
        "this is only for services and system jobs, whose tasks are endpoints"
    );
    at_most("stop_delay_ms", delay_ms, MAX_DURATION_MS, "ms")
}

fn complete_limits(task: &mut TaskSpec) -> Result<(), Error> {
    let limits = task.limits.get_or_insert_default();
    limits.processes.get_or_insert(DEFAULT_PROCESSES);
    check_limits(*limits)
}

pub(super) fn check_limits(limits: Limits) -> Result<(), Error> {
    for (field, limit) in
        [("limits.cpu_millis", limits.cpu_millis), ("limits.memory_bytes", limits.memory_bytes)]
    {
        require!(
            limit != Some(0),
            field,
            "no task can run within a limit of 0; leave it out for no limit"
        );
        at_most(field, limit.unwrap_or(0), MAX_QUANTITY, "units")?;
    }
    let processes = limits.processes.unwrap_or(DEFAULT_PROCESSES);
    require!(
        processes > 0,
        "limits.processes",
        "no task can run within a limit of 0; leave it out for {DEFAULT_PROCESSES}"
    );
    at_most("limits.processes", processes, MAX_PROCESSES, "processes")
}

fn complete_resources(task: &mut TaskSpec) -> Result<(), Error> {
    let limits = task.limits.unwrap_or_default();
    let resources = task.resources.get_or_insert_default();
    resources
        .cpu_millis
        .get_or_insert(DEFAULT_CPU_MILLIS.min(limits.cpu_millis.unwrap_or(u64::MAX)));
    resources
        .memory_bytes
        .get_or_insert(DEFAULT_MEMORY_BYTES.min(limits.memory_bytes.unwrap_or(u64::MAX)));
    resources.gpu_millis.take_if(|millis| *millis == 0);
    resources.custom.retain(|_, amount| *amount > 0);
    check_resources(resources).map_err(|error| error.within("resources"))?;
    let gpu = resources.gpu_millis();
    require!(
        gpu < WHOLE_GPU || gpu.is_multiple_of(WHOLE_GPU),
        "resources.gpu_millis",
        "a share never spans two devices: ask for less than one GPU, or for a whole number"
    );
    Ok(())
}

fn check_ports(task: &mut TaskSpec) -> Result<(), Error> {
    let (mut names, mut numbers) = (BTreeSet::new(), BTreeSet::new());
    each("ports", &mut task.ports, |port| {
        check_label("name", &port.name)?;
        require!(port.number <= u16::MAX.into(), "number", "{} is not a port number", port.number);
        require!(names.insert(port.name.clone()), "name", "the port {} is listed twice", port.name);
        require!(
            port.number == 0 || numbers.insert(port.number),
            "number",
            "the port {} is listed twice",
            port.number
        );
        Ok(())
    })
}
