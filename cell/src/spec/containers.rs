//! The defaults and checks of a task's containers.

use std::{collections::BTreeSet, path::Path};

use omega_proto::v1::{Container, Error, JobType, Mount, Pull, Sandbox, TaskSpec, mount::From};

use super::{
    at_most, check_label,
    fields::{check_path, check_port, each, each_up_to},
    imports::check_relative,
    names::check_unix_user,
    require,
    task::{check_limits, has_own_process},
};
use crate::limits::{MAX_IMPORTS, MAX_RULES};

/// Where a container sees the scratch folder.
const RESERVED_PATH: &str = "/omega";
/// The longest reference that engines take.
const MAX_IMAGE_BYTES: usize = 512;

/// The containers that a task runs.
pub(crate) fn containers_of(task: &TaskSpec) -> impl Iterator<Item = &Container> {
    let own = task.container.as_deref().filter(|_| has_own_process(task));
    own.into_iter().chain(task.processes.iter().flat_map(|process| &process.container))
}

pub(super) fn complete_containers(task: &mut TaskSpec, kind: JobType) -> Result<(), Error> {
    task.sandbox.take_if(|sandbox| **sandbox == Sandbox::default());
    if task.container.is_none() && task.processes.iter().all(|it| it.container.is_none()) {
        return check_plain(task);
    }
    require!(
        kind != JobType::Mapreduce,
        "container.image",
        "a mapreduce job runs as plain processes; leave the image out"
    );
    require!(
        task.container.is_some() || !has_own_process(task),
        "container.image",
        "its other processes run in containers, so this one must too; give it an image"
    );
    if let Some(own) = &mut task.container {
        complete_container(own).map_err(|error| error.within("container"))?;
    }
    let shared = task.container.as_deref();
    each("processes", &mut task.processes, |process| {
        let container = process.container.get_or_insert_default();
        shared.into_iter().for_each(|shared| inherit(container, shared));
        complete_container(container).map_err(|error| error.within("container"))
    })?;
    check_sandbox(task)
}

/// Doing so again changes nothing.
fn inherit(own: &mut Container, shared: &Container) {
    fn add<T: Clone>(own: &mut Vec<T>, shared: &[T], is_same: impl Fn(&T, &T) -> bool) {
        let lacking = shared.iter().filter(|it| !own.iter().any(|own| is_same(own, it)));
        own.extend(Vec::from_iter(lacking.cloned()));
    }
    for (own, shared) in [(&mut own.image, &shared.image), (&mut own.user, &shared.user)] {
        if own.is_empty() {
            own.clone_from(shared);
        }
    }
    own.pull = if own.pull == 0 { shared.pull } else { own.pull };
    own.expand |= shared.expand;
    own.non_root |= shared.non_root;
    own.read_only |= shared.read_only;
    own.no_new_privileges |= shared.no_new_privileges;
    own.privileged |= shared.privileged;
    add(&mut own.groups, &shared.groups, PartialEq::eq);
    add(&mut own.add_capabilities, &shared.add_capabilities, PartialEq::eq);
    add(&mut own.drop_capabilities, &shared.drop_capabilities, PartialEq::eq);
    add(&mut own.mounts, &shared.mounts, |a, b| Path::new(&a.path) == Path::new(&b.path));
}

fn check_plain(task: &TaskSpec) -> Result<(), Error> {
    let only = "this is only for containers; give the job an image";
    require!(task.sandbox.is_none(), "sandbox", "{only}");
    for (at, port) in task.ports.iter().enumerate() {
        require!(port.container_port == 0, format!("ports[{at}].container_port"), "{only}");
    }
    Ok(())
}

