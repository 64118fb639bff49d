//! Runs the core on threads of its own, and lets async code use it.
//!
//! One thread runs Raft and syncs the log, one applies entries, one saves snapshots and one takes
//! digests. So nothing slow comes between a leader and its heartbeats.

mod threads;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use crossbeam_channel::TrySendError;
use omega_cell::Cell;
use omega_proto::{
    internal::{Command, Digest, outcome::Kind},
    v1::{Error, Reason},
};
use parking_lot::Mutex;
use prost::Message;
pub(crate) use threads::Threads;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch},
    time::timeout,
};

use crate::{
    core::{self, Standing, View},
    limits::{LOG_WAIT, MAX_QUEUED_BYTES, WRITE_OVERHEAD_BYTES},
};

/// A write on its way. It holds its place in its queue until it has been applied.
pub(crate) struct Write {
    answer: oneshot::Sender<Result<Kind, Error>>,
    _place: Option<OwnedSemaphorePermit>,
}

type Read = oneshot::Sender<Option<u64>>;
type Input = core::Input<Write, Read>;
/// A queue takes all its memory at once, and an input can be as large as a `Cell`.
type Queued = Box<Input>;

/// Which queue a write waits in.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Users,
    /// Schedulers and agents.
    Workers,
    /// The store's own writes. Each of their sources has one in flight, so they need no queue.
    Store,
}

/// The way into a member's core.
#[derive(Clone)]
pub(crate) struct Replica {
    /// Calls are kept apart from Raft's own inputs, which go first.
    calls: crossbeam_channel::Sender<Queued>,
    inputs: crossbeam_channel::Sender<Queued>,
    user_queue: Arc<Semaphore>,
    worker_queue: Arc<Semaphore>,
    pub(crate) views: watch::Receiver<View>,
    pub(crate) standing: watch::Receiver<Standing>,
    /// Changes when open streams must check again that they may go on.
    pub(crate) access: watch::Receiver<()>,
    /// The latest digests, oldest first.
    pub(crate) digests: Arc<Mutex<VecDeque<Digest>>>,
}

pub(crate) fn no_leader(message: &str) -> Error {
    Error::new(Reason::NoLeader, message)
}

fn overloaded() -> Error {
    Error::new(Reason::Overloaded, "the cell has too many calls queued; try again shortly")
}

impl Replica {
    fn queue() -> Arc<Semaphore> {
        Arc::new(Semaphore::new(MAX_QUEUED_BYTES))
    }

    /// The latest view. It may be stale.
    pub(crate) fn view(&self) -> View {
        self.views.borrow().clone()
    }

    /// The latest snapshot. It may be stale.
    pub(crate) fn cell(&self) -> Cell {
        self.views.borrow().state.cell.clone()
    }

    /// Hands Raft an input, and waits if it is far behind.
    pub(crate) async fn tell(&self, input: Input) {
        let mut input = Box::new(input);
        while let Err(TrySendError::Full(refused)) = self.inputs.try_send(input) {
            input = refused;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn call(&self, input: Input) -> Result<(), Error> {
        self.calls.try_send(input.into()).map_err(|error| {
            if error.is_full() { overloaded() } else { no_leader("this member is stopping") }
        })
    }

    /// Stamps a command with the time, and answers once it is durable on a majority and applied here.
    /// With a `term`, it is refused in any other.
    pub(crate) async fn write(
        &self,
        lane: Lane,
        command: Command,
        term: Option<u64>,
    ) -> Result<Kind, Error> {
        let encoded = Command { time_ms: crate::now_ms(), ..command }.encode_to_vec();
        let queue = match lane {
            Lane::Users => Some(&self.user_queue),
            Lane::Workers => Some(&self.worker_queue),
            Lane::Store => None,
        };
        let weight = (encoded.len() + WRITE_OVERHEAD_BYTES) as u32;
        let place = queue
            .map(|queue| queue.clone().try_acquire_many_owned(weight))
            .transpose()
            .map_err(|_| overloaded())?;
        let (answer, answered) = oneshot::channel();
        self.call(Input::Write(encoded.into(), term, Write { answer, _place: place }))?;
        match timeout(LOG_WAIT, answered).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(Error::new(
                Reason::OutcomeUnknown,
                "the leader stopped while the write was in flight",
            )),
            Err(_) => Err(Error::new(
                Reason::OutcomeUnknown,
                "a majority of the members did not store the write in time",
            )),
        }
    }

    /// On the leader, the index that a linearizable read must wait for.
    pub(crate) async fn read_index(&self) -> Result<u64, Error> {
        let (answer, answered) = oneshot::channel();
        self.call(Input::Read(answer))?;
        let index = timeout(LOG_WAIT, answered).await.ok().and_then(|answer| answer.ok().flatten());
        index.ok_or_else(|| no_leader("the leader has lost its majority"))
    }

    /// Waits for a view that meets a condition.
    pub(crate) async fn reach(&self, condition: impl FnMut(&View) -> bool) -> Result<View, Error> {
        let mut views = self.views.clone();
        match timeout(LOG_WAIT, views.wait_for(condition)).await {
            Ok(Ok(view)) => Ok(view.clone()),
            _ => Err(no_leader("this member has not caught up")),
        }
    }
}
