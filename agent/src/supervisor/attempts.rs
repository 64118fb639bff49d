//! The attempts that a supervisor holds, from their launch until the agent has their outcomes.

use std::{
    collections::HashMap,
    io,
    os::unix::process::ExitStatusExt,
    time::{Duration, Instant},
};

use omega_proto::v1::EndCause;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::oneshot,
    task::JoinSet,
    time::sleep_until,
};

use super::{
    launch::{Launched, Launcher},
    output::Log,
    protocol::Launch,
    roster::Roster,
    scratch::{Scratch, ScratchRoot},
    start_failure::StartFailure,
    trees::{Exit, Trees},
};
use crate::{
    attempt::{AttemptKey, Outcome},
    driver::{Event, Inventory, Running},
    folder::Folder,
    limits,
};

pub(super) struct Attempts {
    folder: Folder,
    scratch: ScratchRoot,
    roster: Roster,
    launcher: Launcher,
    trees: Trees,
    child_exited: Signal,
    running: HashMap<AttemptKey, Attended>,
    /// One for each running attempt: copies its output, and clears up after it.
    attendants: JoinSet<Outcome>,
    ended: HashMap<AttemptKey, Outcome>,
}

struct Attended {
    since: Instant,
    /// Tells the attendant that the last process has gone.
    exit: Option<oneshot::Sender<Exit>>,
}

impl Attempts {
    pub(super) fn new(folder: Folder, scratch: ScratchRoot, roster: Roster) -> io::Result<Self> {
        Ok(Self {
            folder,
            scratch,
            roster,
            launcher: Launcher::new()?,
            trees: Trees::default(),
            child_exited: signal(SignalKind::child())?,
            running: HashMap::new(),
            attendants: JoinSet::new(),
            ended: HashMap::new(),
        })
    }

    pub(super) fn have_all_ended(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty() && self.ended.is_empty()
    }

    pub(super) fn inventory(&self) -> Inventory {
        let running = (self.running.iter()).map(|(&attempt, attended)| Running {
            attempt,
            age_ms: attended.since.elapsed().as_millis() as u64,
        });
        Inventory { running: running.collect(), ended: self.ended.values().cloned().collect() }
    }

    /// Starts an attempt, unless it is already held.
    pub(super) fn start(&mut self, launch: &Launch) -> Option<Event> {
        let attempt = launch.task.attempt;
        if self.running.contains_key(&attempt) || self.ended.contains_key(&attempt) {
            return None;
        }
        let Err(failure) = self.launch(launch) else { return Some(Event::Started(attempt)) };
        let outcome = Outcome::new(attempt, EndCause::StartFailed, &failure.to_string());
        Log::new(self.folder.log(attempt))
            .append(format!("omega: {}\n", outcome.ending.message).as_bytes());
        self.ended.insert(attempt, outcome.clone());
        Some(Event::Ended(outcome))
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), StartFailure> {
        let attempt = launch.task.attempt;
        let scratch =
            self.scratch.make(attempt, launch.user.as_ref()).map_err(StartFailure::Scratch)?;
        let launched = self.launcher.launch(launch, &scratch)?;
        let grace = Duration::from_millis(launch.task.stop_grace_ms).min(limits::LONGEST_DELAY);
        self.roster.add(attempt, launched.main);
        self.trees.add(attempt, launched.main, grace, scratch.mark());

        let (exit, exited) = oneshot::channel();
        self.running.insert(attempt, Attended { since: Instant::now(), exit: Some(exit) });
        self.attendants.spawn(attend(
            attempt,
            launched,
            Log::new(self.folder.log(attempt)),
            scratch,
            exited,
        ));
        Ok(())
    }

    pub(super) fn stop(&mut self, attempt: AttemptKey) {
        self.trees.stop(attempt);
    }

    pub(super) fn stop_all(&mut self) {
        self.running.keys().for_each(|&attempt| self.trees.stop(attempt));
    }

    pub(super) fn release(&mut self, attempt: AttemptKey) {
        self.ended.remove(&attempt);
    }

    /// Looks after the processes until an attempt has ended. The future may be dropped.
    pub(super) async fn next_outcome(&mut self) -> Outcome {
        loop {
            let due = self.trees.due();
            tokio::select! {
                Some(Ok(outcome)) = self.attendants.join_next() => {
                    self.roster.remove(outcome.attempt);
                    self.running.remove(&outcome.attempt);
                    self.ended.insert(outcome.attempt, outcome.clone());
                    return outcome;
                }
                _ = self.child_exited.recv() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {}
            }
            for (attempt, exit) in self.trees.tend() {
                if let Some(attendant) =
                    self.running.get_mut(&attempt).and_then(|attended| attended.exit.take())
                {
                    attendant.send(exit).ok();
                }
            }
        }
    }
}

async fn attend(
    attempt: AttemptKey,
    launched: Launched,
    log: Log,
    scratch: Scratch,
    exited: oneshot::Receiver<Exit>,
) -> Outcome {
    let Ok(Exit { status, was_stopped }) = log.copy_until(launched.output, exited).await else {
        return Outcome::new(attempt, EndCause::Lost, "the node's supervisor lost track of it");
    };
    let mut outcome = match was_stopped {
        true => Outcome::new(attempt, EndCause::Lost, "its node stopped it"),
        false => Outcome::new(attempt, EndCause::Exited, ""),
    };
    (outcome.ending.exit_code, outcome.ending.signal) = (status.code(), status.signal());
    if status.success() && !was_stopped {
        outcome.result = scratch.result().unwrap_or_default();
    }
    scratch.remove().await;
    outcome
}
