//! Starts, stops and reaps processes on behalf of all attendants.

use std::{
    cell::RefCell,
    io,
    rc::Rc,
    time::{Duration, Instant},
};

use tokio::{
    net::unix::pipe,
    signal::unix::{Signal, SignalKind, signal},
    sync::{Notify, oneshot},
    task::spawn_local,
    time::sleep_until,
};

use super::{
    children::Exec,
    launch::{Launched, Launcher, Program},
    roster::Roster,
    start_failure::StartFailure,
    trees::{TreeId, Trees, Watchers},
};
use crate::{lifecycle::Exit, limits};

pub(super) struct Nursery {
    launcher: Launcher,
    trees: RefCell<Trees>,
    roster: RefCell<Roster>,
    stop_asked: Notify,
}

/// A process, with all that it starts.
pub(super) struct Child {
    pub tree: TreeId,
    pub exec: Exec,
    /// Its standard output and standard error.
    pub output: pipe::Receiver,
    pub exit: oneshot::Receiver<Exit>,
    /// Closed once nothing is left of the tree.
    pub gone: oneshot::Receiver<()>,
}

impl Nursery {
    pub(super) fn open(roster: Roster) -> io::Result<Rc<Self>> {
        let nursery = Rc::new(Self {
            launcher: Launcher::new()?,
            trees: RefCell::default(),
            roster: roster.into(),
            stop_asked: Notify::new(),
        });
        spawn_local(Rc::clone(&nursery).tend(signal(SignalKind::child())?));
        Ok(nursery)
    }

    pub(super) fn start(&self, program: Program) -> Result<Child, StartFailure> {
        let Launched { main, exec, output } = self.launcher.launch(program)?;
        let site = program.site;
        let task = &site.launch.task;
        let ((tell_exit, exit), (tell_gone, gone)) = (oneshot::channel(), oneshot::channel());
        let watchers = Watchers { exit: Some(tell_exit), _gone: (tell_gone, site.trees.token()) };
        let is_check = program.check.is_some();
        let grace = if is_check { Duration::ZERO } else { limits::delay(task.stop_grace_ms) };
        let tree = self.trees.borrow_mut().add(main, grace, site.scratch.mark(), watchers);
        if !is_check {
            self.roster.borrow_mut().add(tree, task.attempt, main);
        }
        Ok(Child { tree, exec, output, exit, gone })
    }

    pub(super) fn stop(&self, tree: TreeId, kill_at: Instant) {
        if self.trees.borrow_mut().stop(tree, kill_at) {
            self.stop_asked.notify_one();
        }
    }

    async fn tend(self: Rc<Self>, mut child_exited: Signal) {
        loop {
            let due = self.trees.borrow().due();
            tokio::select! {
                _ = child_exited.recv() => {}
                () = self.stop_asked.notified() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {}
            }
            for tree in self.trees.borrow_mut().tend() {
                self.roster.borrow_mut().remove(tree);
            }
        }
    }
}
