//! What the agent's own binary does inside containers, so that a node needs no image from anywhere.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
    process, thread,
};

use nix::sys::{
    signal::{SigSet, Signal},
    wait::{WaitPidFlag, WaitStatus, waitpid},
};

use crate::{
    error::{Context, Error},
    gateway,
};

/// Does one of the chores that a supervisor starts containers for. It takes over the process.
///
/// A supervisor outlives an upgrade and then runs the new binary, so the arguments never change.
pub fn help_containers(arguments: &[String]) -> Result<(), Error> {
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["hold", lock] => {
            SigSet::from(Signal::SIGCHLD).thread_block().trying_to("handle signals")?;
            exit_with(Path::new(lock))?;
            reap_orphans()
        }
        ["gateway", lock, folder, addresses] => {
            exit_with(Path::new(lock))?;
            gateway::serve(Path::new(folder), addresses).trying_to("serve the node's names")
        }
        ["empty", folder] => empty(Path::new(folder)).on_file("empty", Path::new(folder)),
        _ => Err(io::Error::from(ErrorKind::InvalidInput)).trying_to("understand the arguments"),
    }
}

/// Ends the process once the supervisor has let go of a lock, or has died. That takes no engine.
fn exit_with(lock: &Path) -> Result<(), Error> {
    let file = File::open(lock).on_file("open", lock)?;
    thread::spawn(move || process::exit(file.lock_shared().is_err().into()));
    Ok(())
}

/// Where a task's containers share their processes, this is the first of them.
fn reap_orphans() -> Result<(), Error> {
    loop {
        SigSet::from(Signal::SIGCHLD).wait().trying_to("wait for a signal")?;
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|it| it != WaitStatus::StillAlive)
        {
        }
    }
}

/// An agent that is not root cannot itself remove what a container's root has made.
fn empty(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let path = entry?.path();
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))
    })
}
