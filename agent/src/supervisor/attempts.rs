//! The attempts that a supervisor holds, from their launch until the agent has their outcomes.

use std::{
    collections::HashMap,
    io,
    time::{Duration, Instant},
};

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::oneshot,
    task::JoinSet,
    time::sleep_until,
};

use super::{
    attendant::Attendant,
    launch::Launcher,
    output::Log,
    protocol::Launch,
    roster::Roster,
    scratch::ScratchRoot,
    start_failure::{NodeFault, StartFailure},
    trees::{Exit, Trees},
};
use crate::{
    attempt::{AttemptKey, Outcome},
    cgroups::{Cgroup, Cgroups, Unconfined},
    driver::{Event, Inventory, Running, Task},
    folder::Folder,
    limits,
};

pub(super) struct Attempts {
    folder: Folder,
    scratch: ScratchRoot,
    roster: Roster,
    cgroups: Result<Cgroups, Unconfined>,
    launcher: Launcher,
    trees: Trees,
    child_exited: Signal,
    running: HashMap<AttemptKey, Attended>,
    /// One for each running attempt.
    attendants: JoinSet<Outcome>,
    ended: HashMap<AttemptKey, Outcome>,
}

struct Attended {
    since: Instant,
    /// Tells the attendant that the last process has gone.
    exit: Option<oneshot::Sender<Exit>>,
}

impl Attempts {
    pub(super) fn new(
        folder: Folder,
        scratch: ScratchRoot,
        roster: Roster,
        cgroups: Result<Cgroups, Unconfined>,
    ) -> io::Result<Self> {
        Ok(Self {
            folder,
            scratch,
            roster,
            cgroups,
            launcher: Launcher::new()?,
            trees: Trees::default(),
            child_exited: signal(SignalKind::child())?,
            running: HashMap::new(),
            attendants: JoinSet::new(),
            ended: HashMap::new(),
        })
    }

    pub(super) fn unconfined(&self) -> Option<&Unconfined> {
        self.cgroups.as_ref().err()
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
        let outcome = Outcome::new(attempt, failure.cause(), &failure.to_string());
        Log::new(self.folder.log(attempt)).note(&outcome.ending.message);
        self.ended.insert(attempt, outcome.clone());
        Some(Event::Ended(outcome))
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), StartFailure> {
        let attempt = launch.task.attempt;
        let mut log = Log::new(self.folder.log(attempt));
        log.check().map_err(NodeFault::Log)?;
        let scratch =
            self.scratch.make(attempt, launch.user.as_ref()).map_err(NodeFault::Scratch)?;
        if !launch.task.peers.is_empty() {
            scratch.write_peers(&launch.task.peers).map_err(NodeFault::Scratch)?;
        }
        let cgroup = self.confine(&launch.task, &mut log).map_err(NodeFault::Cgroup)?;
        let launched = self.launcher.launch(launch, &scratch, cgroup.as_ref())?;
        let grace = Duration::from_millis(launch.task.stop_grace_ms).min(limits::LONGEST_DELAY);
        self.roster.add(attempt, launched.main);
        self.trees.add(attempt, launched.main, grace, scratch.mark());

        let (exit, exited) = oneshot::channel();
        self.running.insert(attempt, Attended { since: Instant::now(), exit: Some(exit) });
        let attendant = Attendant { attempt, log, scratch, cgroup };
        self.attendants.spawn(attendant.attend(launched.output, exited));
        Ok(())
    }

    /// The cgroup for a task that has limits, or else a line in its log on why it has none.
    fn confine(&self, task: &Task, log: &mut Log) -> io::Result<Option<Cgroup>> {
        let Some(limits) = task.limits else { return Ok(None) };
        match &self.cgroups {
            Ok(cgroups) => cgroups.create(task.attempt, limits).map(Some),
            Err(why) => {
                log.note(format_args!("its limits are not enforced on this node: {why}"));
                Ok(None)
            }
        }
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
