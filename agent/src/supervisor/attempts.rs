//! The attempts that a supervisor holds, from their launch until the agent has their outcomes.

use std::{collections::HashMap, io, rc::Rc, time::Duration};

use omega_proto::v1::{self, EndCause};
use tokio::{sync::mpsc, task::JoinSet, time::sleep};

use super::{
    attendant::{Inbox, Input, attend},
    containers::{Contained, Yard},
    fence::{self, Fence},
    nursery::Nursery,
    output::Log,
    plain::Plain,
    protocol::Launch,
    roster::Roster,
    scratch::ScratchRoot,
    site::Site,
    start_failure::{NodeFault, StartFailure},
};
use crate::{
    attempt::{AttemptKey, Outcome},
    cgroups::Cgroups,
    driver::{Event, Inventory, Running, Status},
    folder::Folder,
    lease::BootTime,
    lifecycle::stopped_by_its_node,
    limits,
};

pub(super) struct Attempts {
    folder: Folder,
    scratch: ScratchRoot,
    cgroups: Rc<Cgroups>,
    nursery: Rc<Nursery>,
    yard: Rc<Yard>,
    fence: Fence,
    running: HashMap<AttemptKey, Attended>,
    /// One for each running attempt.
    attendants: JoinSet<Outcome>,
    report: mpsc::UnboundedSender<Status>,
    reports: mpsc::UnboundedReceiver<Status>,
    ended: HashMap<AttemptKey, Outcome>,
}

struct Attended {
    running: Running,
    attendant: Inbox,
}

impl Attempts {
    pub(super) fn new(
        folder: Folder,
        scratch: ScratchRoot,
        roster: Roster,
        cgroups: Cgroups,
    ) -> io::Result<Self> {
        let (report, reports) = mpsc::unbounded_channel();
        Ok(Self {
            yard: Yard::open(&folder),
            folder,
            scratch,
            cgroups: cgroups.into(),
            nursery: Nursery::open(roster)?,
            fence: Fence::default(),
            running: HashMap::new(),
            attendants: JoinSet::new(),
            report,
            reports,
            ended: HashMap::new(),
        })
    }

    pub(super) fn unconfined(&self) -> Option<String> {
        self.cgroups.unconfined()
    }

    pub(super) fn have_all_ended(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty() && self.ended.is_empty()
    }

    pub(super) fn inventory(&self) -> Inventory {
        let running = self.running.values().map(|attended| attended.running.clone());
        Inventory { running: running.collect(), ended: self.ended.values().cloned().collect() }
    }

    /// Starts an attempt, unless it is already held. It returns the outcome if that fails at once.
    pub(super) fn start(&mut self, launch: Launch) -> Option<Outcome> {
        let attempt = launch.task.attempt;
        if self.running.contains_key(&attempt) || self.ended.contains_key(&attempt) {
            return None;
        }
        let (cause, why) = self.attend(launch).err()?;
        let outcome = Outcome::new(attempt, cause, &why);
        Log::new(self.folder.log(attempt)).note(&outcome.ending.message);
        self.ended.insert(attempt, outcome.clone());
        Some(outcome)
    }

    fn attend(&mut self, launch: Launch) -> Result<(), (EndCause, String)> {
        let (attempt, stop_first) = (launch.task.attempt, launch.task.stop_first);
        if stop_first && self.fence.has_expired() {
            return Err((EndCause::Lost, fence::reason().message));
        }
        let attendant =
            self.run(launch).map_err(|failure| (failure.cause(), failure.to_string()))?;
        if stop_first {
            self.fence.add(attempt);
        }
        let running = Running { status: Status { attempt, ..Status::default() }, stop_first };
        self.running.insert(attempt, Attended { running, attendant });
        Ok(())
    }

    fn run(&mut self, mut launch: Launch) -> Result<Inbox, StartFailure> {
        if let Some(why) = launch.task.refusal.take() {
            return Err(StartFailure::Refused(why));
        }
        let mut log = Log::new(self.folder.log(launch.task.attempt));
        log.check().map_err(NodeFault::Log)?;
        launch.task.notes.iter().for_each(|line| log.note(line));
        let ((inbox, inputs), report) = (Inbox::new(), self.report.clone());
        let attendant = inbox.clone();
        if launch.task.is_contained() {
            let runner = Contained::prepare(launch, log, &self.yard, attendant)?;
            self.attendants.spawn_local(attend(runner, inputs, report));
        } else {
            let site = Site::prepare(launch, log, &self.scratch, &self.cgroups)?;
            let (nursery, cgroups) = (Rc::clone(&self.nursery), Rc::clone(&self.cgroups));
            let runner = Plain { site, nursery, cgroups, attendant };
            self.attendants.spawn_local(attend(runner, inputs, report));
        }
        Ok(inbox)
    }

    /// Removes what the attempts have shared.
    pub(super) async fn close(self) {
        self.yard.close().await;
    }

    pub(super) fn retire(&self, attempt: AttemptKey) {
        self.tell(attempt, Input::Retire);
    }

    pub(super) fn stop(&self, attempt: AttemptKey) {
        self.stop_for(attempt, stopped_by_its_node(), Duration::ZERO);
    }

    pub(super) fn stop_all(&self) {
        self.running.keys().for_each(|&attempt| self.stop(attempt));
    }

    /// A deadline that comes late saves no attempt.
    pub(super) fn permit(&mut self, until: BootTime) {
        self.enforce_deadline();
        self.fence.move_to(until);
    }

    pub(super) fn release(&mut self, attempt: AttemptKey) {
        self.ended.remove(&attempt);
    }

    /// Looks after the attempts until there is news of one. The future may be dropped.
    pub(super) async fn next_event(&mut self) -> Event {
        loop {
            let has_idle_cgroups = self.running.is_empty() && self.cgroups.has_spares();
            tokio::select! {
                Some(status) = self.reports.recv() => {
                    if let Some(attended) = self.running.get_mut(&status.attempt) {
                        attended.running.status = status.clone();
                        return Event::Changed(status);
                    }
                }
                Some(Ok(outcome)) = self.attendants.join_next() => {
                    self.fence.remove(outcome.attempt);
                    self.running.remove(&outcome.attempt);
                    self.ended.insert(outcome.attempt, outcome.clone());
                    return Event::Ended(outcome);
                }
                () = self.fence.next_look() => self.enforce_deadline(),
                () = sleep(limits::SPARE_CGROUP_LIFE), if has_idle_cgroups => {
                    self.cgroups.remove_spares();
                }
            }
        }
    }

    fn enforce_deadline(&mut self) {
        for (attempt, overdue) in self.fence.look() {
            self.stop_for(attempt, fence::reason(), overdue);
        }
    }

    fn stop_for(&self, attempt: AttemptKey, reason: v1::Ending, overdue: Duration) {
        self.tell(attempt, Input::Stop { reason, overdue });
    }

    fn tell(&self, attempt: AttemptKey, input: Input) {
        if let Some(attended) = self.running.get(&attempt) {
            attended.attendant.tell(input);
        }
    }
}
