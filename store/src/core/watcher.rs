//! One watch: where it has got to, and what it is sent next.

use omega_cell::{Cell, Revision};
use omega_proto::v1::{SnapshotChunk, WatchRequest, WatchResponse};

use super::View;
use crate::limits::PAGE_BYTES;

/// A watcher holds only its place. What it is sent comes from the shared history.
pub struct Watcher {
    reached: Option<Revision>,
}

impl Watcher {
    /// `view` must come from a linearizable read, so that the watcher cannot be ahead of it.
    pub fn new(request: &WatchRequest, view: &View) -> Self {
        let resumes = request.incarnation == view.state.cell.info().incarnation;
        Self { reached: resumes.then_some(request.after_revision) }
    }

    /// The messages that bring the watcher up to a view: its changes, or if the history does not
    /// reach back that far, its snapshot. All of them must be sent.
    pub fn catch_up<'a>(
        &mut self,
        view: &'a View,
    ) -> Box<dyn Iterator<Item = WatchResponse> + Send + 'a> {
        let cell = &view.state.cell;
        let Some(mut steps) =
            self.reached.replace(cell.revision()).and_then(|reached| view.history.after(reached))
        else {
            return Box::new(snapshot(cell));
        };
        Box::new(std::iter::from_fn(move || {
            let (mut response, mut bytes) = (WatchResponse::default(), 0);
            while bytes < PAGE_BYTES
                && let Some(step) = steps.next()
            {
                bytes += step.change.len();
                response.revision = step.revision;
                response.changes.push(step.change.clone());
            }
            (bytes > 0).then_some(response)
        }))
    }

    /// Tells the watcher that it has missed nothing.
    pub fn mark(&self) -> WatchResponse {
        WatchResponse { revision: self.reached.unwrap_or(0), ..Default::default() }
    }
}

fn snapshot(cell: &Cell) -> impl Iterator<Item = WatchResponse> + Send {
    let mut chunks = Cell::chunked(cell.records()).enumerate().peekable();
    std::iter::from_fn(move || {
        let (at, records) = chunks.next()?;
        let chunk = SnapshotChunk {
            first: at == 0,
            last: chunks.peek().is_none(),
            time_ms: cell.time_ms(),
            records,
        };
        Some(WatchResponse { revision: cell.revision(), chunk: Some(chunk), changes: Vec::new() })
    })
}
