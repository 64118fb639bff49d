//! Parts of one kind, which run side by side and are stopped together.

use anyhow::{Error, Result, anyhow};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::output::warn;

#[derive(Default)]
pub(super) struct Crew {
    stop: CancellationToken,
    parts: JoinSet<Result<()>>,
}

impl Crew {
    /// Starts a part, which must return soon after its token is cancelled.
    pub(super) fn start<F>(&mut self, part: impl FnOnce(CancellationToken) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.parts.spawn(part(self.stop.clone()));
    }

    pub(super) fn len(&self) -> usize {
        self.parts.len()
    }

    /// Waits for a part to end without being told to.
    pub(super) async fn failure(&mut self) -> Error {
        match self.parts.join_next().await {
            Some(Ok(Err(error))) => error,
            Some(Ok(Ok(()))) => anyhow!("a part of the cell stopped by itself"),
            Some(Err(panic)) => panic.into(),
            None => std::future::pending().await,
        }
    }

    pub(super) async fn stop(mut self) {
        self.stop.cancel();
        while let Some(ended) = self.parts.join_next().await {
            if let Err(error) = ended.unwrap_or_else(|panic| Err(panic.into())) {
                warn(format_args!("{error:#}"));
            }
        }
    }
}
