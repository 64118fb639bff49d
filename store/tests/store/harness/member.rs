//! One member, on a runtime of its own as if it were a process.

use std::{
    path::PathBuf,
    thread::{self, JoinHandle},
};

use omega_store::{Error, Options, Server};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::soon;

/// Dropping it stops the member and waits for that.
pub(super) struct Running {
    pub(super) stop: CancellationToken,
    outcome: oneshot::Receiver<Result<(), Error>>,
    thread: Option<JoinHandle<()>>,
}

impl Running {
    pub(super) async fn start(folder: PathBuf, options: Options) -> Result<Self, Error> {
        let stop = CancellationToken::new();
        let ((started, has_started), (ended, outcome)) = (oneshot::channel(), oneshot::channel());
        let stopped = stop.clone();
        let serve = async move {
            let server = Server::start(&folder, options).await?;
            _ = started.send(());
            server.run_until(stopped).await
        };
        let thread = thread::spawn(move || {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            let outcome = builder.worker_threads(2).enable_all().build().unwrap().block_on(serve);
            _ = ended.send(outcome);
        });
        let running = Self { stop, outcome, thread: Some(thread) };
        match has_started.await {
            Ok(()) => Ok(running),
            Err(_) => Err(running.outcome().await.unwrap_err()),
        }
    }

    pub(super) async fn outcome(mut self) -> Result<(), Error> {
        soon("the member stops", &mut self.outcome).await.unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.cancel();
        _ = self.thread.take().map(JoinHandle::join);
    }
}
