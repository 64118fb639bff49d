//! Processes as `/proc` shows them, whoever their parent is.

use std::{fs, os::unix::ffi::OsStrExt, path::Path};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Process(pub(super) Pid);

impl Process {
    pub(super) fn parse(id: &str) -> Option<Self> {
        id.trim().parse().ok().map(Pid::from_raw).map(Self)
    }

    /// Those that have a folder in their arguments or their environment.
    pub(crate) fn all_given(folder: &Path) -> Vec<Self> {
        let folder = folder.as_os_str().as_bytes();
        let mentions = |text: Vec<u8>| text.windows(folder.len()).any(|part| part == folder);
        (fs::read_dir("/proc").unwrap().flatten())
            .filter_map(|entry| Self::parse(entry.file_name().to_str()?))
            .filter(|it| mentions(it.read("cmdline")) || mentions(it.read("environ")))
            .collect()
    }

    /// A zombie is not.
    pub(crate) fn is_alive(self) -> bool {
        let stat = String::from_utf8_lossy(&self.read("stat")).into_owned();
        stat.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with(['Z', 'X']))
    }

    pub(crate) fn signal(self, signal: Signal) {
        kill(self.0, signal).unwrap();
    }

    /// Empty for one that has gone.
    fn read(self, file: &str) -> Vec<u8> {
        fs::read(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }
}
