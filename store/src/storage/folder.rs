//! A member's folder.
//!
//! ```text
//! member.toml      who it is
//! authority.pem    the certificate of the cell's authority
//! authority.key    its key, with which the member signs its own certificates
//! secrets.key      the key with which secrets are sealed
//! scheduler.toml   credentials for the built-in schedulers that run beside it
//! snapshot         the cell at some entry of the log
//! log/             the entries since
//! unsound          why it stopped serving, if it did
//! ```

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use omega_cell::frames::FORMAT_VERSION;
use omega_client::Config;
use serde::{Deserialize, Serialize};

use super::{SnapshotFile, Wal, read_state, sync_folder};
use crate::{
    Error,
    core::{Log, State},
    network::Authority,
    sealing::SecretsKey,
};

/// Who a member is. It never changes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Identity {
    format: u32,
    pub(crate) cell_id: String,
    pub(crate) incarnation: String,
    pub(crate) id: u64,
    pub(crate) address: String,
}

impl Identity {
    pub(crate) fn new(cell: &omega_proto::v1::CellInfo, member: &omega_proto::v1::Member) -> Self {
        let (cell_id, incarnation) = (cell.cell_id.clone(), cell.incarnation.clone());
        Self {
            format: FORMAT_VERSION,
            cell_id,
            incarnation,
            id: member.id,
            address: member.address.clone(),
        }
    }

    fn log_owner(&self) -> u32 {
        crc32fast::hash(format!("{} {}", self.incarnation, self.id).as_bytes())
    }
}

/// What all members share, and no backup holds.
pub(crate) struct Keys {
    pub(crate) authority: Authority,
    pub(crate) secrets: SecretsKey,
}

impl Keys {
    pub(crate) fn generate() -> Result<Self, Error> {
        Ok(Self { authority: Authority::generate()?, secrets: SecretsKey::generate() })
    }
}

/// Fills a folder that does not exist yet.
pub(crate) fn write_folder(
    path: &Path,
    identity: &Identity,
    Keys { authority, secrets }: &Keys,
    schedulers: &Config,
    state: &State,
) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(path)?;
    write_private(
        &path.join("member.toml"),
        &toml::to_string(identity).map_err(io::Error::other)?,
    )?;
    write_private(&path.join("authority.pem"), &authority.certificate)?;
    write_private(&path.join("authority.key"), &authority.key)?;
    write_private(&path.join("secrets.key"), &secrets.to_text())?;
    schedulers.write(&path.join("scheduler.toml"))?;
    Wal::create(&path.join("log"), identity.log_owner())?;
    SnapshotFile::new(path, 0).save(state)
}

fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}

fn read_text(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::damaged(path, "it is missing"),
        io::ErrorKind::InvalidData => Error::damaged(path, "it is not text"),
        _ => Error::file(path)(error),
    })
}

/// The parts of a folder that can be read while its member runs.
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    pub(crate) identity: Identity,
    pub(crate) keys: Keys,
}

/// What a member has stored.
pub(crate) struct Stored {
    /// Holds the folder against other processes.
    pub(crate) lock: File,
    pub(crate) snapshots: SnapshotFile,
    pub(crate) state: State,
    pub(crate) wal: Wal,
    pub(crate) log: Log,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let file = path.join("member.toml");
        if !file.try_exists().map_err(Error::file(&file))? {
            let message = "is not a member's folder: it has no member.toml. `omega init DIR` writes DIR/member-1 and so on";
            return Err(Error::Usage(format!("{} {message}", path.display())));
        }
        let read = |name| read_text(&path.join(name));
        let table: toml::Table = toml::from_str(&read("member.toml")?)
            .map_err(|error| Error::damaged(&file, error.message()))?;
        let version =
            table.get("format").and_then(|format| u32::try_from(format.as_integer()?).ok());
        if let Some(version) = version.filter(|&version| version > FORMAT_VERSION) {
            return Err(Error::TooNew { path: file, version });
        }
        let identity = table
            .try_into()
            .map_err(|error: toml::de::Error| Error::damaged(&file, error.message()))?;
        let authority =
            Authority { certificate: read("authority.pem")?, key: read("authority.key")? };
        let secrets = SecretsKey::from_text(&read("secrets.key")?)
            .ok_or_else(|| Error::damaged(&path.join("secrets.key"), "it fails its checksum"))?;
        Ok(Self { path: path.into(), identity, keys: Keys { authority, secrets } })
    }

    /// Locks the folder, and reads back the snapshot and the log.
    pub(crate) fn load(&self) -> Result<Stored, Error> {
        let path = &self.path;
        let lock = File::open(path).map_err(Error::file(path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.clone()),
            TryLockError::Error(cause) => Error::file(path)(cause),
        })?;
        if let Ok(why) = fs::read_to_string(path.join("unsound")) {
            return Err(Error::Unsound(why));
        }
        self.remove_drafts().map_err(Error::file(path))?;

        let file = SnapshotFile::new(path, 0).path();
        if !file.exists() {
            return Err(Error::damaged(&file, "it is missing"));
        }
        let state = read_state(&file)?;
        // A member that has yet to join has an empty snapshot.
        if state.point.index > 0 && state.cell.info().incarnation != self.identity.incarnation {
            return Err(Error::damaged(&file, "it belongs to another cell"));
        }
        let (wal, log) = Wal::open(&path.join("log"), self.identity.log_owner())?;
        Ok(Stored { lock, snapshots: SnapshotFile::new(path, state.point.index), state, wal, log })
    }

    fn remove_drafts(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
                fs::remove_file(entry.path())?;
            }
        }
        sync_folder(&self.path)
    }

    /// Keeps a member whose state cannot be trusted from serving after a restart.
    pub(crate) fn mark_unsound(&self, why: &str) -> io::Result<()> {
        write_private(&self.path.join("unsound"), why)?;
        sync_folder(&self.path)
    }
}
