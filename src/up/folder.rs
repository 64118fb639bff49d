//! The folder of `omega up`: the store in `cell`, each agent in `nodes`, and the config files.

use std::{
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use omega_client::Config;
use tempfile::TempDir;

use super::ports::Ports;
use crate::exit::Exit;

const CLIENT: &str = "client.toml";
const AGENT: &str = "agent.toml";
const SCHEDULER: &str = "scheduler.toml";

pub(super) struct Folder {
    path: PathBuf,
    _lock: File,
    _temporary: Option<TempDir>,
}

/// The credentials from `init`, with the addresses of this start.
pub(super) struct Configs {
    pub(super) client: Config,
    pub(super) agent: Config,
    pub(super) scheduler: Config,
}

impl Folder {
    /// Creates the folder if it is missing, and locks it against a second `omega up`.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let unusable =
            |error| Exit::Usage.because(format!("cannot keep the cell in {name}: {error}"));
        fs::create_dir_all(path).map_err(unusable)?;
        let lock = File::open(path).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "another `omega up` is already running in {name}; stop it, or give this one a \
                 folder of its own with --data"
            ),
            Err(TryLockError::Error(error)) => return Err(unusable(error)),
        }
        if path.join(CLIENT).exists() && !path.join("cell").exists() {
            return Err(Exit::Usage.because(format_args!(
                "{name} has the {CLIENT} of a cell that `omega up` does not keep there; run that \
                 with `omega server`, or give another folder with --data"
            )));
        }
        Ok(Self { path: path::absolute(path).map_err(unusable)?, _lock: lock, _temporary: None })
    }

    /// A folder that is removed when this is dropped.
    pub(super) fn temporary() -> Result<Self> {
        let folder = TempDir::with_prefix("omega-").context("cannot make a temporary folder")?;
        let opened = Self::open(folder.path())?;
        Ok(Self { _temporary: Some(folder), ..opened })
    }

    fn cell(&self) -> PathBuf {
        self.path.join("cell")
    }

    pub(super) fn member(&self, number: usize) -> PathBuf {
        self.cell().join(format!("member-{number}"))
    }

    pub(super) fn node(&self, name: &str) -> PathBuf {
        self.path.join("nodes").join(name)
    }

    pub(super) fn client_config(&self) -> PathBuf {
        self.path.join(CLIENT)
    }

    /// How many members to run: what was asked for, unless the folder's cell has another number.
    pub(super) fn members(&self, wanted: Option<u16>) -> Result<Option<u16>> {
        if !self.has_cell() {
            return Ok(wanted);
        }
        let kept = Config::read(&self.cell().join(CLIENT))?.members.len() as u16;
        match wanted {
            Some(wanted) if wanted != kept => Err(Exit::Usage.because(format_args!(
                "the cell in {} was made with --members {kept}, not {wanted}; leave out \
                 --members, or give another folder with --data",
                self.path.display()
            ))),
            _ => Ok(Some(kept)),
        }
    }

    fn has_cell(&self) -> bool {
        self.cell().join(CLIENT).exists()
    }

    /// Makes the cell at the first start, and withdraws the `client.toml` of the last one: its
    /// presence tells scripts that the cell is ready.
    pub(super) fn prepare(&self, ports: &Ports) -> Result<Configs> {
        match fs::remove_file(self.client_config()) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                bail!("cannot remove {}: {error}", self.client_config().display())
            }
            _ if self.has_cell() => {}
            _ => omega_store::init(&self.cell(), &ports.addresses)?,
        }
        let config = |name| -> Result<Config> {
            let Config { token, authority, .. } = Config::read(&self.cell().join(name))?;
            Ok(Config::new(
                ports.addresses.clone(),
                token,
                authority.filter(|_| !ports.are_private),
            ))
        };
        Ok(Configs {
            client: config(CLIENT)?,
            agent: config(AGENT)?,
            scheduler: config(SCHEDULER)?,
        })
    }

    /// Writes the config files, `client.toml` last.
    pub(super) fn publish(&self, configs: &Configs) -> Result<()> {
        let Configs { client, agent, scheduler } = configs;
        for (name, config) in [(AGENT, agent), (SCHEDULER, scheduler), (CLIENT, client)] {
            let file = self.path.join(name);
            config.write(&file).with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(())
    }
}
