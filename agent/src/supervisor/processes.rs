//! The machine's processes, as `/proc` shows them.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, Read},
};

use nix::unistd::Pid;

/// More than the fields of `stat` that are read can take.
const STAT_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub group: Pid,
    pub session: Pid,
    /// When it started, since boot. With the pid, this tells it from any other process.
    pub start_ticks: u64,
    pub is_zombie: bool,
}

impl Process {
    pub(super) fn read(pid: Pid) -> Option<Self> {
        // One read gives the whole line, where `fs::read` would take six. It is on every start's path.
        let mut stat = [0; STAT_BYTES];
        let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
        Self::parse(pid, &String::from_utf8_lossy(&stat[..length]))
    }

    fn parse(pid: Pid, stat: &str) -> Option<Self> {
        // The name before these fields may hold spaces and brackets.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let pid_at = |index: usize| fields.get(index)?.parse().ok().map(Pid::from_raw);
        Some(Self {
            pid,
            parent: pid_at(1)?,
            group: pid_at(2)?,
            session: pid_at(3)?,
            start_ticks: fields.get(19)?.parse().ok()?,
            is_zombie: fields[0] == "Z",
        })
    }

    /// The `NAME=value` with which it was started, if that starts with `prefix` and can be read.
    pub(super) fn variable(&self, prefix: &[u8]) -> Option<Vec<u8>> {
        let all = fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        all.split(|&byte| byte == 0).find(|variable| variable.starts_with(prefix)).map(Vec::from)
    }
}

/// Every process, by its parent. It is not read at one instant.
pub(super) struct ProcessTable(HashMap<Pid, Vec<Process>>);

impl ProcessTable {
    pub(super) fn scan() -> io::Result<Self> {
        let pids = fs::read_dir("/proc")?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mut table = HashMap::<_, Vec<_>>::new();
        for process in pids.map(Pid::from_raw).filter_map(Process::read) {
            table.entry(process.parent).or_default().push(process);
        }
        Ok(Self(table))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Process> {
        self.0.values().flatten().copied()
    }

    pub(super) fn children(&self, parent: Pid) -> impl Iterator<Item = Process> {
        self.0.get(&parent).into_iter().flatten().copied()
    }

    /// The roots and all that are beneath them.
    pub(super) fn families(&self, roots: impl IntoIterator<Item = Process>) -> Vec<Process> {
        let (mut queue, mut seen, mut found) = (Vec::from_iter(roots), HashSet::new(), Vec::new());
        while let Some(process) = queue.pop() {
            if seen.insert(process.pid) {
                queue.extend(self.children(process.pid));
                found.push(process);
            }
        }
        found
    }
}

#[test]
fn a_name_cannot_pose_as_fields() {
    let stat = "9 (a) Z 1 1 1) S 2 3 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 777 0 0";
    let [pid, parent, group, session] = [9, 2, 3, 4].map(Pid::from_raw);
    let expected = Process { pid, parent, group, session, start_ticks: 777, is_zombie: false };
    assert_eq!(Process::parse(pid, stat), Some(expected));
}
