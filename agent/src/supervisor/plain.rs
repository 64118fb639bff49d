//! Runs an attempt as plain processes.

use std::{cell::RefCell, rc::Rc, time::Instant};

use omega_proto::v1;
use tokio_util::sync::CancellationToken;

use super::{
    attendant::{Inbox, Input, Runner},
    examinee::Examinee,
    launch::Program,
    nursery::{Child, Nursery},
    output::{self, Lines, Log},
    site::Site,
    start_failure::StartFailure,
    trees::TreeId,
};
use crate::{attempt::Outcome, cgroups::Cgroups, checks, driver::Task};

pub(super) struct Plain {
    pub site: Site,
    pub nursery: Rc<Nursery>,
    pub cgroups: Rc<Cgroups>,
    pub attendant: Inbox,
}

impl Runner for Plain {
    /// Its processes, and what ends its checks.
    type Handle = (TreeId, CancellationToken);

    fn task(&self) -> &Task {
        &self.site.launch.task
    }

    fn log(&self) -> &RefCell<Log> {
        &self.site.log
    }

    fn start(
        &self,
        index: usize,
    ) -> Result<(Self::Handle, impl Future<Output = ()>), StartFailure> {
        let (child, checking) =
            (self.nursery.start(self.program(index))?, CancellationToken::new());
        Ok(((child.tree, checking.clone()), self.follow(index, child, checking)))
    }

    fn stop(&self, (tree, checking): &Self::Handle, kill_at: Instant) {
        checking.cancel();
        self.nursery.stop(*tree, kill_at);
    }

    async fn watch(&self) -> v1::Ending {
        tokio::select! {
            // Only v2 can kill the other processes by itself.
            reason = self.site.watch_memory() => reason,
            never = self.site.watch_processes() => match never {},
        }
    }

    async fn close(self, ending: v1::Ending) -> Outcome {
        self.site.close(ending, &self.cgroups).await
    }
}

impl Plain {
    fn program(&self, index: usize) -> Program<'_> {
        Program { site: &self.site, process: &self.task().processes[index], check: None }
    }

    /// Checks one run of a process and copies its output, until nothing is left of it.
    async fn follow(&self, index: usize, child: Child, checking: CancellationToken) {
        let tell = |input| self.attendant.tell(input);
        if let Err(error) = child.exec.result().await {
            child.gone.await.ok();
            return tell(Input::FailedToStart(index, self.program(index).explain(error)));
        }
        tell(Input::Started(index));
        let process = &self.task().processes[index];
        let checks = async {
            if process.health != v1::Health::default() && process.kind() != v1::ProcessKind::Init {
                let judged = |verdict| tell(Input::Judged(index, verdict));
                let examinee = Examinee::new(&self.site, &self.nursery, process, judged);
                // Boxed, so that a task with no checks does not carry their state.
                let watch = Box::pin(checks::watch(&process.health, &examinee));
                checking.run_until_cancelled(watch).await;
            }
        };
        let end = async {
            if let Ok(exit) = child.exit.await {
                tell(Input::Exited(index, exit));
            }
            checking.cancel();
            child.gone.await.ok();
        };
        let mut lines = Lines::new(self.task(), process);
        let copy = output::copy(self.log(), child.output, end, |log, bytes| lines.add(log, bytes));
        tokio::join!(checks, copy);
        lines.finish(&mut self.log().borrow_mut());
        tell(Input::Gone(index));
    }
}
