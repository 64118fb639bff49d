//! A runtime for Raft's connections alone. On the runtime that serves calls, a heartbeat would wait
//! behind every call of a flood, and the leader would lose its term.

use std::{io, os::fd::AsFd};

use tokio::{
    net::TcpStream,
    runtime::{Builder, Handle, Runtime},
};

/// The name that a member asks for when its connection is to carry Raft's messages.
pub(super) const RAFT_NAME: &str = "raft.member.omega";

/// A second would be woken for every message, and find nothing to do. A snapshot holds heartbeats up
/// only for a few of its chunks.
const THREADS: usize = 1;

pub(crate) struct RaftRuntime {
    pub(crate) handle: Handle,
    runtime: Option<Runtime>,
}

impl RaftRuntime {
    pub(crate) fn start() -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(THREADS).thread_name("peers").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// Blocks until its work has ended, so that no snapshot is still being written.
    pub(crate) fn join(mut self) {
        drop(self.runtime.take());
    }
}

/// Async code may drop this, and must not wait.
impl Drop for RaftRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Has another runtime watch a socket from now on.
pub(super) fn move_socket(socket: &mut TcpStream, to: &Handle) -> io::Result<()> {
    let _inside = to.enter();
    *socket = TcpStream::from_std(socket.as_fd().try_clone_to_owned()?.into())?;
    Ok(())
}
