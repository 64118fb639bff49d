//! What the engine is told of the container of one process.

use std::collections::BTreeMap;

use bollard::models::{ContainerCreateBody, DeviceRequest, HealthConfig, HostConfig};
use omega_proto::v1::{self, mount::From};

use super::{calls::bind, expansion::expand, holder::Holder, images::Image, volumes::Volumes};
use crate::{
    cgroups::{CPU_PERIOD_US, cpu_quota_us},
    driver::{Process, Task},
    limits,
    supervisor::{
        scratch::{
            PEERS_FILE, PEERS_FILE_VARIABLE, RESULT_FILE, RESULT_VARIABLE, SCRATCH_VARIABLE,
        },
        start_failure::StartFailure,
    },
};

const SCRATCH: &str = "/omega/scratch";

/// One process, and all that its container is made from.
pub(super) struct Plan<'a> {
    pub task: &'a Task,
    pub process: &'a Process,
    pub container: &'a v1::Container,
    pub image: &'a Image,
    pub holder: &'a Holder,
    pub volumes: &'a Volumes,
}

impl Plan<'_> {
    pub(super) fn settings(&self) -> Result<ContainerCreateBody, StartFailure> {
        let Self { process, container, .. } = self;
        let variables = self.variables()?;
        let words = |words: &[String]| {
            let word =
                |it: &String| if container.expand { expand(it, &variables) } else { it.clone() };
            (!words.is_empty()).then(|| words.iter().map(word).collect())
        };
        Ok(ContainerCreateBody {
            image: Some(container.image.clone()),
            // With an entry point of its own, a container does not get its image's arguments.
            entrypoint: words(&process.command),
            cmd: words(&container.args),
            env: Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some(process.workdir.clone()),
            user: Some(self.user()?),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            host_config: Some(self.host()?),
            ..Default::default()
        })
    }

    pub(super) fn limits(&self) -> v1::Limits {
        let (own, shared) = (self.container.limits.unwrap_or_default(), self.task.limits);
        v1::Limits {
            cpu_millis: own.cpu_millis.or(shared.cpu_millis),
            memory_bytes: own.memory_bytes.or(shared.memory_bytes),
            processes: own.processes.or(shared.processes).or(Some(limits::DEFAULT_PROCESSES)),
        }
    }

    /// Such a container dies with its holder.
    pub(super) fn shares_processes(&self) -> bool {
        self.task.sandbox.share_processes || self.task.stop_first
    }

    fn variables(&self) -> Result<BTreeMap<String, String>, StartFailure> {
        let mut variables = BTreeMap::new();
        for (name, value) in &self.process.env {
            let text = str::from_utf8(&value.bytes).map_err(|_| {
                StartFailure::Container(format!(
                    "the variable {name} is not UTF-8; import it as a file"
                ))
            })?;
            variables.insert(name.clone(), text.into());
        }
        let peers = (PEERS_FILE_VARIABLE, format!("{SCRATCH}/{PEERS_FILE}"));
        let own = [
            (SCRATCH_VARIABLE, SCRATCH.into()),
            (RESULT_VARIABLE, format!("{SCRATCH}/{RESULT_FILE}")),
            ("OMEGA_TASK_ADDRESS", self.holder.address.clone()),
        ];
        let own = own.into_iter().chain((!self.task.peers.is_empty()).then_some(peers));
        variables.extend(own.map(|(name, value)| (name.into(), value)));
        let templates = self.process.templates.iter();
        variables.extend(Vec::from_iter(
            templates.map(|(name, it)| (name.clone(), expand(it, &variables))),
        ));
        // NVIDIA's runtime would give a container whichever devices this names.
        let gpus = if self.task.gpus.is_empty() { "void".into() } else { self.task.gpus.join(",") };
        variables.insert("NVIDIA_VISIBLE_DEVICES".into(), gpus);
        Ok(variables)
    }

    fn user(&self) -> Result<String, StartFailure> {
        let name = |both: &str| both.split(':').next().unwrap_or_default().to_owned();
        let user = match (self.container.user.as_str(), self.image.user.as_str()) {
            ("", theirs) => theirs.to_owned(),
            (group, "") if group.starts_with(':') => format!("0{group}"),
            (group, theirs) if group.starts_with(':') => name(theirs) + group,
            (own, _) => own.into(),
        };
        let doubt = match name(&user).parse::<u32>() {
            _ if !self.container.non_root => return Ok(user),
            Ok(1..) => return Ok(user),
            Err(_) if !name(&user).is_empty() => format!("the user {user} may be root"),
            _ => "its user is root".into(),
        };
        Err(StartFailure::Container(format!(
            "it must not run as root, and {doubt}; give it a user by number"
        )))
    }

    fn host(&self) -> Result<HostConfig, StartFailure> {
        let Self { task, container, .. } = self;
        let holder = || format!("container:{}", self.holder.id);
        let limits = self.limits();
        let number = |limit: Option<u64>| limit.map(|limit| limit.try_into().unwrap_or(i64::MAX));
        let gpus = DeviceRequest {
            device_ids: Some(task.gpus.clone()),
            capabilities: Some(vec![vec!["gpu".into()]]),
            ..Default::default()
        };
        let mut host = HostConfig {
            network_mode: Some(holder()),
            ipc_mode: Some(holder()),
            pid_mode: if task.sandbox.host_processes {
                Some("host".into())
            } else {
                self.shares_processes().then(holder)
            },
            memory: number(limits.memory_bytes),
            memory_swap: number(limits.memory_bytes),
            cpu_period: number(limits.cpu_millis.and(Some(CPU_PERIOD_US))),
            cpu_quota: number(limits.cpu_millis.map(cpu_quota_us)),
            pids_limit: number(limits.processes),
            device_requests: (!task.gpus.is_empty()).then(|| vec![gpus]),
            privileged: Some(container.privileged),
            cap_add: Some(container.add_capabilities.clone()),
            cap_drop: Some(container.drop_capabilities.clone()),
            group_add: Some(container.groups.iter().map(u32::to_string).collect()),
            readonly_rootfs: Some(container.read_only),
            security_opt: container.no_new_privileges.then(|| vec!["no-new-privileges".into()]),
            ..Default::default()
        };
        self.add_mounts(&mut host)?;
        Ok(host)
    }

    fn add_mounts(&self, host: &mut HostConfig) -> Result<(), StartFailure> {
        let (mut mounts, mut binds) =
            (vec![bind(self.volumes.scratch(), SCRATCH, false)], Vec::new());
        for v1::Mount { path, from, sub_path, read_only, create } in &self.container.mounts {
            match from {
                Some(From::Volume(name)) => {
                    mounts.push(bind(self.volumes.source(name, sub_path)?, path, *read_only))
                }
                // Only this older form makes a folder that is missing.
                Some(From::Host(source)) if *create => {
                    binds.push(format!("{source}:{path}:{}", if *read_only { "ro" } else { "rw" }));
                }
                Some(From::Host(source)) => mounts.push(bind(source, path, *read_only)),
                None => {}
            }
        }
        (host.mounts, host.binds) = (Some(mounts), Some(binds));
        Ok(())
    }
}
