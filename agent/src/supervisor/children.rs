//! The supervisor's children: those that it starts, and the orphans that it adopts.
//!
//! Linux keeps a list of children for each thread, and gives orphans to a process's first thread.
//! Starting tasks from a second thread thus makes "did any task leave something behind?" a single
//! system call, where it would otherwise take a scan of `/proc` after every exit.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread,
};

use nix::{
    errno::Errno,
    libc,
    sys::{
        prctl,
        wait::{Id, WaitPidFlag as Flag, waitid},
    },
    unistd::{Pid, getpid, gettid},
};

/// The thread that is the parent of every task's main process.
pub(super) struct Parent {
    commands: SyncSender<Command>,
    children: Receiver<io::Result<Pid>>,
}

impl Parent {
    /// Starts the thread, and makes this process the heir of its descendants' orphans.
    pub(super) fn new() -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        let (commands, queue) = sync_channel::<Command>(1);
        let (born, children) = sync_channel(1);
        thread::Builder::new().name("parent".into()).spawn(move || {
            for mut command in queue {
                born.send(command.spawn().map(|child| Pid::from_raw(child.id().cast_signed())))
                    .ok();
            }
        })?;
        Ok(Self { commands, children })
    }

    /// Blocks until the program is running, so that no child is reaped before it is known.
    pub(super) fn spawn(&self, command: Command) -> io::Result<Pid> {
        self.commands.send(command).map_err(io::Error::other)?;
        self.children.recv().map_err(io::Error::other)?
    }
}

/// False only if this process certainly has no adopted child.
pub(super) fn may_have_orphans() -> bool {
    let peek = Flag::WEXITED | Flag::WNOHANG | Flag::WNOWAIT | Flag::__WNOTHREAD;
    gettid() != getpid() || waitid(Id::All, peek) != Err(Errno::ECHILD)
}

/// Collects one child that has exited, if there is one.
#[allow(unsafe_code, reason = "nix's `waitpid` loses a child that a real-time signal killed")]
pub(super) fn reap() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `waitpid` writes only to `status`, which outlives the call.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) };
    (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
}
