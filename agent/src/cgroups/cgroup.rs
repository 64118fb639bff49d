//! One attempt's cgroup: its limits, whether it met them, and its removal.

use std::{
    fs::{self, File, OpenOptions},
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

use super::{
    home::{Controller, Home, Place},
    make_folder, set, tolerate,
};
use crate::limits;

/// The kernel's default.
pub(crate) const CPU_PERIOD_US: u64 = 100_000;
/// The least and the most that the kernel takes.
const CPU_QUOTA_US: (u64, u64) = (1000, (1 << 44) - 1);
/// The most that `pids.max` takes on every machine. The kernel has no more pids than that.
const MOST_PROCESSES: u64 = 1 << 22;

/// Dropping it removes it, which can block. On a node with no controller it is nothing at all.
#[derive(Default)]
pub(crate) struct Cgroup {
    /// The files by which a process joins: in v1, one for each hierarchy that has a limit.
    entrances: Vec<PathBuf>,
    memory: Option<Limit>,
    processes: Option<Limit>,
    /// Whether it has only the default cap on processes.
    is_plain: bool,
}

struct Limit {
    amount: u64,
    /// The file that counts the times that it was met.
    events: PathBuf,
}

impl Limit {
    fn was_met(&self, counter: &str) -> bool {
        let events = fs::read_to_string(&self.events).unwrap_or_default();
        let mut counts = events.lines().filter_map(|line| line.split_once(' '));
        counts.any(|(name, count)| name == counter && count != "0")
    }
}

/// The kernel refused the task a process or a thread.
#[derive(Debug, thiserror::Error)]
#[error(
    "it reached its limit of {0} processes and threads, and was refused more; \
     raise the limit, or have it start fewer"
)]
pub(crate) struct OutOfProcesses(u64);

/// The kernel killed a process of the task.
#[derive(Debug, thiserror::Error)]
#[error(
    "it passed its memory limit of {} and was killed; raise the limit, or have it use less",
    size(*limit_bytes)
)]
pub(crate) struct OutOfMemory {
    pub limit_bytes: u64,
}

impl Cgroup {
    pub(super) fn create(home: &Home, name: &str, limits: v1::Limits) -> io::Result<Self> {
        let mut cgroup = Self::default();
        cgroup.is_plain = limits == v1::Limits::default();
        if let (Some(amount), Ok(place)) = (limits.memory_bytes, home.of(Controller::Memory)) {
            let limit = if place.is_v1 { limit_memory_v1 } else { limit_memory_v2 };
            let events = limit(&cgroup.add(place, name)?, amount)?;
            cgroup.memory = Some(Limit { amount, events });
        }
        if let Ok(place) = home.of(Controller::Pids) {
            let amount = limits.processes.unwrap_or(limits::DEFAULT_PROCESSES);
            let pids = cgroup.add(place, name)?;
            set(&pids, "pids.max", amount.min(MOST_PROCESSES))?;
            cgroup.processes = Some(Limit { amount, events: pids.join("pids.events") });
        }
        if let (Some(millis), Ok(place)) = (limits.cpu_millis, home.of(Controller::Cpu)) {
            let cpu = cgroup.add(place, name)?;
            let quota = cpu_quota_us(millis);
            let limited = match place.is_v1 {
                true => set(&cpu, "cpu.cfs_quota_us", quota),
                false => set(&cpu, "cpu.max", format!("{quota} {CPU_PERIOD_US}")),
            };
            // v1 refuses a quota above the agent's own, which then limits the task anyway.
            tolerate(ErrorKind::InvalidInput, limited)?;
        }
        Ok(cgroup)
    }

    fn add(&mut self, place: &Place, name: &str) -> io::Result<PathBuf> {
        let folder = place.folder.join(name);
        // A new process has one thread, and moving a thread spares the kernel a global lock.
        let entrance = folder.join(if place.is_v1 { "tasks" } else { "cgroup.procs" });
        if !self.entrances.contains(&entrance) {
            make_folder(&folder)?;
            self.entrances.push(entrance);
        }
        Ok(folder)
    }

    /// A process joins by writing `0` to each of these.
    pub(crate) fn entrances(&self) -> io::Result<Vec<File>> {
        self.entrances.iter().map(|path| OpenOptions::new().write(true).open(path)).collect()
    }

    pub(super) fn exists(&self) -> bool {
        !self.entrances.is_empty()
    }

    pub(crate) fn limits_memory(&self) -> bool {
        self.memory.is_some()
    }

    pub(crate) fn limits_processes(&self) -> bool {
        self.processes.is_some()
    }

    pub(crate) fn out_of_memory(&self) -> Option<OutOfMemory> {
        let limit = self.memory.as_ref().filter(|limit| limit.was_met("oom_kill"))?;
        Some(OutOfMemory { limit_bytes: limit.amount })
    }

    pub(crate) fn out_of_processes(&self) -> Option<OutOfProcesses> {
        let limit = self.processes.as_ref().filter(|limit| limit.was_met("max"))?;
        Some(OutOfProcesses(limit.amount))
    }

    pub(super) fn is_plain_and_empty(&self) -> bool {
        let count = |limit: &Limit| fs::read(limit.events.with_file_name("pids.current")).ok();
        self.is_plain && self.processes.as_ref().and_then(count).is_some_and(|it| it == b"0\n")
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.entrances.iter().filter_map(|entrance| entrance.parent()).for_each(remove);
    }
}

/// The CPU time in each period that a limit comes to, within what the kernel takes.
pub(crate) fn cpu_quota_us(cpu_millis: u64) -> u64 {
    let (least, most) = CPU_QUOTA_US;
    cpu_millis.saturating_mul(CPU_PERIOD_US / 1000).clamp(least, most)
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
