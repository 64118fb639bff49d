//! The threads of a replica.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};
use nix::libc;
use omega_cell::NodeId;
use omega_proto::internal::Digest;
use parking_lot::Mutex;
use raft::eraftpb::Entry;
use tokio::sync::{mpsc, watch};

use super::{Input, Queued, Read, Replica, Write};
use crate::{
    Error,
    core::{Budgets, Consensus, Effect, Halt, Log, Machine, Standing, State, Timing, View},
    limits::MAX_QUEUED_MESSAGES,
    network::Outbox,
    storage::{SnapshotFile, Wal},
};

const TICK: Duration = Duration::from_millis(50);
/// How long the news of a commit waits for a write to travel with.
const LULL: Duration = Duration::from_millis(1);
/// Heartbeats every 100 ms, an election after 0.8 to 1.6 s of silence, and an audit every 30 s.
const TIMING: Timing = Timing { heartbeat: 2, election: 16..32, audit: 600 };
/// Inputs that one flush takes, so that a flood does not put off the next tick.
const MAX_BATCH_INPUTS: usize = 1024;
/// Enough for members that take their digests at different times to have some in common.
const KEPT_DIGESTS: usize = 16;

enum Work {
    Apply(Vec<(Entry, Option<Write>)>),
    Install(Box<State>),
}

/// Dropping it tells the threads to end.
pub(crate) struct Threads {
    stop: Sender<()>,
    handles: Vec<JoinHandle<()>>,
    halts: mpsc::Sender<Error>,
}

impl Threads {
    /// `wake` is told of the nodes whose attempts have changed, and `halts` of a thread that fails.
    pub(crate) fn start(
        id: u64,
        (wal, log, state): (Wal, Log, State),
        snapshots: Arc<SnapshotFile>,
        budgets: Budgets,
        outbox: impl FnOnce(Replica) -> Outbox,
        wake: impl Fn(&[NodeId]) + Send + 'static,
        halts: mpsc::Sender<Error>,
    ) -> Result<(Self, Replica), Error> {
        let machine = Machine::new(state.clone(), budgets)?;
        let consensus = Consensus::new(id, wal, log, state, TIMING, &budgets)?;
        let ((calls, call_queue), (inputs, input_queue)) =
            (bounded(MAX_QUEUED_MESSAGES), bounded(MAX_QUEUED_MESSAGES));
        // Its entries are those of the log, which is bounded and cannot be compacted past them.
        let (work, work_queue) = unbounded();
        let (stop, stopped) = bounded(0);
        let (views, standing, access) = (
            watch::Sender::new(machine.view().clone()),
            watch::Sender::default(),
            watch::Sender::new(()),
        );
        let replica = Replica {
            calls,
            inputs: inputs.clone(),
            user_queue: Replica::queue(),
            worker_queue: Replica::queue(),
            views: views.subscribe(),
            standing: standing.subscribe(),
            access: access.subscribe(),
            digests: Arc::default(),
        };
        let (to_save, to_audit) = (Latest::new(), Latest::new());
        let (saves, audits, digests) =
            (to_save.1.clone(), to_audit.1.clone(), replica.digests.clone());

        let raft = Raft {
            consensus,
            outbox: outbox(replica.clone()),
            work,
            standing,
            views: views.subscribe(),
        };
        let applier =
            Applier { machine, views, access, to_save, to_audit, snapshots: snapshots.clone() };
        let mut threads = Self { stop, handles: Vec::new(), halts };
        threads.spawn("raft", move || raft.run(&input_queue, &call_queue, &stopped))?;
        threads.spawn("apply", move || applier.run(&work_queue, wake))?;
        threads.spawn("snapshot", move || save(&saves, &snapshots, &inputs))?;
        threads.spawn("digest", move || take_digests(&audits, &digests))?;
        Ok((threads, replica))
    }

    fn spawn(
        &mut self,
        name: &'static str,
        run: impl FnOnce() -> Result<(), Halt> + Send + 'static,
    ) -> Result<(), Error> {
        let halts = self.halts.clone();
        let guarded = move || match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(())) => {}
            Ok(Err(halt)) => _ = halts.try_send(halt.into()),
            Err(_) => {
                _ = halts.try_send(Error::Stopped(format!(
                    "its {name} thread failed, which is a bug in omega"
                )))
            }
        };
        let handle = std::thread::Builder::new().name(name.into()).spawn(guarded);
        self.handles.push(
            handle.map_err(|error| Error::Stopped(format!("cannot start a thread: {error}")))?,
        );
        Ok(())
    }

    /// Ends the threads. The Raft thread goes first, and each that ends closes the next one's queue.
    pub(crate) fn join(self) {
        drop(self.stop);
        self.handles.into_iter().for_each(|handle| _ = handle.join());
    }
}

struct Raft {
    consensus: Consensus<Wal, Write, Read>,
    outbox: Outbox,
    work: Sender<Work>,
    standing: watch::Sender<Standing>,
    views: watch::Receiver<View>,
}

