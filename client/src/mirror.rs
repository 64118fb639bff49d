//! A copy of the cell that follows the store.

use std::{collections::VecDeque, time::Duration};

use omega_cell::{BadRecord, Cell, Revision};
use omega_proto::v1::{Change, WatchRequest, WatchResponse};
use prost::Message;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{Client, Error};

pub(crate) const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
/// The most snapshots that a lagging mirror holds back.
const LAGGING_SNAPSHOTS: u32 = 256;

/// A copy of the cell that follows the store, through changes of leader and after falling behind.
/// Within an incarnation it never goes back. It stops following when its last clone is dropped.
#[derive(Clone)]
pub struct Mirror {
    latest: watch::Receiver<Latest>,
}

#[derive(Clone, Default)]
struct Latest {
    cell: Cell,
    /// Why the mirror has stopped for good.
    failure: Option<Error>,
}

impl Mirror {
    /// Starts to follow, and answers once it has the whole cell. From then on it keeps trying for
    /// as long as the cell cannot be reached.
    pub async fn start(client: Client) -> Result<Self, Error> {
        let (sender, latest) = watch::channel(Latest::default());
        tokio::spawn(async move {
            tokio::select! {
                failure = follow(&client, &sender) => sender.send_modify(|latest| latest.failure = Some(failure)),
                () = sender.closed() => {}
            }
        });
        let mut mirror = Self { latest };
        mirror.changed().await?;
        Ok(mirror)
    }

    /// A mirror that shows what this one showed a while ago, for experiments with stale snapshots.
    #[must_use]
    pub fn lagging(self, by: Duration) -> Self {
        let (sender, latest) = watch::channel(self.latest.borrow().clone());
        tokio::spawn(async move {
            tokio::select! {
                () = delay(self.latest, by, &sender) => {}
                () = sender.closed() => {}
            }
        });
        Self { latest }
    }

    /// The latest snapshot.
    pub fn snapshot(&self) -> Cell {
        self.latest.borrow().cell.clone()
    }

    /// Waits for a snapshot that this clone has not yet returned.
    pub async fn changed(&mut self) -> Result<Cell, Error> {
        // The sender goes only after it has recorded a failure.
        let _ = self.latest.changed().await;
        self.until(|_| true).await
    }

    /// Waits for a snapshot at a revision or later.
    pub async fn reach(&mut self, revision: Revision) -> Result<Cell, Error> {
        self.until(|cell| cell.revision() >= revision).await
    }

    /// Waits for a snapshot that meets a condition. Snapshots in between may be skipped.
    pub async fn until(&mut self, mut condition: impl FnMut(&Cell) -> bool) -> Result<Cell, Error> {
        let latest = self
            .latest
            .wait_for(|latest| latest.failure.is_some() || condition(&latest.cell))
            .await;
        let latest = latest
            .map_err(|_| Error::Config("the runtime that the mirror ran on has stopped".into()))?;
        latest.failure.clone().map_or_else(|| Ok(latest.cell.clone()), Err)
    }
}

/// Passes on each state of a mirror once it is old enough, until that mirror has stopped.
async fn delay(mut source: watch::Receiver<Latest>, by: Duration, sender: &watch::Sender<Latest>) {
    let (mut held, mut is_open) = (VecDeque::<(Instant, Latest)>::new(), true);
    let mut next_look = Instant::now();
    while is_open || !held.is_empty() {
        let due = held.front().map_or(next_look, |(due, _)| *due);
        let look = async {
            sleep_until(next_look).await;
            source.changed().await
        };
        tokio::select! {
            changed = look, if is_open => {
                (is_open, next_look) = (changed.is_ok(), Instant::now() + by / LAGGING_SNAPSHOTS);
                held.push_back((Instant::now() + by, source.borrow_and_update().clone()));
            }
            () = sleep_until(due), if !held.is_empty() => {
                held.pop_front().into_iter().for_each(|(_, old)| _ = sender.send_replace(old));
            }
        }
    }
}

/// Answers only with an error that will not pass.
async fn follow(client: &Client, sender: &watch::Sender<Latest>) -> Error {
    let mut follower = Follower::default();
    loop {
        match follow_stream(client, &mut follower, sender).await {
            Err(error) if !error.is_transient() || sender.borrow().cell.revision() == 0 => {
                return error;
            }
            Err(error) => tracing::debug!("the watch broke off: {error}"),
            Ok(()) => {}
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

async fn follow_stream(
    client: &Client,
    follower: &mut Follower,
    sender: &watch::Sender<Latest>,
) -> Result<(), Error> {
    let mut stream = client.watch(follower.request()).await?;
    while let Ok(Some(response)) = stream.message().await {
        match follower.accept(response) {
            Ok(true) => sender.send_modify(|latest| latest.cell = follower.cell().clone()),
            Ok(false) => {}
            Err(error) => {
                tracing::warn!("the mirror starts again from a snapshot: {error}");
                *follower = Follower::default();
                break;
            }
        }
    }
    Ok(())
}

/// The synchronous half of a mirror: it builds snapshots from the messages of a watch.
#[derive(Default)]
pub struct Follower {
    cell: Cell,
    /// A snapshot whose chunks are still arriving.
    loading: Cell,
}

impl Follower {
    /// The latest whole snapshot.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// The request that resumes where this has got to.
    pub fn request(&self) -> WatchRequest {
        WatchRequest {
            incarnation: self.cell.info().incarnation.clone(),
            after_revision: self.cell.revision(),
        }
    }

    /// Answers whether there is a new snapshot.
    pub fn accept(&mut self, response: WatchResponse) -> Result<bool, BadRecord> {
        let mut moved = !response.changes.is_empty();
        if let Some(chunk) = response.chunk {
            if chunk.first {
                self.loading = Cell::default();
            }
            self.loading.load(response.revision, chunk.time_ms, chunk.records)?;
            if chunk.last {
                (self.cell, moved) = (std::mem::take(&mut self.loading), true);
            }
        }
        for change in response.changes {
            self.cell.follow(
                Change::decode(change).map_err(|error| BadRecord::Malformed(error.to_string()))?,
            )?;
        }
        Ok(moved)
    }
}
