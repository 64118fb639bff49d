//! Follows the tree of each process that the supervisor has started, and stops all of it.
//!
//! A tree's main process adopts the tree's orphans, so while it lives the tree is all that is
//! beneath it. When it exits they pass to the supervisor, and are the tree's roots from then on.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    os::unix::process::ExitStatusExt,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, getpgrp, getpid},
};
use tokio::sync::oneshot;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{
    children,
    processes::{Process, ProcessTable},
    scratch::RESULT_VARIABLE,
};
use crate::{lifecycle::Exit, limits};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TreeId(u64);

/// Those who wait on a tree.
pub(super) struct Watchers {
    /// Told when the main process exits.
    pub exit: Option<oneshot::Sender<Exit>>,
    /// Dropped when the last one has.
    pub _gone: (oneshot::Sender<()>, TaskTrackerToken),
}

#[derive(Default)]
pub(super) struct Trees {
    trees: HashMap<TreeId, Tree>,
    latest: TreeId,
    /// The owners of the supervisor's children. A child's pid is not reused until it is reaped.
    roots: HashMap<Pid, TreeId>,
    /// The trees that were told to stop, or whose main process has exited.
    ending: BTreeSet<TreeId>,
    due: Option<Instant>,
}

struct Tree {
    main: Pid,
    /// For what the main process leaves behind.
    grace: Duration,
    /// A variable that only the processes of this tree's attempt inherit.
    mark: Vec<u8>,
    watchers: Watchers,
    kill_at: Option<Instant>,
    first_signal_at: Option<Instant>,
    /// The process groups that have had their SIGTERM.
    warned: HashSet<Pid>,
}

impl Trees {
    pub(super) fn add(
        &mut self,
        main: Pid,
        grace: Duration,
        mark: Vec<u8>,
        watchers: Watchers,
    ) -> TreeId {
        self.latest.0 += 1;
        let (kill_at, first_signal_at, warned) = (None, None, HashSet::new());
        let tree = Tree { main, grace, mark, watchers, kill_at, first_signal_at, warned };
        self.trees.insert(self.latest, tree);
        self.roots.insert(main, self.latest);
        self.latest
    }

    /// Leaves the signals to `tend`, so that many stops share one scan. Returns whether that is due.
    pub(super) fn stop(&mut self, id: TreeId, kill_at: Instant) -> bool {
        let Some(tree) = self.trees.get_mut(&id) else { return false };
        tree.kill_at = Some(tree.kill_at.map_or(kill_at, |known| known.min(kill_at)));
        self.ending.insert(id);
        self.due = Some(Instant::now());
        true
    }

    /// When to call `tend`, if no child exits before then.
    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Reaps, sends the signals that are due, and gives up the trees of which nothing is left.
    pub(super) fn tend(&mut self) -> Vec<TreeId> {
        self.reap();
        let now = Instant::now();
        let inhabited = if children::may_have_orphans() || self.due.is_some_and(|due| due <= now) {
            let Ok(table) = ProcessTable::scan() else {
                self.due = Some(now + limits::SECOND_LOOK);
                return Vec::new();
            };
            self.sweep(&table, now)
        } else {
            HashSet::new()
        };
        let is_gone = |id: &TreeId| {
            !inhabited.contains(id) && self.trees.get(id).is_some_and(Tree::has_exited)
        };
        let gone: Vec<_> = self.ending.iter().copied().filter(is_gone).collect();
        for id in &gone {
            self.ending.remove(id);
            self.trees.remove(id);
        }
        gone
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = children::reap() {
            let Some(id) = self.roots.remove(&pid) else { continue };
            if let Some(tree) = self.trees.get_mut(&id).filter(|tree| tree.main == pid)
                && let Some(watcher) = tree.watchers.exit.take()
            {
                let was_stopped = tree.first_signal_at.is_some();
                watcher
                    .send(Exit { code: status.code(), signal: status.signal(), was_stopped })
                    .ok();
                self.ending.insert(id);
            }
        }
    }

    /// Signals the ending trees, and returns the trees that still have processes.
    fn sweep(&mut self, table: &ProcessTable, now: Instant) -> HashSet<TreeId> {
        let mut roots = HashMap::<_, Vec<_>>::new();
        for child in table.children(getpid()) {
            if let Some(owner) =
                self.roots.get(&child.pid).copied().or_else(|| self.owner_of(&child))
            {
                self.roots.insert(child.pid, owner);
                roots.entry(owner).or_default().push(child);
            }
        }
        self.due = (self.ending.iter())
            .filter_map(|id| Some(self.trees.get_mut(id)?.signal(roots.get(id)?, table, now)))
            .min();
        roots.into_keys().collect()
    }

    /// One that has shed its session and its environment cannot be traced. But it comes from a tree
    /// whose main process has exited, so it is to be stopped whichever that is.
    fn owner_of(&self, orphan: &Process) -> Option<TreeId> {
        let find = |test: &dyn Fn(&Tree) -> bool| {
            self.trees.iter().find(|(_, tree)| test(tree)).map(|(key, _)| *key)
        };
        find(&|tree| tree.main == orphan.session || tree.warned.contains(&orphan.group)).or_else(
            || {
                let mark = orphan.variable(RESULT_VARIABLE.as_bytes());
                // If no tree with its mark has exited, one just has, and the next sweep will know.
                let mark = mark.filter(|mark| find(&|tree| tree.mark == *mark).is_some());
                find(&|tree| {
                    tree.has_exited() && mark.as_ref().is_none_or(|mark| tree.mark == *mark)
                })
            },
        )
    }
}

impl Tree {
    fn has_exited(&self) -> bool {
        self.watchers.exit.is_none()
    }

    /// Signals whole groups, which a fork cannot outrun, and returns when to look again.
    fn signal(&mut self, roots: &[Process], table: &ProcessTable, now: Instant) -> Instant {
        let everyone = table.families(roots.iter().copied());
        let kill_at = *self.kill_at.get_or_insert(now + self.grace);
        // Later rounds warn only orphans, to spare what a task starts in order to clean up.
        let addressees = if self.first_signal_at.is_some() { roots } else { &everyone };
        let first_look = *self.first_signal_at.get_or_insert(now) + limits::SECOND_LOOK;
        if kill_at <= now {
            groups(&everyone).into_iter().for_each(|group| send(group, Signal::SIGKILL));
            return now + limits::SECOND_LOOK;
        }
        let unwarned = &groups(addressees) - &self.warned;
        for &group in &unwarned {
            send(group, Signal::SIGTERM);
            send(group, Signal::SIGCONT);
            self.warned.insert(group);
        }
        if self.warned.is_empty() {
            return now + limits::RESCAN;
        }
        if now < first_look { kill_at.min(first_look) } else { kill_at }
    }
}

/// Each tree has its own session, so these hold only its own processes. A child that was only just
/// forked is still in the supervisor's group, and to `killpg`, 0 and 1 mean something else.
fn groups(processes: &[Process]) -> HashSet<Pid> {
    let own = getpgrp();
    let groups = processes.iter().map(|process| process.group);
    groups.filter(|&group| group != own && group.as_raw() > 1).collect()
}

fn send(group: Pid, signal: Signal) {
    // The group may have gone since the scan.
    killpg(group, signal).ok();
}
