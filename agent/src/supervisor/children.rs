//! The supervisor's children: those that it starts, and the orphans that it adopts.
//!
//! Linux keeps a list of children for each thread, and gives orphans to a process's first thread.
//! Starting tasks from a second thread thus makes "did any task leave something behind?" a single
//! system call, where it would otherwise take a scan of `/proc` after every exit.

use std::{
    io::{self, ErrorKind, PipeWriter, Write},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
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
    unistd::{ForkResult, Pid, fork, getpid, gettid},
};
use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{image::Image, setup::Setup};

/// The thread that is the parent of every task's main process.
pub(super) struct Parent {
    commands: SyncSender<(Setup, Image, PipeWriter)>,
    children: Receiver<io::Result<Pid>>,
}

impl Parent {
    /// Starts the thread, and makes this process the heir of its descendants' orphans.
    pub(super) fn new() -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        let (commands, queue) = sync_channel(1);
        let (born, children) = sync_channel(1);
        thread::Builder::new().name("parent".into()).spawn(move || {
            for (setup, image, failure) in queue {
                born.send(fork_into(setup, image, failure)).ok();
            }
        })?;
        Ok(Self { commands, children })
    }

    /// Blocks until the child exists, so that none is reaped before it is known. It does not wait
    /// for the program: in the cgroup of a busy task, a child can take any time to get that far.
    pub(super) fn spawn(&self, setup: Setup, image: Image) -> io::Result<(Pid, Exec)> {
        let (reader, writer) = io::pipe()?;
        let exec = Exec(pipe::Receiver::from_owned_fd(reader.into())?);
        self.commands.send((setup, image, writer)).map_err(|_| ErrorKind::BrokenPipe)?;
        Ok((self.children.recv().map_err(io::Error::other)??, exec))
    }
}

/// A child on its way to becoming its program. The pipe closes when it has, or brings an error.
pub(super) struct Exec(pipe::Receiver);

impl Exec {
    pub(super) async fn result(mut self) -> io::Result<()> {
        match self.0.read_i32().await {
            Err(_) => Ok(()),
            Ok(code) => Err(io::Error::from_raw_os_error(code)),
        }
    }
}

#[allow(unsafe_code, reason = "`Command::spawn` would wait for the program to start")]
fn fork_into(setup: Setup, image: Image, mut failure: PipeWriter) -> io::Result<Pid> {
    // SAFETY: the child only makes system calls. It allocates nothing and takes no lock.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            // SAFETY: the child has one thread, and exits before it drops anything.
            let error = setup.apply().err().unwrap_or_else(|| unsafe { image.exec() });
            let code = error.raw_os_error().unwrap_or(libc::EINVAL);
            failure.write_all(&code.to_be_bytes()).ok();
            // SAFETY: it runs none of the supervisor's destructors or exit handlers.
            unsafe { libc::_exit(libc::EXIT_FAILURE) }
        }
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
