//! Carries one connection's bytes both ways, and bounds how many connections there are.

use std::{
    io,
    sync::{Arc, LazyLock},
    time::Duration,
};

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::AsyncWriteExt,
    net::{
        TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::Semaphore,
    time::timeout,
};

use super::balancer::{Routes, connect};
use crate::limits;

/// The connections that may be open: in all, and on one port.
#[derive(Clone)]
pub(super) struct Places {
    most: usize,
    all: Arc<Semaphore>,
    port: Arc<Semaphore>,
}

impl Places {
    pub(super) fn new(most: usize) -> Self {
        let places = || Arc::new(Semaphore::new(most));
        Self { most, all: places(), port: places() }
    }

    /// The nodes of one process share its descriptors. A connection takes two, and a quarter are
    /// left for journals, logs and the store.
    pub(super) fn of_process() -> Self {
        static PLACES: LazyLock<Places> = LazyLock::new(|| {
            let descriptors = getrlimit(RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
            Places::new((descriptors / 8 * 3).clamp(1, limits::PROXY_CONNECTIONS) as usize)
        });
        PLACES.clone()
    }

    /// One port may not take the last eighth, so that a flooded service does not silence the rest.
    pub(super) fn for_port(&self) -> Self {
        Self { port: Semaphore::new(self.most - self.most / 8).into(), ..self.clone() }
    }

    /// Waits for a place, which is held until the answer is dropped.
    pub(super) async fn take(&self) -> impl Send + use<> {
        (self.port.clone().acquire_owned().await, self.all.clone().acquire_owned().await)
    }

    /// The same, if there is one now.
    pub(super) fn try_take(&self) -> Option<impl Send + use<>> {
        self.port.clone().try_acquire_owned().ok().zip(self.all.clone().try_acquire_owned().ok())
    }
}

pub(super) async fn relay(mut caller: TcpStream, routes: &Routes) {
    let Ok(mut task) = timeout(limits::PROXY_PATIENCE, connect(routes)).await else {
        return reset(&caller);
    };
    for stream in [&caller, &task] {
        stream.set_nodelay(true).ok();
        let keepalive = TcpKeepalive::new().with_time(limits::PROXY_KEEPALIVE);
        SockRef::from(stream).set_tcp_keepalive(&keepalive).ok();
    }
    let ((from_caller, to_caller), (from_task, to_task)) = (caller.split(), task.split());
    if tokio::try_join!(pump(from_caller, to_task), pump(from_task, to_caller)).is_err() {
        reset(&caller);
        reset(&task);
    }
}

/// Has the close show as a failure. A plain one would pass for the end of a whole answer.
pub(super) fn reset(stream: &TcpStream) {
    SockRef::from(stream).set_linger(Some(Duration::ZERO)).ok();
}

/// Fails only if reading does. A side that takes no more may still have something to say.
async fn pump(from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
    loop {
        // An idle connection holds no buffer.
        from.readable().await?;
        let mut buffer = Vec::with_capacity(limits::PROXY_BUFFER_BYTES);
        match from.try_read_buf(&mut buffer) {
            Ok(0) => return to.shutdown().await.or(Ok(())),
            Ok(_) if to.write_all(&buffer).await.is_err() => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
}
