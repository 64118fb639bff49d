//! Reads the kernel's counters of CPU time and memory. What cannot be read counts as nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use nix::unistd::Pid;
use omega_proto::v1;

/// The tick of `/proc`, whatever the kernel's own is.
const TICK_US: u64 = 10_000;
const KIB: u64 = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counters {
    /// All the CPU time so far.
    cpu_us: u64,
    memory_bytes: u64,
    processes: u32,
}

impl Counters {
    pub(super) fn of_machine(proc: &Path) -> Self {
        let (stat, memory) = (read(proc, "stat"), read(proc, "meminfo"));
        let ticks = stat.lines().next().unwrap_or_default().split_whitespace().skip(1);
        // User, nice, system, and after idle and waiting, the two kinds of interrupt.
        let busy = ticks.take(7).enumerate().filter(|(column, _)| !matches!(column, 3 | 4));
        let kib = |name| field(&memory, name).unwrap_or(0);
        let is_process = |entry: &fs::DirEntry| {
            entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)
        };
        let processes = fs::read_dir(proc).into_iter().flatten().flatten().filter(is_process);
        Self {
            cpu_us: sum(busy.map(|(_, ticks)| ticks)).saturating_mul(TICK_US),
            memory_bytes: kib("MemTotal:").saturating_sub(kib("MemAvailable:")).saturating_mul(KIB),
            processes: processes.count() as u32,
        }
    }

    /// A cgroup is asked first, since it counts once what processes share, and forgets none of them.
    pub(super) fn of_attempt(proc: &Path, pids: &[Pid], cgroups: &[PathBuf]) -> Self {
        let total = |counter: fn(&Path) -> u64| {
            pids.iter().map(|pid| counter(&proc.join(pid.to_string()))).fold(0, u64::saturating_add)
        };
        let counted = |counter: fn(&Path) -> Option<u64>| cgroups.iter().find_map(|it| counter(it));
        Self {
            cpu_us: counted(cgroup_cpu_us).unwrap_or_else(|| total(process_cpu_us)),
            memory_bytes: counted(cgroup_memory).unwrap_or_else(|| total(process_memory)),
            processes: pids.len() as u32,
        }
    }

    pub(super) fn since(self, earlier: Self, elapsed: Duration) -> v1::Usage {
        let used_us = self.cpu_us.saturating_sub(earlier.cpu_us);
        v1::Usage {
            cpu_millis: used_us / (elapsed.as_millis() as u64).max(1),
            memory_bytes: self.memory_bytes,
            processes: self.processes,
        }
    }
}

fn cgroup_cpu_us(cgroup: &Path) -> Option<u64> {
    let in_v1 = || Some(read(cgroup, "cpuacct.usage").trim().parse::<u64>().ok()? / 1000);
    field(&read(cgroup, "cpu.stat"), "usage_usec").or_else(in_v1)
}

fn cgroup_memory(cgroup: &Path) -> Option<u64> {
    let stat = read(cgroup, "memory.stat");
    let both = |private, shared| {
        Some(field(&stat, private)?.saturating_add(field(&stat, shared).unwrap_or(0)))
    };
    both("anon", "shmem").or_else(|| both("total_rss", "total_shmem"))
}

/// With that of the children that it has reaped, so that a family's total does not fall.
fn process_cpu_us(process: &Path) -> u64 {
    let stat = read(process, "stat");
    let after_name = stat.rsplit_once(") ").unwrap_or_default().1;
    sum(after_name.split(' ').skip(11).take(4)).saturating_mul(TICK_US)
}

fn process_memory(process: &Path) -> u64 {
    let status = read(process, "status");
    let kib = |name| field(&status, name).unwrap_or(0);
    kib("RssAnon:").saturating_add(kib("RssShmem:")).saturating_mul(KIB)
}

/// A process's name need not be text.
fn read(folder: &Path, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(file)).unwrap_or_default()).into_owned()
}

/// The number on the line whose first word is `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

fn sum<'a>(numbers: impl Iterator<Item = &'a str>) -> u64 {
    numbers.flat_map(str::parse).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: &[(&str, &str)] = &[
        ("proc/stat", "cpu  10 1 5 9000 700 2 2 300 4 0\ncpu0 1 1 1 1 1 1 1 1 1 1\n"),
        ("proc/meminfo", "MemTotal:  900 kB\nMemFree:  100 kB\nMemAvailable:  600 kB\n"),
        ("proc/7/stat", "7 (a) 9 9) S 1 7 7 0 -1 0 0 0 0 0 4 3 2 1 20 0 1 0 777"),
        ("proc/7/status", "Name:\ta\nRssAnon:\t 8 kB\nRssFile:\t 500 kB\nRssShmem:\t 2 kB\n"),
        ("v1/cpu/cpu.stat", "nr_periods 3\n"),
        ("v1/cpu/cpuacct.usage", "5000000\n"),
        ("v1/memory/memory.stat", "cache 999\nrss 1\ntotal_rss 30\ntotal_shmem 3\n"),
        ("v2/cpu.stat", "usage_usec 6000\nuser_usec 1\n"),
        ("v2/memory.stat", "anon 40\nfile 999\nshmem 4\nanon_thp 7\n"),
    ];

    #[test]
    fn counters_come_from_a_cgroup_if_it_has_them_and_leave_caches_out() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        for (file, text) in FILES {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), text).unwrap();
        }
        let show = |counters: Counters| {
            let usage = counters.since(Counters::default(), Duration::from_millis(500));
            (usage.cpu_millis, usage.memory_bytes, usage.processes)
        };
        let attempt = |cgroups: &[&str]| {
            let (pids, cgroups) = ([7, 8].map(Pid::from_raw), cgroups.iter().map(|path| at(path)));
            show(Counters::of_attempt(&at("proc"), &pids, &Vec::from_iter(cgroups)))
        };
        assert_eq!(show(Counters::of_machine(&at("proc"))), (400, 300 * KIB, 1));
        assert_eq!(attempt(&["gone"]), (200, 10 * KIB, 2));
        assert_eq!(attempt(&["v1/memory"]), (200, 33, 2));
        assert_eq!(attempt(&["v1/memory", "v1/cpu"]), (10, 33, 2));
        assert_eq!(attempt(&["v2"]), (12, 44, 2));
    }
}
