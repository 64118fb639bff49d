//! One attempt's cgroup: its limits, whether it ran out of memory, and its removal.

use std::{
    convert::Infallible,
    fs::{self, File, OpenOptions},
    future,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    thread,
    time::Instant,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use omega_proto::v1;
use tokio::time::sleep;

use super::{Home, make_folder, set, tolerate};
use crate::limits;

/// The kernel's default.
const CPU_PERIOD_US: u64 = 100_000;
/// The least and the most that the kernel takes.
const CPU_QUOTA_US: (u64, u64) = (1000, (1 << 44) - 1);

/// Dropping it removes it, which can block.
pub(crate) struct Cgroup {
    /// In v1, one for each controller that has a limit.
    folders: Vec<PathBuf>,
    /// The name of the file by which a process joins.
    entrance: &'static str,
    memory: Option<Memory>,
}

struct Memory {
    limit_bytes: u64,
    /// The file that counts the processes killed.
    events: PathBuf,
}

/// The kernel killed a process of the task.
#[derive(Debug, thiserror::Error)]
#[error(
    "it passed its memory limit of {} and was killed; raise the limit, or have it use less",
    size(*limit_bytes)
)]
pub(crate) struct OutOfMemory {
    limit_bytes: u64,
}

impl Cgroup {
    pub(super) fn create(home: &Home, name: &str, limits: v1::Limits) -> io::Result<Self> {
        let is_v1 = matches!(home, Home::V1 { .. });
        // A new process has one thread, and moving a thread spares the kernel a global lock.
        let entrance = if is_v1 { "tasks" } else { "cgroup.procs" };
        let mut cgroup = Self { folders: Vec::new(), entrance, memory: None };
        let [memory, cpu] = home.folders().map(|folder| folder.join(name));
        if let Some(limit_bytes) = limits.memory_bytes {
            cgroup.add(&memory)?;
            let limit = if is_v1 { limit_memory_v1 } else { limit_memory_v2 };
            cgroup.memory = Some(Memory { limit_bytes, events: limit(&memory, limit_bytes)? });
        }
        if let Some(millis) = limits.cpu_millis {
            cgroup.add(&cpu)?;
            let (least, most) = CPU_QUOTA_US;
            let quota = millis.saturating_mul(CPU_PERIOD_US / 1000).clamp(least, most);
            let limited = match is_v1 {
                true => set(&cpu, "cpu.cfs_quota_us", quota),
                false => set(&cpu, "cpu.max", format!("{quota} {CPU_PERIOD_US}")),
            };
            // v1 refuses a quota above the agent's own, which then limits the task anyway.
            tolerate(ErrorKind::InvalidInput, limited)?;
        }
        Ok(cgroup)
    }

    fn add(&mut self, folder: &Path) -> io::Result<()> {
        if !self.folders.iter().any(|known| known == folder) {
            make_folder(folder)?;
            self.folders.push(folder.into());
        }
        Ok(())
    }

    /// A process joins by writing `0` to each of these.
    pub(crate) fn entrances(&self) -> io::Result<Vec<File>> {
        let open =
            |folder: &PathBuf| OpenOptions::new().write(true).open(folder.join(self.entrance));
        self.folders.iter().map(open).collect()
    }

    pub(crate) fn out_of_memory(&self) -> Option<OutOfMemory> {
        let memory = self.memory.as_ref()?;
        let events = fs::read_to_string(&memory.events).ok()?;
        let kills = events.lines().find_map(|line| line.strip_prefix("oom_kill "))?;
        (kills != "0").then_some(OutOfMemory { limit_bytes: memory.limit_bytes })
    }

    /// Kills every process once the kernel has killed one, which only v2 can do by itself.
    pub(crate) async fn watch(&self) -> Infallible {
        while self.memory.is_some() {
            sleep(limits::MEMORY_LOOK).await;
            if self.out_of_memory().is_some() {
                self.folders.iter().for_each(|folder| kill_members(folder));
            }
        }
        future::pending().await
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.folders.iter().for_each(|folder| remove(folder));
    }
}

/// Returns the file of events. The one for swap is missing if the kernel does not account for swap.
fn limit_memory_v1(folder: &Path, bytes: u64) -> io::Result<PathBuf> {
    set(folder, "memory.limit_in_bytes", bytes)?;
    tolerate(ErrorKind::NotFound, set(folder, "memory.memsw.limit_in_bytes", bytes))?;
    set(folder, "memory.swappiness", 0)?;
    // An inherited 1 would leave the task hanging at its limit.
    set(folder, "memory.oom_control", 0)?;
    Ok(folder.join("memory.oom_control"))
}

fn limit_memory_v2(folder: &Path, bytes: u64) -> io::Result<PathBuf> {
    set(folder, "memory.max", bytes)?;
    tolerate(ErrorKind::NotFound, set(folder, "memory.swap.max", 0))?;
    tolerate(ErrorKind::NotFound, set(folder, "memory.oom.group", 1))?;
    Ok(folder.join("memory.events"))
}

/// Removes a cgroup and any that its task made beneath it, and kills what is still in them.
pub(super) fn remove(folder: &Path) {
    let deadline = Instant::now() + limits::LEFTOVER_PATIENCE;
    while is_busy_after_removal(folder) && Instant::now() < deadline {
        thread::sleep(limits::RESCAN);
    }
}

fn is_busy_after_removal(folder: &Path) -> bool {
    let is_busy =
        fs::remove_dir(folder).is_err_and(|error| error.kind() == ErrorKind::ResourceBusy);
    if is_busy {
        kill_members(folder);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                is_busy_after_removal(&entry.path());
            }
        }
    }
    is_busy
}

fn kill_members(folder: &Path) {
    let members = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    // A process of another pid namespace is listed as 0, which to `kill` means something else.
    for pid in members.lines().flat_map(str::parse).filter(|&pid| pid > 0) {
        kill(Pid::from_raw(pid), Signal::SIGKILL).ok();
    }
}

/// In the largest unit that is exact.
fn size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1_000_000, "MB"), (1 << 10, "KiB")];
    let exact = units.into_iter().find(|&(unit, _)| bytes > 0 && bytes.is_multiple_of(unit));
    let (unit, name) = exact.unwrap_or((1, "bytes"));
    format!("{} {name}", bytes / unit)
}
