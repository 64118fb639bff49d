//! Finds the agent's own cgroup, and readies it to hold those of tasks.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
    process,
};

use nix::unistd::{AccessFlags, access};

use super::{make_folder, set};

/// In v2 a cgroup with controllers for its children can hold no process, so the agent moves here.
const LEAF: &str = "omega-leaf";

/// Where tasks' cgroups are made.
#[derive(Debug, PartialEq)]
pub(crate) enum Home {
    V1 { memory: PathBuf, cpu: PathBuf },
    V2(PathBuf),
}

/// Why limits cannot be enforced.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unconfined {
    #[error("the agent's cgroup does not have both the cpu and the memory controller")]
    NoControllers,
    #[error("the agent cannot make cgroups in {path}: {cause}")]
    Refused { path: PathBuf, cause: io::Error },
    #[error("the agent shares its cgroup {0} with other programs")]
    Shared(PathBuf),
}

impl Home {
    /// This may move the process to a leaf, so an agent calls it before it starts a supervisor.
    pub(crate) fn prepare() -> Result<Self, Unconfined> {
        let (memberships, mounts) = (read("/proc/self/cgroup"), read("/proc/self/mountinfo"));
        let home = Self::locate(&memberships, &mounts).ok_or(Unconfined::NoControllers)?;
        home.make_ready()?;
        Ok(home)
    }

    pub(super) fn locate(memberships: &str, mounts: &str) -> Option<Self> {
        let own = |controller| own_cgroup(controller, memberships, mounts);
        if let (Some(memory), Some(cpu)) = (own(Some("memory")), own(Some("cpu"))) {
            return Some(Self::V1 { memory, cpu });
        }
        let mut unified = own(None)?;
        if unified.ends_with(LEAF) {
            unified.pop();
        }
        Some(Self::V2(unified))
    }

    /// The folders for memory and for CPU, which may be the same.
    pub(super) fn folders(&self) -> [&Path; 2] {
        match self {
            Self::V1 { memory, cpu } => [memory, cpu],
            Self::V2(both) => [both, both],
        }
    }

    pub(super) fn make_ready(&self) -> Result<(), Unconfined> {
        for path in self.folders() {
            access(path, AccessFlags::W_OK).map_err(|errno| refused(path, errno.into()))?;
        }
        match self {
            Self::V1 { cpu, .. } if cpu.join("cpu.cfs_quota_us").exists() => Ok(()),
            Self::V2(home) if lists_controllers(home, "cgroup.subtree_control") => Ok(()),
            Self::V2(home) if lists_controllers(home, "cgroup.controllers") => {
                pass_controllers_down(home).map_err(|cause| match cause.kind() {
                    io::ErrorKind::ResourceBusy => Unconfined::Shared(home.clone()),
                    _ => refused(home, cause),
                })
            }
            _ => Err(Unconfined::NoControllers),
        }
    }
}

/// This process's cgroup in the hierarchy of a v1 controller, or else in that of v2.
fn own_cgroup(controller: Option<&str>, memberships: &str, mounts: &str) -> Option<PathBuf> {
    let names_it = |list: &str| list.split(',').any(|name| name == controller.unwrap_or(""));
    let own = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        names_it(controllers).then_some(Path::new(path))
    })?;
    mounts.lines().find_map(|line| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let is_its_hierarchy = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => controller.is_some() && names_it(options),
            ["cgroup2", ..] => controller.is_none(),
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3);
        let (root, mount_point) = (fields.next()?, fields.next()?);
        let within = own.strip_prefix(root).ok()?;
        let is_visible = within.components().all(|part| part != Component::ParentDir);
        (is_its_hierarchy && is_visible).then(|| Path::new(mount_point).join(within))
    })
}

fn lists_controllers(home: &Path, file: &str) -> bool {
    read(home.join(file))
        .split_whitespace()
        .filter(|&name| matches!(name, "cpu" | "memory"))
        .count()
        == 2
}

/// Moves no process but this one, and that only if it is alone.
fn pass_controllers_down(home: &Path) -> io::Result<()> {
    if read(home.join("cgroup.procs")).trim() == process::id().to_string() {
        make_folder(&home.join(LEAF))?;
        set(&home.join(LEAF), "cgroup.procs", process::id())?;
    }
    set(home, "cgroup.subtree_control", "+cpu +memory")
}

fn refused(path: &Path, cause: io::Error) -> Unconfined {
    Unconfined::Refused { path: path.into(), cause }
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}
