//! Where a cell is, and the credentials for it.

use std::{
    env, fmt, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::Error;

/// The content of `client.toml`, `agent.toml` and `scheduler.toml`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The `host:port` of members. Any one that runs is enough.
    pub members: Vec<String>,
    /// The token's secret.
    #[serde(default)]
    pub token: String,
    /// The certificate of the cell's authority, as PEM. Without it there is no TLS, and the
    /// members must be on loopback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
}

impl Config {
    /// A configuration from its parts.
    pub fn new(members: Vec<String>, token: String, authority: Option<String>) -> Self {
        Self { members, token, authority }
    }

    /// Reads the given file, else the one that `OMEGA_CONFIG` names, else the one that a plain
    /// `omega up` wrote. `OMEGA_TOKEN` overrides the token in it.
    pub fn find(file: Option<&Path>) -> Result<Self, Error> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let mut config = match file
            .map(PathBuf::from)
            .or_else(|| variable("OMEGA_CONFIG").map(PathBuf::from))
        {
            Some(file) => Self::read(&file)?,
            None => match Self::default_folder()
                .map(|folder| folder.join("client.toml"))
                .filter(|file| file.exists())
            {
                Some(file) => Self::read(&file)?,
                None => {
                    return Err(Error::Unreachable {
                        members: "any address".into(),
                        cause: "none is configured; start one with `omega up`, or name its client.toml with \
                                --config or OMEGA_CONFIG"
                            .into(),
                        may_have_happened: false,
                    });
                }
            },
        };
        if let Some(token) = variable("OMEGA_TOKEN") {
            config.token = token.to_string_lossy().trim().into();
        }
        Ok(config)
    }

    /// Where a plain `omega up` keeps its cell: `omega` in the user's XDG data folder.
    pub fn default_folder() -> Option<PathBuf> {
        let data =
            env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        Some(data.or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("omega"))
    }

    /// Reads one file.
    pub fn read(file: &Path) -> Result<Self, Error> {
        let fail = |cause: &dyn fmt::Display| {
            Error::Config(format!("cannot read {}: {cause}", file.display()))
        };
        let text = fs::read_to_string(file).map_err(|error| fail(&error))?;
        // The parser's full message quotes the line, which may hold the token.
        toml::from_str(&text).map_err(|error| {
            let line = text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&c| c == b'\n')
                .count()
                + 1;
            fail(&format!("line {line}: {}", error.message()))
        })
    }

    /// Writes a file that only its owner can read. It appears whole or not at all.
    pub fn write(&self, file: &Path) -> io::Result<()> {
        let folder =
            file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(toml::to_string_pretty(self).map_err(io::Error::other)?.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(file)?;
        fs::File::open(folder)?.sync_all()
    }
}

/// Leaves out the token.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("members", &self.members).finish_non_exhaustive()
    }
}
