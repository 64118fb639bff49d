//! Follows each attempt's tree of processes, and stops all of it.
//!
//! A task's main process adopts the task's orphans, so while it lives the tree is all that is
//! beneath it. When it exits they pass to the supervisor, and are the tree's roots from then on.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    process::ExitStatus,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, getpid},
};

use super::{
    children,
    processes::{Process, ProcessTable},
    scratch::RESULT_VARIABLE,
};
use crate::{attempt::AttemptKey, limits};

/// How a main process ended.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub status: ExitStatus,
    /// Whether it had been signalled to stop.
    pub was_stopped: bool,
}

#[derive(Default)]
pub(super) struct Trees {
    trees: HashMap<AttemptKey, Tree>,
    /// The owners of the supervisor's children. A child's pid is not reused until it is reaped.
    roots: HashMap<Pid, AttemptKey>,
    /// The trees that were told to stop, or whose main process has exited.
    ending: BTreeSet<AttemptKey>,
    due: Option<Instant>,
}

struct Tree {
    main: Pid,
    grace: Duration,
    /// A variable that only this tree's processes inherit.
    mark: Vec<u8>,
    exit: Option<Exit>,
    /// Set by the first SIGTERM.
    kill_at: Option<Instant>,
    /// The process groups that have had their SIGTERM.
    warned: HashSet<Pid>,
}

impl Trees {
    pub(super) fn add(&mut self, attempt: AttemptKey, main: Pid, grace: Duration, mark: Vec<u8>) {
        self.trees.insert(
            attempt,
            Tree { main, grace, mark, exit: None, kill_at: None, warned: HashSet::new() },
        );
        self.roots.insert(main, attempt);
    }

    /// Leaves the signals to `tend`, so that many stops share one scan.
    pub(super) fn stop(&mut self, attempt: AttemptKey) {
        if self.trees.contains_key(&attempt) && self.ending.insert(attempt) {
            self.due = Some(self.due.map_or_else(Instant::now, |due| due.min(Instant::now())));
        }
    }

    /// When to call `tend`, if no child exits before then.
    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Reaps, sends the signals that are due, and gives up the trees of which nothing is left.
    pub(super) fn tend(&mut self) -> Vec<(AttemptKey, Exit)> {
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
        let empty = self.ending.iter().filter(|attempt| !inhabited.contains(attempt));
        let gone: Vec<_> =
            empty.filter_map(|attempt| Some((*attempt, self.trees.get(attempt)?.exit?))).collect();
        for (attempt, _) in &gone {
            self.ending.remove(attempt);
            self.trees.remove(attempt);
        }
        gone
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = children::reap() {
            let Some(attempt) = self.roots.remove(&pid) else { continue };
            if let Some(tree) =
                self.trees.get_mut(&attempt).filter(|tree| tree.main == pid && tree.exit.is_none())
            {
                tree.exit = Some(Exit { status, was_stopped: tree.kill_at.is_some() });
                self.ending.insert(attempt);
            }
        }
    }

    /// Signals the ending trees, and returns the attempts that still have processes.
    fn sweep(&mut self, table: &ProcessTable, now: Instant) -> HashSet<AttemptKey> {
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
            .filter_map(|attempt| {
                Some(self.trees.get_mut(attempt)?.signal(roots.get(attempt)?, table, now))
            })
            .min();
        roots.into_keys().collect()
    }

    /// One that has shed its session and its environment cannot be traced. But it comes from a tree
    /// whose main process has exited, so it is to be stopped whichever that is.
    fn owner_of(&self, orphan: &Process) -> Option<AttemptKey> {
        let find = |test: &dyn Fn(&Tree) -> bool| {
            self.trees.iter().find(|(_, tree)| test(tree)).map(|(key, _)| *key)
        };
        find(&|tree| tree.main == orphan.session || tree.warned.contains(&orphan.group))
            .or_else(|| {
                orphan
                    .variable(RESULT_VARIABLE.as_bytes())
                    .and_then(|mark| find(&|tree| tree.mark == mark))
            })
            .or_else(|| find(&|tree| tree.exit.is_some()))
    }
}

impl Tree {
    /// Signals whole groups, which a fork cannot outrun, and returns when to look again.
    fn signal(&mut self, roots: &[Process], table: &ProcessTable, now: Instant) -> Instant {
        let everyone = table.families(roots.iter().copied());
        // Later rounds warn only orphans, to spare what a task starts in order to clean up.
        let (addressees, kill_at) = match self.kill_at {
            Some(kill_at) if kill_at <= now => {
                groups(&everyone).into_iter().for_each(|group| send(group, Signal::SIGKILL));
                return now + limits::SECOND_LOOK;
            }
            Some(kill_at) => (roots, kill_at),
            None => (&everyone[..], *self.kill_at.insert(now + self.grace)),
        };
        let unwarned = &groups(addressees) - &self.warned;
        for &group in &unwarned {
            send(group, Signal::SIGTERM);
            send(group, Signal::SIGCONT);
            self.warned.insert(group);
        }
        let first_look = kill_at - self.grace + limits::SECOND_LOOK;
        if now < first_look { kill_at.min(first_look) } else { kill_at }
    }
}

/// Each task has its own session, so these hold only its own processes. To `killpg`, 0 and 1 mean
/// something else.
fn groups(processes: &[Process]) -> HashSet<Pid> {
    processes.iter().map(|process| process.group).filter(|group| group.as_raw() > 1).collect()
}

fn send(group: Pid, signal: Signal) {
    // The group may have gone since the scan.
    killpg(group, signal).ok();
}
