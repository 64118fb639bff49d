//! Stays with one attempt, and has its runner do what its lifecycle says.

use std::{
    cell::RefCell,
    collections::HashMap,
    pin::pin,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use omega_proto::v1;
use tokio::{sync::mpsc, time::sleep_until};

use super::{output::Log, start_failure::StartFailure};
use crate::{
    attempt::Outcome,
    checks::Verdict,
    driver::{Status, Task},
    lifecycle::{Action, Exit, Lifecycle},
};

/// Runs the processes of one attempt, plain or in containers. They go by their position in the task.
pub(super) trait Runner {
    /// What it takes to stop one run of a process.
    type Handle;

    fn task(&self) -> &Task;

    fn log(&self) -> &RefCell<Log>;

    /// The future follows the process until nothing is left of it, and tells the attendant.
    fn start(&self, index: usize)
    -> Result<(Self::Handle, impl Future<Output = ()>), StartFailure>;

    /// As [`Action::Stop`].
    fn stop(&self, process: &Self::Handle, kill_at: Instant);

    /// The attempt's grace is over.
    fn overdue(&self) {}

    /// Returns if the whole attempt must be killed at once, with the reason.
    async fn watch(&self) -> v1::Ending;

    /// Clears up.
    async fn close(self, ending: v1::Ending) -> Outcome;
}

/// What happens to an attempt.
pub(super) enum Input {
    Retire,
    Stop { reason: v1::Ending, overdue: Duration },
    Remark(Option<String>),
    Started(usize),
    FailedToStart(usize, StartFailure),
    Judged(usize, Verdict),
    Exited(usize, Exit),
    Gone(usize),
}

/// The way to an attendant.
#[derive(Clone)]
pub(super) struct Inbox(mpsc::UnboundedSender<Input>);

impl Inbox {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Input>) {
        let (sender, inputs) = mpsc::unbounded_channel();
        (Self(sender), inputs)
    }

    /// The attendant may be clearing up already, and then it does not matter.
    pub(super) fn tell(&self, input: Input) {
        self.0.send(input).ok();
    }
}

pub(super) async fn attend(
    runner: impl Runner,
    inputs: mpsc::UnboundedReceiver<Input>,
    report: mpsc::UnboundedSender<Status>,
) -> Outcome {
    let ending = live(&runner, inputs, report).await;
    runner.close(ending).await
}

async fn live(
    runner: &impl Runner,
    mut inputs: mpsc::UnboundedReceiver<Input>,
    report: mpsc::UnboundedSender<Status>,
) -> v1::Ending {
    let mut life = Lifecycle::new(runner.task(), Instant::now());
    let (mut runs, mut handles) = (FuturesUnordered::new(), HashMap::new());
    let mut doom = pin!(runner.watch().fuse());
    loop {
        while let Ok(input) = inputs.try_recv() {
            input.apply(&mut life);
        }
        let now = Instant::now();
        while let Some(action) = life.step(now) {
            match action {
                Action::Start(index) => match runner.start(index) {
                    Ok((handle, run)) => {
                        handles.insert(index, handle);
                        runs.push(run);
                    }
                    Err(why) => Input::FailedToStart(index, why).apply(&mut life),
                },
                Action::Stop(index, kill_at) => {
                    handles.get(&index).into_iter().for_each(|it| runner.stop(it, kill_at));
                }
                Action::Note(line) => runner.log().borrow_mut().note(line),
                Action::Report(status) => drop(report.send(status)),
                Action::End(ending) => return ending,
            }
        }
        if life.is_overdue(now) {
            runner.overdue();
        }
        let due = life.due(now);
        tokio::select! {
            Some(input) = inputs.recv() => input.apply(&mut life),
            Some(()) = runs.next() => {}
            () = sleep_until(due.unwrap_or(now).into()), if due.is_some() => {}
            reason = &mut doom => life.stop(reason, Duration::MAX, Instant::now()),
        }
    }
}

impl Input {
    fn apply(self, life: &mut Lifecycle) {
        let now = Instant::now();
        match self {
            Self::Retire => life.retire(now),
            Self::Stop { reason, overdue } => life.stop(reason, overdue, now),
            Self::Remark(remark) => life.remark(remark),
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
