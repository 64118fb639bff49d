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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Controller {
    Memory,
    Cpu,
    Pids,
}

impl Controller {
    pub(super) const ALL: [Self; 3] = [Self::Memory, Self::Cpu, Self::Pids];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Pids => "pids",
        }
    }
}

/// Where tasks' cgroups are made, for each controller. Each can be in v1, in v2 or out of reach.
pub(crate) struct Home(pub(super) [Result<Place, Unconfined>; 3]);

#[derive(Debug, PartialEq)]
pub(super) struct Place {
    pub folder: PathBuf,
    pub is_v1: bool,
}

/// Why a kind of limit cannot be enforced.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unconfined {
    #[error("the agent's cgroup does not have the {} controller", .0.name())]
    NoController(Controller),
    #[error("the agent cannot make cgroups in {path}: {cause}")]
    Refused { path: PathBuf, cause: io::Error },
    #[error("the agent shares its cgroup {0} with other programs")]
    Shared(PathBuf),
}

impl Home {
    /// This may move the process to a leaf, so an agent calls it before it starts a supervisor.
    pub(crate) fn prepare() -> Self {
        let (memberships, mounts) = (read("/proc/self/cgroup"), read("/proc/self/mountinfo"));
        Self(Controller::ALL.map(|controller| {
            let place = Place::locate(controller, &memberships, &mounts)
                .ok_or(Unconfined::NoController(controller))?;
            place.make_ready(controller).map(|()| place)
        }))
    }

    pub(super) fn of(&self, controller: Controller) -> Result<&Place, &Unconfined> {
        self.0[controller as usize].as_ref()
    }
}

impl Place {
    pub(super) fn locate(controller: Controller, memberships: &str, mounts: &str) -> Option<Self> {
        if let Some(folder) = own_cgroup(Some(controller.name()), memberships, mounts) {
            return Some(Self { folder, is_v1: true });
        }
        let mut folder = own_cgroup(None, memberships, mounts)?;
        if folder.ends_with(LEAF) {
            folder.pop();
        }
        Some(Self { folder, is_v1: false })
    }

    pub(super) fn make_ready(&self, controller: Controller) -> Result<(), Unconfined> {
        let home = &self.folder;
        let lists =
            |file| read(home.join(file)).split_whitespace().any(|it| it == controller.name());
        let is_there = match self.is_v1 {
            true => controller != Controller::Cpu || home.join("cpu.cfs_quota_us").exists(),
            false => lists("cgroup.controllers"),
        };
        if !is_there {
            return Err(Unconfined::NoController(controller));
        }
        access(home, AccessFlags::W_OK).map_err(|errno| refused(home, errno.into()))?;
        if self.is_v1 || lists("cgroup.subtree_control") {
            return Ok(());
        }
        pass_down(home, controller).map_err(|cause| match cause.kind() {
            io::ErrorKind::ResourceBusy => Unconfined::Shared(home.clone()),
            _ => refused(home, cause),
        })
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

/// Moves no process but this one, and that only if it is alone.
fn pass_down(home: &Path, controller: Controller) -> io::Result<()> {
    let members = read(home.join("cgroup.procs"));
    let is_root = !home.join("cgroup.type").exists();
    if members.trim() == process::id().to_string() {
        make_folder(&home.join(LEAF))?;
        set(&home.join(LEAF), "cgroup.procs", process::id())?;
    } else if !members.is_empty() && !is_root {
        // The kernel would take `cpu` or `pids`, and then let no process into the children.
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    set(home, "cgroup.subtree_control", format!("+{}", controller.name()))
}

fn refused(path: &Path, cause: io::Error) -> Unconfined {
    Unconfined::Refused { path: path.into(), cause }
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}
