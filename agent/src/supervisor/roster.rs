//! A record on disk of the main processes, by which a supervisor finds what a killed one left.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    thread,
    time::Instant,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, getpid},
};

use super::{
    processes::{Process, ProcessTable},
    scratch,
    trees::TreeId,
};
use crate::{attempt::AttemptKey, folder::Folder, limits};

/// An entry is only a name: a hard link, which is cheaper to make than a file. None is synced, as
/// no process survives the machine.
pub(super) struct Roster {
    folder: PathBuf,
    link_target: PathBuf,
    boot_id: String,
    entries: HashMap<TreeId, Entry>,
}

/// A process is on the roster until this is dropped.
pub(super) struct Entry(PathBuf);

impl Drop for Entry {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

impl Roster {
    pub(super) fn new(folder: &Folder) -> Self {
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Self {
            folder: folder.roster(),
            link_target: folder.supervisor_lock(),
            boot_id: boot_id.trim().into(),
            entries: HashMap::new(),
        }
    }

    /// If this fails the task still runs, and can still be found by its environment.
    pub(super) fn add(&mut self, tree: TreeId, attempt: AttemptKey, main: Pid) {
        self.entries.extend(self.enter(attempt, main).map(|entry| (tree, entry)));
    }

    pub(super) fn remove(&mut self, tree: TreeId) {
        self.entries.remove(&tree);
    }

    pub(super) fn enter(&self, attempt: AttemptKey, main: Pid) -> Option<Entry> {
        let entry = self.folder.join(format!("{}@{attempt}", self.name(&Process::read(main)?)));
        fs::hard_link(&self.link_target, &entry).ok();
        Some(Entry(entry))
    }

    /// Kills the processes on the roster, those whose environment points into `scratch_root`, and
    /// all beneath them. Then it empties the roster.
    pub(super) fn kill_leftovers(&self, scratch_root: &Path) {
        let mut known: HashSet<_> = self.read().into_keys().collect();
        let mark = scratch::mark(&scratch_root.join(""));
        let deadline = Instant::now() + limits::LEFTOVER_PATIENCE;
        while let (Ok(table), true) = (ProcessTable::scan(), Instant::now() < deadline) {
            let is_ours = |process: &Process| {
                known.contains(&self.name(process)) || process.variable(&mark).is_some()
            };
            let mut leftovers = table.families(table.all().filter(is_ours));
            leftovers.retain(|process| process.pid != getpid());
            for process in &leftovers {
                known.insert(self.name(process));
                kill(process.pid, Signal::SIGKILL).ok();
            }
            if leftovers.iter().all(|process| process.is_zombie) {
                break;
            }
            thread::sleep(limits::RESCAN);
        }
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            fs::remove_file(entry.path()).ok();
        }
    }

    /// The attempt of each process on the roster, by the process's name.
    fn read(&self) -> HashMap<String, AttemptKey> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let parse = |entry: fs::DirEntry| {
            let entry = entry.file_name();
            let (name, attempt) = entry.to_str()?.split_once('@')?;
            Some((name.to_owned(), AttemptKey::parse(attempt)?))
        };
        entries.filter_map(parse).collect()
    }

    fn name(&self, process: &Process) -> String {
        format!("{}:{}:{}", process.pid, process.start_ticks, self.boot_id)
    }
}

/// Every process of each attempt that runs on the node of this data folder, daemons included.
///
/// It blocks while it scans `/proc`, and needs nothing of the supervisor.
pub(crate) fn census(folder: &Folder) -> io::Result<BTreeMap<AttemptKey, Vec<Pid>>> {
    let roster = Roster::new(folder);
    let (mains, table) = (roster.read(), ProcessTable::scan()?);
    let mut census = BTreeMap::<_, Vec<_>>::new();
    for process in table.all() {
        if let Some(&attempt) = mains.get(&roster.name(&process)) {
            let family = table.families([process]).into_iter().filter(|member| !member.is_zombie);
            census.entry(attempt).or_default().extend(family.map(|member| member.pid));
        }
    }
    Ok(census)
}

#[test]
fn an_entry_in_format_1_is_recognised() {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::open(dir.path()).unwrap();
    let Process { pid, start_ticks, .. } = Process::read(getpid()).unwrap();
    let boot_id = Roster::new(&folder).boot_id;
    fs::write(dir.path().join(format!("running/{pid}:{start_ticks}:{boot_id}@7-2-3-1")), "")
        .unwrap();
    let attempt = AttemptKey { job_id: 7, stage: 2, index: 3, number: 1 };
    assert!(census(&folder).unwrap()[&attempt].contains(&pid));
}
