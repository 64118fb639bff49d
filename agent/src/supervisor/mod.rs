//! The supervisor: a small process that is the parent of a node's tasks, and outlives their agent.

mod attempts;
mod attendant;
mod children;
mod containers;
mod examinee;
mod fence;
mod files;
mod image;
mod launch;
pub(crate) mod link;
mod nursery;
mod output;
mod plain;
mod processes;
pub(crate) mod protocol;
mod roster;
mod scratch;
mod server;
mod setup;
mod site;
mod start_failure;
mod trees;

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::{fd::RawFd, unix::fs::PermissionsExt},
    path::Path,
};

use nix::{
    sys::signal::SigSet,
    unistd::{close, setsid},
};
use tokio::{net::UnixListener, task::LocalSet};

pub(crate) use self::roster::census;
use self::{attempts::Attempts, roster::Roster, scratch::ScratchRoot, server::Server};
use crate::{
    cgroups::{Cgroups, Home},
    error::{Context, Error},
    folder::Folder,
};

/// Runs the supervisor of the agent whose data folder this is, until it has nothing left to hold.
///
/// It takes over the process: call it on the main thread, before any file is opened or any thread
/// or runtime is started, and exit when it returns.
pub fn supervise(data_dir: &Path) -> Result<(), Error> {
    detach().trying_to("detach from the agent")?;
    let folder = Folder::open(data_dir)?;
    let _lock = folder.lock_for_supervisor()?;
    let roster = Roster::new(&folder);
    if let Some(old) = ScratchRoot::left_behind(&folder) {
        roster.kill_leftovers(&old);
    }
    Cgroups::remove_leftovers(&folder.cgroups());
    let cgroups =
        Cgroups::new(Home::prepare(), &folder.cgroups()).on_file("write", &folder.cgroups())?;
    let scratch = ScratchRoot::create(&folder).on_file("create", &folder.scratch())?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .trying_to("start a runtime")?;
    let served = LocalSet::new().block_on(&runtime, async {
        let attempts = Attempts::new(folder.clone(), scratch, roster, cgroups)
            .trying_to("prepare to run tasks")?;
        let listener = listen(&folder.socket()).on_file("listen on a socket in", folder.path())?;
        let server = Server::new(listener, attempts).trying_to("handle signals")?;
        writeln!(io::stdout(), "listening").trying_to("answer the agent")?;
        server.serve().await;
        fs::remove_file(folder.socket()).ok();
        Ok(())
    });
    // A look-up of a name may still be under way.
    runtime.shutdown_background();
    served
}

/// Leaves the agent's session, and drops the files and the signal mask that came from it.
fn detach() -> io::Result<()> {
    // It fails only for the leader of a process group, as when a shell has started this.
    setsid().ok();
    SigSet::empty().thread_set_mask()?;
    let open = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for inherited in open.filter(|&fd: &RawFd| fd > 2).collect::<Vec<_>>() {
        // One of them was the listing's own, and is closed by now.
        close(inherited).ok();
    }
    Ok(())
}

fn listen(socket: &Path) -> io::Result<UnixListener> {
    fs::remove_file(socket).ok();
    let listener = UnixListener::bind(socket)?;
    fs::set_permissions(socket, Permissions::from_mode(0o600))?;
    Ok(listener)
}