fn check_sandbox(task: &mut TaskSpec) -> Result<(), Error> {
    let sandbox = task.sandbox.as_deref().cloned().unwrap_or_default();
    if !sandbox.hostname.is_empty() {
        check_label("sandbox.hostname", &sandbox.hostname)?;
    }
    each("ports", &mut task.ports, |port| {
        if port.container_port == 0 {
            return Ok(());
        }
        check_port("container_port", port.container_port)?;
        if sandbox.host_network {
            require!(
                [0, port.container_port].contains(&port.number),
                "number",
                "on the node's network, a container's port is the node's; give one number"
            );
            port.number = std::mem::take(&mut port.container_port);
        }
        Ok(())
    })
}

fn complete_container(container: &mut Container) -> Result<(), Error> {
    check_image(&container.image)?;
    require!(Pull::try_from(container.pull).is_ok(), "pull", "this policy is not known");
    container.set_pull(container.pull().max(Pull::Missing));
    require!(!container.args.iter().any(|it| it.contains('\0')), "args", "a word cannot hold NUL");
    let (user, group) = container.user.split_once(':').unwrap_or((&container.user, ""));
    check_unix_user("user", user).and(check_unix_user("user", group))?;
    at_most("groups", container.groups.len(), MAX_RULES, "entries")?;
    complete_capabilities("add_capabilities", &mut container.add_capabilities)?;
    complete_capabilities("drop_capabilities", &mut container.drop_capabilities)?;
    container.limits.take_if(|limits| *limits == Default::default());
    check_limits(container.limits.unwrap_or_default())?;
    let mut paths = BTreeSet::new();
    each_up_to(MAX_IMPORTS, "mounts", &mut container.mounts, |mount| {
        complete_mount(mount)?;
        require!(paths.insert(mount.path.clone()), "path", "two mounts are at {}", mount.path);
        Ok(())
    })
}

/// The engine judges the rest. This keeps a reference from being taken for a part of its URL.
fn check_image(image: &str) -> Result<(), Error> {
    require!(!image.is_empty(), "image", "name the image to run");
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
            && part.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-:@[]".contains(&c))
    };
    require!(
        image.len() <= MAX_IMAGE_BYTES && image.split('/').all(is_part),
        "image",
        "{image:?} is not the name of an image; write it as in redis:7 or registry.example/team/app:1.2"
    );
    Ok(())
}

fn complete_capabilities(field: &str, names: &mut [String]) -> Result<(), Error> {
    at_most(field, names.len(), MAX_RULES, "entries")?;
    for name in names {
        *name = name.to_ascii_uppercase().trim_start_matches("CAP_").into();
        require!(
            (1..=64).contains(&name.len())
                && name.bytes().all(|c| c.is_ascii_uppercase() || c == b'_'),
            field,
            "{name:?} is not a capability; write it as in NET_ADMIN"
        );
    }
    Ok(())
}

fn complete_mount(mount: &mut Mount) -> Result<(), Error> {
    complete_inner_path("path", &mut mount.path)?;
    match &mount.from {
        Some(From::Volume(name)) => {
            check_label("volume", name)?;
            require!(!mount.create, "create", "this is only for a path on the node");
            if mount.sub_path.is_empty() {
                Ok(())
            } else {
                check_relative("sub_path", &mount.sub_path)
            }
        }
        Some(From::Host(path)) => {
            require!(mount.sub_path.is_empty(), "sub_path", "this is only for a volume");
            require!(
                !mount.create || !(path.contains(':') || mount.path.contains(':')),
                "create",
                "engines cannot create a folder for a mount with ':' in its paths"
            );
            check_path("host", path)
        }
        None => Err(super::invalid("volume", "give a volume, or a path on the node".into())),
    }
}

/// A place in a container at which something can be mounted.
pub(super) fn complete_inner_path(field: &str, path: &mut String) -> Result<(), Error> {
    check_path(field, path)?;
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    require!(
        !parts.is_empty() && !parts.contains(&".."),
        field,
        "nothing can be mounted at {path:?}"
    );
    *path = format!("/{}", parts.join("/"));
    require!(
        !Path::new(path).starts_with(RESERVED_PATH),
        field,
        "{RESERVED_PATH} holds the scratch folder; choose another path"
    );
    Ok(())
}