impl Raft {
    fn run(
        mut self,
        inputs: &Receiver<Queued>,
        calls: &Receiver<Queued>,
        stopped: &Receiver<()>,
    ) -> Result<(), Halt> {
        let mut next_tick = Instant::now() + TICK;
        loop {
            self.flush()?;
            let until_tick = next_tick.saturating_duration_since(Instant::now());
            let wait = if self.consensus.owes_commit() { until_tick.min(LULL) } else { until_tick };
            let first = select_biased! {
                recv(stopped) -> _ => return Ok(()),
                recv(inputs) -> input => input.ok(),
                recv(calls) -> call => call.ok(),
                default(wait) => Some(Input::Lull.into()),
            };
            let waiting = inputs
                .try_iter()
                .take(MAX_BATCH_INPUTS)
                .chain(calls.try_iter().take(MAX_BATCH_INPUTS));
            for input in first.into_iter().chain(waiting) {
                // Raft may only compact what it knows the machine to have applied.
                if matches!(*input, Input::Saved(_)) {
                    self.note_applied()?;
                }
                self.consensus.accept(*input)?;
            }
            // A process that was stalled gets one tick, not all that it missed.
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                self.note_applied()?;
                self.consensus.accept(Input::Tick)?;
            }
        }
    }

    fn note_applied(&mut self) -> Result<(), Halt> {
        let state = self.views.borrow().state.clone();
        self.consensus.accept(Input::Applied(state))
    }

    fn flush(&mut self) -> Result<(), Halt> {
        self.consensus.flush(&mut |effect| match effect {
            Effect::Send(message) => self.outbox.send(message),
            Effect::SendSnapshot(message, state) => self.outbox.send_snapshot(message, state),
            Effect::Apply(entries) => _ = self.work.send(Work::Apply(entries)),
            Effect::Install(state) => _ = self.work.send(Work::Install(state.into())),
            Effect::Refuse(write, error) => _ = write.answer.send(Err(error)),
            Effect::Read(answer, index) => _ = answer.send(index),
            Effect::Standing(standing) => _ = self.standing.send_replace(standing),
        })
    }
}

struct Applier {
    machine: Machine,
    views: watch::Sender<View>,
    access: watch::Sender<()>,
    to_save: Latest,
    to_audit: Latest,
    snapshots: Arc<SnapshotFile>,
}

impl Applier {
    fn run(mut self, work: &Receiver<Work>, wake: impl Fn(&[NodeId])) -> Result<(), Halt> {
        wake_without_preempting();
        let mut answers = Vec::new();
        while let Ok(first) = work.recv() {
            for work in [first].into_iter().chain(work.try_iter().take(work.len())) {
                match work {
                    Work::Install(state) => self.machine.install(*state)?,
                    Work::Apply(entries) => {
                        for (entry, write) in entries {
                            answers.extend(write.zip(self.machine.apply(&entry)?));
                        }
                    }
                }
            }
            // The view goes out before the answers, so that a caller can read what it wrote.
            let superseded = self.views.send_replace(self.machine.view().clone());
            answers.drain(..).for_each(|(write, outcome)| _ = write.answer.send(outcome));
            let progress = self.machine.progress(self.snapshots.bytes());
            wake(&progress.nodes);
            if progress.access_changed {
                self.access.send_replace(());
            }
            self.to_save.offer(progress.to_save);
            self.to_audit.offer(progress.to_audit);
            drop(superseded);
        }
        Ok(())
    }
}

/// The Raft thread hands entries on just before it syncs the next batch, and must get that far first.
/// The thread keeps its full share of the processor.
#[allow(unsafe_code, reason = "nix does not set a scheduling policy")]
fn wake_without_preempting() {
    // SAFETY: zeros are a valid `sched_param`, and the call only reads it. If it fails, nothing changes.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
}

/// A queue for a slow thread, in which a newer state replaces the one that waits.
struct Latest(Sender<State>, Receiver<State>);

impl Latest {
    fn new() -> Self {
        let (sender, receiver) = bounded(1);
        Self(sender, receiver)
    }

    fn offer(&self, state: Option<State>) {
        if let Some(state) = state {
            _ = self.1.try_recv();
            _ = self.0.try_send(state);
        }
    }
}

fn save(states: &Receiver<State>, file: &SnapshotFile, raft: &Sender<Queued>) -> Result<(), Halt> {
    for state in states {
        match file.save(&state) {
            Ok(()) => _ = raft.send(Input::Saved(state.point.index).into()),
            Err(error) => {
                tracing::warn!("cannot save a snapshot, so the log keeps growing: {error}")
            }
        }
    }
    Ok(())
}

fn take_digests(states: &Receiver<State>, digests: &Mutex<VecDeque<Digest>>) -> Result<(), Halt> {
    for State { point, cell } in states {
        let digest = Digest {
            index: point.index,
            revision: cell.revision(),
            hash: cell.digest().to_vec().into(),
        };
        let mut digests = digests.lock();
        digests.push_back(digest);
        if digests.len() > KEPT_DIGESTS {
            digests.pop_front();
        }
    }
    Ok(())
}
