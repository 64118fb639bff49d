//! The data folder: where things are in it, its lock and its key.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io::{self, ErrorKind, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use nix::{
    errno::Errno,
    fcntl::{Flock, FlockArg},
};

use crate::{
    attempt::AttemptKey,
    error::{Context, Error},
    gateway,
};

const KEY_BYTES: usize = 32;
const GATEWAY: &str = "gateway";

/// The mode of a folder that other users may pass through and not list.
pub(crate) const PASSABLE: u32 = 0o711;

/// A node's data folder. Everything in it but `scratch` is closed to other users.
#[derive(Clone)]
pub(crate) struct Folder {
    path: PathBuf,
    handle: Arc<File>,
}

impl Folder {
    /// Opens the folder, and creates what is missing.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        if !path.is_dir() {
            fs::create_dir_all(path).on_file("create the data folder", path)?;
            fs::set_permissions(path, Permissions::from_mode(PASSABLE))
                .on_file("set the mode of", path)?;
        }
        let path = path.canonicalize().on_file("find", path)?;
        let folder = Self { handle: File::open(&path).on_file("open", &path)?.into(), path };
        for inner in [folder.logs(), folder.roster(), folder.users(), folder.gateway()] {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&inner)
                .on_file("create", &inner)?;
        }
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn cgroups(&self) -> PathBuf {
        self.path.join("cgroups")
    }

    /// The folders of attempts that run in containers.
    pub(crate) fn containers(&self) -> PathBuf {
        self.path.join("containers")
    }

    /// What the gateway's container sees.
    pub(crate) fn gateway(&self) -> PathBuf {
        self.containers().join(GATEWAY)
    }

    /// The socket by which the gateway passes connections on, by a short path as for [`Self::socket`].
    pub(crate) fn gateway_socket(&self) -> PathBuf {
        let handle = self.handle.as_raw_fd();
        format!("/proc/self/fd/{handle}/containers/{GATEWAY}/{}", gateway::SOCKET).into()
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    pub(crate) fn log(&self, attempt: AttemptKey) -> PathBuf {
        self.logs().join(attempt.to_string())
    }

    pub(crate) fn roster(&self) -> PathBuf {
        self.path.join("running")
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }

    pub(crate) fn users(&self) -> PathBuf {
        self.path.join("users")
    }

    pub(crate) fn supervisor_lock(&self) -> PathBuf {
        self.path.join("supervisor.lock")
    }

    pub(crate) fn supervisor_log(&self) -> PathBuf {
        self.path.join("supervisor.log")
    }

    /// The supervisor's socket, by a path that fits a socket address however deep the folder is.
    pub(crate) fn socket(&self) -> PathBuf {
        format!("/proc/self/fd/{}/supervisor.sock", self.handle.as_raw_fd()).into()
    }

    /// Keeps other agents out, for as long as the lock is held.
    pub(crate) fn lock_for_agent(&self) -> Result<Flock<File>, Error> {
        let path = self.path.join("agent.lock");
        let file = append_privately(&path).on_file("open", &path)?;
        match Flock::lock(file, FlockArg::LockExclusiveNonblock).map_err(|(_, errno)| errno) {
            Err(Errno::EWOULDBLOCK) => Err(Error::FolderInUse { path: self.path.clone() }),
            locked => locked.on_file("lock", &path),
        }
    }

    /// Keeps other supervisors out. It waits for one that is on its way out.
    pub(crate) fn lock_for_supervisor(&self) -> Result<Flock<File>, Error> {
        let path = self.supervisor_lock();
        let file = append_privately(&path).on_file("open", &path)?;
        Flock::lock(file, FlockArg::LockExclusive)
            .map_err(|(_, errno)| errno)
            .on_file("lock", &path)
    }

    /// The key that owns the node's name, made on first use.
    pub(crate) fn key(&self) -> Result<Bytes, Error> {
        let path = self.path.join("key");
        match fs::read(&path) {
            Ok(key) if key.len() == KEY_BYTES => Ok(key.into()),
            Ok(_) => Err(Error::DamagedKey { path }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let key: [u8; KEY_BYTES] = rand::random();
                self.replace(&path, &key).on_file("write", &path)?;
                Ok(Bytes::copy_from_slice(&key))
            }
            Err(error) => Err(error).on_file("read", &path),
        }
    }

    /// Replaces a file of this folder, whole or not at all, and leaves it open for appending.
    pub(crate) fn replace(&self, path: &Path, content: &[u8]) -> io::Result<File> {
        let draft = path.with_extension("new");
        let mut file = append_privately(&draft)?;
        file.set_len(0)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        self.handle.sync_all()?;
        Ok(file)
    }
}

/// Opens a file for appending. If it is new, only its owner can read it.
pub(crate) fn append_privately(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}
