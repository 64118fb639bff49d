//! The private folder that each attempt has while it runs.

use std::{
    env,
    fs::{self, DirBuilder, OpenOptions, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, chown, symlink},
    },
    path::{Path, PathBuf},
};

use nix::{libc, unistd::geteuid};
use tokio::task::spawn_blocking;

use super::{
    files,
    protocol::User,
    start_failure::{NodeFault, StartFailure},
};
use crate::{
    attempt::AttemptKey,
    driver::File,
    folder::{Folder, PASSABLE},
    limits,
};

pub(super) const SCRATCH_VARIABLE: &str = "OMEGA_SCRATCH";
pub(super) const PEERS_FILE_VARIABLE: &str = "OMEGA_PEERS_FILE";
pub(super) const RESULT_VARIABLE: &str = "OMEGA_RESULT_FILE";
pub(super) const RESULT_FILE: &str = ".omega-result";
pub(super) const PEERS_FILE: &str = ".omega-peers";
const OUTSIDE_PREFIX: &str = "omega-scratch-";

/// The folder of scratch folders, which lasts as long as its supervisor.
///
/// It is `scratch` in the data folder. If tasks may run as users who cannot reach that, it is a
/// temporary folder to which `scratch` is a link.
pub(super) struct ScratchRoot {
    path: PathBuf,
    entry: PathBuf,
}

impl ScratchRoot {
    /// Where the last supervisor's was, if that one did not get to remove it.
    pub(super) fn left_behind(folder: &Folder) -> Option<PathBuf> {
        let entry = folder.scratch();
        match fs::read_link(&entry) {
            Ok(path) => {
                path.file_name()?.as_bytes().starts_with(OUTSIDE_PREFIX.as_bytes()).then_some(path)
            }
            Err(_) => entry.exists().then_some(entry),
        }
    }

    /// Creates it afresh.
    pub(super) fn create(folder: &Folder) -> io::Result<Self> {
        let entry = folder.scratch();
        drop(Self {
            path: Self::left_behind(folder).unwrap_or_else(|| entry.clone()),
            entry: entry.clone(),
        });
        let path = if geteuid().is_root() && !is_open_to_all(folder.path()) {
            let temporary = Some(env::temp_dir())
                .filter(|path| is_open_to_all(path))
                .unwrap_or_else(|| "/tmp".into());
            let path = temporary.join(format!("{OUTSIDE_PREFIX}{:016x}", rand::random::<u64>()));
            symlink(&path, &entry)?;
            DirBuilder::new().mode(PASSABLE).create(&path)?;
            path
        } else {
            DirBuilder::new().recursive(true).mode(PASSABLE).create(&entry)?;
            entry.clone()
        };
        fs::set_permissions(&path, Permissions::from_mode(PASSABLE))?;
        Ok(Self { path, entry })
    }

    pub(super) fn make(&self, attempt: AttemptKey, user: Option<&User>) -> io::Result<Scratch> {
        let path = self.path.join(attempt.to_string());
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Scratch {
            path,
            owner: user.map_or(geteuid().as_raw(), |user| user.uid),
            is_removed: false,
        })
    }
}

impl Drop for ScratchRoot {
    fn drop(&mut self) {
        // After a reboot, someone else may have made a temporary folder of the same name.
        if self.path.symlink_metadata().is_ok_and(|found| found.uid() == geteuid().as_raw()) {
            remove_all(&self.path);
        }
        fs::remove_file(&self.entry).ok();
    }
}

/// One attempt's folder. Dropping it removes it.
pub(super) struct Scratch {
    path: PathBuf,
    owner: u32,
    is_removed: bool,
}

impl Scratch {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn result_file(&self) -> PathBuf {
        self.path.join(RESULT_FILE)
    }

    pub(super) fn peers_file(&self) -> PathBuf {
        self.path.join(PEERS_FILE)
    }

    /// Writes what the task starts with, and only then gives the folder to its user.
    pub(super) fn furnish(
        &self,
        imports: &[File],
        peers: &[String],
        user: Option<&User>,
    ) -> Result<(), StartFailure> {
        imports.iter().try_for_each(|file| files::make(&self.path, file, user))?;
        write_peers(&self.path, peers).map_err(NodeFault::Scratch)?;
        if let Some(user) = user {
            // If the uid is bad, the launch says so more clearly.
            chown(&self.path, Some(user.uid), Some(user.gid)).ok();
        }
        Ok(())
    }

    /// The entry in a process's environment that shows it to be this attempt's.
    pub(super) fn mark(&self) -> Vec<u8> {
        mark(&self.result_file())
    }

    pub(super) fn result(&self) -> Option<String> {
        read_result(&self.path, Some(self.owner))
    }

    /// Removes the folder, on another thread if it is not empty.
    pub(super) async fn remove(mut self) {
        self.is_removed = fs::remove_dir(&self.path).is_ok();
        if !self.is_removed {
            spawn_blocking(|| drop(self)).await.ok();
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_removed {
            remove_all(&self.path);
        }
    }
}

pub(super) fn write_peers(scratch: &Path, peers: &[String]) -> io::Result<()> {
    if peers.is_empty() {
        return Ok(());
    }
    let mut file = fs::File::create_new(scratch.join(PEERS_FILE))?;
    file.set_permissions(Permissions::from_mode(0o444))?;
    file.write_all((peers.join("\n") + "\n").as_bytes())
}

/// The start of the result file. It must be a plain file of the task's own, or a task could have the
/// supervisor read another for it, wait on a pipe, or open a device.
pub(super) fn read_result(scratch: &Path, owner: Option<u32>) -> Option<String> {
    let (path, flags) = (scratch.join(RESULT_FILE), libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let is_own = |it: &fs::Metadata| it.is_file() && owner.is_none_or(|owner| it.uid() == owner);
    path.symlink_metadata().ok().filter(is_own)?;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path).ok()?;
    file.metadata().ok().filter(is_own)?;
    let mut bytes = Vec::new();
    file.take(limits::RESULT_BYTES as u64).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text[..text.floor_char_boundary(limits::RESULT_BYTES)].into())
}

/// The entry in an environment that names this result file.
pub(super) fn mark(result_file: &Path) -> Vec<u8> {
    [RESULT_VARIABLE.as_bytes(), b"=", result_file.as_os_str().as_bytes()].concat()
}

/// Whether any user may enter this folder or run this file.
pub(super) fn is_open_to_all(path: &Path) -> bool {
    let is_open = |path: &Path| path.metadata().is_ok_and(|found| found.mode() & 0o001 != 0);
    path.canonicalize().is_ok_and(|real| real.ancestors().chain(path.ancestors()).all(is_open))
}

pub(super) fn remove_all(folder: &Path) {
    // Root is not held back by modes, and must not change any on a path that a task controls.
    if fs::remove_dir_all(folder).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        && !geteuid().is_root()
    {
        make_writable(folder);
        fs::remove_dir_all(folder).ok();
    }
}

fn make_writable(folder: &Path) {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).ok();
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        folders.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|e| e.path()),
        );
    }
}
