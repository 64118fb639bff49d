//! A test's scratch folder and ports, and the end of every process that it started.

use std::{
    fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
};

use nix::sys::{
    signal::{Signal, kill},
    wait::waitpid,
};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::{Process, eventually, until};

/// How much of each daemon's log a failed test shows.
const LINES_SHOWN: usize = 40;

/// Commands start in its folder, and use the cell that is kept in `cell` there.
pub(crate) struct Sandbox {
    folder: TempDir,
    ports: Mutex<Vec<TcpSocket>>,
    pub(super) daemon_logs: Mutex<Vec<(String, PathBuf)>>,
}

/// A file of the repository.
pub(crate) fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let folder = TempDir::with_prefix("omega-test-").unwrap();
        Self { folder, ports: Mutex::default(), daemon_logs: Mutex::default() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Empty if there is no such file.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The names in a folder, sorted.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Every file beneath a folder, as a path from the sandbox's own.
    pub(crate) fn files_in(&self, folder: &str) -> Vec<String> {
        let beneath = |entry: fs::DirEntry| {
            let path = Path::new(folder).join(entry.file_name()).display().to_string();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => self.files_in(&path),
                Ok(kind) if kind.is_file() => vec![path],
                _ => Vec::new(),
            }
        };
        fs::read_dir(self.path(folder)).into_iter().flatten().flatten().flat_map(beneath).collect()
    }

    /// A loopback address that stays this test's own, even while its server is down: a socket that
    /// is bound and does not listen keeps the kernel from giving the port to anyone else.
    pub(crate) fn free_address(&self) -> String {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = socket.local_addr().unwrap().to_string();
        self.ports.lock().unwrap().push(socket);
        address
    }

    /// Waits for a task to write its process id to a file.
    #[track_caller]
    pub(crate) fn process_in(&self, file: &str) -> Process {
        eventually(&format!("{file} names a process"), || Process::parse(&self.read(file)))
    }

    /// All that was started here and still runs. Commands, supervisors and tasks all have their
    /// `HOME` or their data beneath the folder, and nothing else knows its random name.
    pub(crate) fn processes(&self) -> Vec<Process> {
        Process::all_given(self.folder.path())
    }

    pub(crate) fn kill_all(&self) {
        until("every process has gone", || {
            let left = self.processes();
            for Process(id) in &left {
                _ = kill(*id, Signal::SIGKILL).and_then(|()| waitpid(*id, None));
            }
            left.is_empty()
        });
    }

    /// A supervisor that is killed leaves its cgroups, and a record of how their paths start.
    fn remove_cgroups(&self) {
        let records = self.files_in("").into_iter().filter(|file| file.ends_with("/cgroups"));
        for record in records.map(|file| self.read(&file)) {
            for (home, prefix) in record.lines().filter_map(|line| line.rsplit_once('/')) {
                let is_own =
                    |name: &str| prefix.starts_with("omega-task-") && name.starts_with(prefix);
                for cgroup in fs::read_dir(home).into_iter().flatten().flatten() {
                    if cgroup.file_name().to_str().is_some_and(is_own) {
                        _ = fs::remove_dir(cgroup.path());
                    }
                }
            }
        }
    }

    fn show_daemon_logs(&self) {
        for (command, file) in self.daemon_logs.lock().unwrap().iter() {
            let log = fs::read_to_string(file).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
            eprintln!("--- {command}\n{}", last.join("\n"));
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if thread::panicking() {
            self.show_daemon_logs();
        }
        self.kill_all();
        self.remove_cgroups();
    }
}
