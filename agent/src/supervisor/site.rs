//! What the plain processes of one attempt share: a user, a scratch folder, a cgroup and a log.

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    future, mem,
};

use omega_proto::v1::{self, EndCause};
use tokio::{task::spawn_blocking, time::sleep};
use tokio_util::task::TaskTracker;

use super::{
    output::Log,
    protocol::Launch,
    scratch::{Scratch, ScratchRoot},
    start_failure::{NodeFault, StartFailure},
};
use crate::{
    attempt::{Outcome, clip, is_success, killed_for_memory},
    cgroups::{Cgroup, Cgroups, OutOfProcesses},
    limits,
};

pub(super) struct Site {
    pub launch: Launch,
    pub log: RefCell<Log>,
    pub scratch: Scratch,
    pub cgroup: Cgroup,
    /// Counts its trees of processes, those of checks among them.
    pub trees: TaskTracker,
    has_noted_cap: Cell<bool>,
}

impl Site {
    pub(super) fn prepare(
        mut launch: Launch,
        mut log: Log,
        scratch: &ScratchRoot,
        cgroups: &Cgroups,
    ) -> Result<Self, StartFailure> {
        let Launch { task, user, .. } = &mut launch;
        let scratch = scratch.make(task.attempt, user.as_ref()).map_err(NodeFault::Scratch)?;
        scratch.furnish(&mem::take(&mut task.files), &task.peers, user.as_ref())?;
        let cgroup = cgroups.create(task.attempt, task.limits).map_err(NodeFault::Cgroup)?;
        cgroups.unenforced(task.limits).iter().for_each(|line| log.note(line));
        let (trees, has_noted_cap) = (TaskTracker::new(), Cell::new(false));
        Ok(Self { launch, log: log.into(), scratch, cgroup, trees, has_noted_cap })
    }

    /// Returns once the kernel has killed a process of the task for memory.
    pub(super) async fn watch_memory(&self) -> v1::Ending {
        while self.cgroup.limits_memory() {
            sleep(limits::MEMORY_LOOK).await;
            if let Some(ending) = self.out_of_memory() {
                return ending;
            }
        }
        future::pending().await
    }

    pub(super) async fn watch_processes(&self) -> Infallible {
        while self.cgroup.limits_processes() && !self.has_noted_cap.get() {
            sleep(limits::PROCESSES_LOOK).await;
            self.out_of_processes();
        }
        future::pending().await
    }

    fn out_of_memory(&self) -> Option<v1::Ending> {
        self.cgroup.out_of_memory().map(|why| killed_for_memory(&why.to_string()))
    }

    /// The first time, it also says so in the log.
    fn out_of_processes(&self) -> Option<OutOfProcesses> {
        let why = self.cgroup.out_of_processes()?;
        if !self.has_noted_cap.replace(true) {
            self.log.borrow_mut().note(&why);
        }
        Some(why)
    }

    /// Adds to an ending what the limits had to do with it, and clears up.
    pub(super) async fn close(self, mut ending: v1::Ending, cgroups: &Cgroups) -> Outcome {
        self.trees.close();
        self.trees.wait().await;
        // A main process may have outlived the one that was killed, and even exited with 0.
        if let Some(killed) = self.out_of_memory().filter(|_| ending.cause() != EndCause::Lost) {
            self.log.borrow_mut().note(&killed.message);
            ending = killed;
        }
        let succeeded = is_success(&ending);
        let capped = self.out_of_processes();
        if let Some(why) = capped.as_ref().filter(|_| !succeeded) {
            let separator = if ending.message.is_empty() { "" } else { "; " };
            ending.message = clip(&format!("{}{separator}{why}", ending.message)).into();
        }
        let result = succeeded.then(|| self.scratch.result()).flatten().unwrap_or_default();

        // What is left in the cgroup must die before the folder that it could write to goes.
        let unwanted = if capped.is_some() { Some(self.cgroup) } else { cgroups.keep(self.cgroup) };
        if let Some(cgroup) = unwanted {
            spawn_blocking(|| drop(cgroup)).await.ok();
        }
        self.scratch.remove().await;
        Outcome { attempt: self.launch.task.attempt, ending, result }
    }
}
