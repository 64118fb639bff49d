//! Enforces tasks' limits, with one cgroup beneath the agent's own for each attempt.

mod cgroup;
mod home;
#[cfg(test)]
mod tests;

use std::{
    cell::{Cell, RefCell},
    ffi::OsStr,
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use omega_proto::v1;

use self::home::Controller;
pub(crate) use self::{
    cgroup::{CPU_PERIOD_US, Cgroup, OutOfMemory, OutOfProcesses, cpu_quota_us},
    home::Home,
};
use crate::{attempt::AttemptKey, limits};

const NAME_START: &str = "omega-task-";

/// The cgroups of one supervisor. Their names share a random prefix, so nodes can share a home.
pub(crate) struct Cgroups {
    home: Home,
    prefix: String,
    /// Empty ones with only the default cap on processes. Most tasks need just that, and making
    /// and removing one costs more than joining it.
    spares: RefCell<Vec<Cgroup>>,
    plain_ones_made: Cell<u64>,
}

impl Cgroups {
    /// Notes in `record` where they will be, for [`Self::remove_leftovers`].
    pub(crate) fn new(home: Home, record: &Path) -> io::Result<Self> {
        let prefix = format!("{NAME_START}{:016x}-", rand::random::<u64>());
        let places = home.0.iter().flatten();
        let mut lines: Vec<_> = places.map(|it| it.folder.join(&prefix).into_os_string()).collect();
        lines.dedup();
        fs::write(record, lines.join(OsStr::new("\n")).as_bytes())?;
        Ok(Self { home, prefix, spares: RefCell::default(), plain_ones_made: Cell::new(0) })
    }

    /// Removes the cgroups of the supervisor that wrote `record`, and kills what is in them.
    pub(crate) fn remove_leftovers(record: &Path) {
        for line in fs::read(record).unwrap_or_default().split(|&byte| byte == b'\n') {
            let line = Path::new(OsStr::from_bytes(line));
            let prefix = line.file_name().and_then(OsStr::to_str).filter(|name| is_prefix(name));
            let (Some(home), Some(prefix)) = (line.parent(), prefix) else { continue };
            for entry in fs::read_dir(home).into_iter().flatten().flatten() {
                if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
                    cgroup::remove(&entry.path());
                }
            }
        }
        fs::remove_file(record).ok();
    }

    pub(crate) fn create(&self, attempt: AttemptKey, limits: v1::Limits) -> io::Result<Cgroup> {
        if limits != v1::Limits::default() {
            return Cgroup::create(&self.home, &format!("{}{attempt}", self.prefix), limits);
        }
        self.spares.borrow_mut().pop().map(Ok).unwrap_or_else(|| {
            let number = self.plain_ones_made.replace(self.plain_ones_made.get() + 1);
            Cgroup::create(&self.home, &format!("{}plain-{number}", self.prefix), limits)
        })
    }

    /// Takes back a cgroup that has never met its cap, or returns it to be removed.
    pub(crate) fn keep(&self, cgroup: Cgroup) -> Option<Cgroup> {
        let mut spares = self.spares.borrow_mut();
        if spares.len() < limits::SPARE_CGROUPS && cgroup.is_plain_and_empty() {
            spares.push(cgroup);
            return None;
        }
        Some(cgroup).filter(Cgroup::exists)
    }

    pub(crate) fn has_spares(&self) -> bool {
        !self.spares.borrow().is_empty()
    }

    pub(crate) fn remove_spares(&self) {
        self.spares.borrow_mut().clear();
    }

    /// Why some kinds of limit cannot be enforced, if any cannot.
    pub(crate) fn unconfined(&self) -> Option<String> {
        let missing = self.home.0.iter().filter_map(|place| place.as_ref().err());
        let mut reasons: Vec<_> = missing.map(ToString::to_string).collect();
        reasons.dedup();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    /// A line on each of these limits that cannot be enforced.
    pub(crate) fn unenforced(&self, limits: v1::Limits) -> Vec<String> {
        let asked = [
            (Controller::Memory, "memory", limits.memory_bytes),
            (Controller::Cpu, "CPU", limits.cpu_millis),
            (Controller::Pids, "processes", limits.processes),
        ];
        let line = |(controller, what, limit): (_, _, Option<u64>)| {
            let why = limit.and(self.home.of(controller).err())?;
            Some(format!("its limit on {what} is not enforced on this node: {why}"))
        };
        asked.into_iter().filter_map(line).collect()
    }
}

/// One that was cut short would match other nodes' cgroups.
fn is_prefix(name: &str) -> bool {
    name.strip_prefix(NAME_START).is_some_and(|tag| tag.ends_with('-'))
}

fn make_folder(folder: &Path) -> io::Result<()> {
    tolerate(ErrorKind::AlreadyExists, fs::create_dir(folder))
}

/// Writes to a control file, which only the kernel creates.
fn set(folder: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    OpenOptions::new().write(true).open(folder.join(file))?.write_all(value.to_string().as_bytes())
}

fn tolerate(kind: ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}
