//! Stays with one attempt, and does with plain processes what its lifecycle says.

use std::{
    collections::HashMap,
    pin::pin,
    rc::Rc,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use omega_proto::v1;
use tokio::{sync::mpsc, time::sleep_until};
use tokio_util::sync::CancellationToken;

use super::{
    examinee::Examinee,
    launch::Program,
    nursery::{Child, Nursery},
    output::{self, Lines},
    site::Site,
    start_failure::StartFailure,
};
use crate::{
    attempt::Outcome,
    cgroups::Cgroups,
    checks::{self, Verdict},
    driver::Status,
    lifecycle::{Action, Exit, Lifecycle},
};

/// What happens to an attempt. Processes go by their position in the task.
pub(super) enum Input {
    Retire,
    Stop { reason: v1::Ending, overdue: Duration },
    Started(usize),
    FailedToStart(usize, StartFailure),
    Judged(usize, Verdict),
    Exited(usize, Exit),
    Gone(usize),
}

pub(super) struct Attendant {
    pub site: Site,
    pub nursery: Rc<Nursery>,
    pub input: mpsc::UnboundedSender<Input>,
    pub report: mpsc::UnboundedSender<Status>,
}

impl Attendant {
    pub(super) async fn attend(
        self,
        inputs: mpsc::UnboundedReceiver<Input>,
        cgroups: Rc<Cgroups>,
    ) -> Outcome {
        let ending = self.live(inputs).await;
        self.site.close(ending, &cgroups).await
    }

    async fn live(&self, mut inputs: mpsc::UnboundedReceiver<Input>) -> v1::Ending {
        let mut life = Lifecycle::new(&self.site.launch.task, Instant::now());
        let (mut runs, mut handles) = (FuturesUnordered::new(), HashMap::new());
        let mut out_of_memory = pin!(self.site.watch_memory().fuse());
        let mut out_of_processes = pin!(self.site.watch_processes());
        loop {
            while let Ok(input) = inputs.try_recv() {
                input.apply(&mut life);
            }
            let now = Instant::now();
            while let Some(action) = life.step(now) {
                match action {
                    Action::Start(index) => match self.nursery.start(self.program(index)) {
                        Ok(child) => {
                            let checking = CancellationToken::new();
                            handles.insert(index, (child.tree, checking.clone()));
                            runs.push(self.follow(index, child, checking));
                        }
                        Err(why) => Input::FailedToStart(index, why).apply(&mut life),
                    },
                    Action::Stop(index, kill_at) => {
                        if let Some((tree, checking)) = handles.get(&index) {
                            checking.cancel();
                            self.nursery.stop(*tree, kill_at);
                        }
                    }
                    Action::Note(line) => self.site.log.borrow_mut().note(line),
                    Action::Report(status) => drop(self.report.send(status)),
                    Action::End(ending) => return ending,
                }
            }
            let due = life.due(now);
            tokio::select! {
                Some(input) = inputs.recv() => input.apply(&mut life),
                Some(()) = runs.next() => {}
                () = sleep_until(due.unwrap_or(now).into()), if due.is_some() => {}
                // Only v2 can kill the other processes by itself.
                reason = &mut out_of_memory => life.stop(reason, Duration::MAX, Instant::now()),
                never = &mut out_of_processes => match never {},
            }
        }
    }

    fn program(&self, index: usize) -> Program<'_> {
        Program { site: &self.site, process: &self.site.launch.task.processes[index], check: None }
    }

    /// Checks one run of a process and copies its output, until nothing is left of it.
    async fn follow(&self, index: usize, child: Child, checking: CancellationToken) {
        if let Err(error) = child.exec.result().await {
            child.gone.await.ok();
            return self.tell(Input::FailedToStart(index, self.program(index).explain(error)));
        }
        self.tell(Input::Started(index));
        let processes = &self.site.launch.task.processes;
        let process = &processes[index];
        let checks = async {
            if process.health != v1::Health::default() && process.kind() != v1::ProcessKind::Init {
                let judged = |verdict| self.tell(Input::Judged(index, verdict));
                let examinee = Examinee::new(&self.site, &self.nursery, process, judged);
                // Boxed, so that a task with no checks does not carry their state.
                let watch = Box::pin(checks::watch(&process.health, &examinee));
                checking.run_until_cancelled(watch).await;
            }
        };
        let end = async {
            if let Ok(exit) = child.exit.await {
                self.tell(Input::Exited(index, exit));
            }
            checking.cancel();
            child.gone.await.ok();
        };
        let mut lines = Lines::new((processes.len() > 1).then_some(&process.name));
        let copy =
            output::copy(&self.site.log, child.output, end, |log, bytes| lines.add(log, bytes));
        tokio::join!(checks, copy);
        lines.finish(&mut self.site.log.borrow_mut());
        self.tell(Input::Gone(index));
    }

    fn tell(&self, input: Input) {
        self.input.send(input).ok();
    }
}

impl Input {
    fn apply(self, life: &mut Lifecycle) {
        let now = Instant::now();
        match self {
            Self::Retire => life.retire(now),
            Self::Stop { reason, overdue } => life.stop(reason, overdue, now),
            Self::Started(index) => life.started(index, now),
            Self::FailedToStart(index, why) => {
                life.failed_to_start(index, why.cause(), &why.to_string(), now)
            }
            Self::Judged(index, verdict) => life.judged(index, verdict, now),
            Self::Exited(index, exit) => life.exited(index, exit, now),
            Self::Gone(index) => life.gone(index, now),
        }
    }
}
