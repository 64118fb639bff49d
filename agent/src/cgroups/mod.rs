//! Enforces tasks' limits, with one cgroup beneath the agent's own for each attempt that has any.

mod cgroup;
mod home;
#[cfg(test)]
mod tests;

use std::{
    ffi::OsStr,
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use omega_proto::v1;

pub(crate) use self::{
    cgroup::Cgroup,
    home::{Home, Unconfined},
};
use crate::attempt::AttemptKey;

const NAME_START: &str = "omega-task-";

/// The cgroups of one supervisor. Their names share a random prefix, so nodes can share a home.
pub(crate) struct Cgroups {
    home: Home,
    prefix: String,
}

impl Cgroups {
    /// Notes in `record` where they will be, for [`Self::remove_leftovers`].
    pub(crate) fn new(home: Home, record: &Path) -> io::Result<Self> {
        let prefix = format!("{NAME_START}{:016x}-", rand::random::<u64>());
        let lines = home.folders().map(|folder| folder.join(&prefix).into_os_string());
        fs::write(record, lines.join(OsStr::new("\n")).as_bytes())?;
        Ok(Self { home, prefix })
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
        Cgroup::create(&self.home, &format!("{}{attempt}", self.prefix), limits)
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
