//! Stays with one running attempt: copies its output, clears up after it, and says how it ended.

use std::{future, os::unix::process::ExitStatusExt};

use nix::libc::SIGKILL;
use omega_proto::v1::EndCause;
use tokio::{net::unix::pipe, sync::oneshot, task::spawn_blocking};

use super::{output::Log, scratch::Scratch, trees::Exit};
use crate::{
    attempt::{AttemptKey, Outcome},
    cgroups::Cgroup,
};

pub(super) struct Attendant {
    pub attempt: AttemptKey,
    pub log: Log,
    pub scratch: Scratch,
    pub cgroup: Option<Cgroup>,
}

impl Attendant {
    pub(super) async fn attend(
        mut self,
        output: pipe::Receiver,
        exited: oneshot::Receiver<Exit>,
    ) -> Outcome {
        let watch = async {
            match &self.cgroup {
                Some(cgroup) => cgroup.watch().await,
                None => future::pending().await,
            }
        };
        let exit = tokio::select! {
            exit = self.log.copy_until(output, exited) => exit,
            never = watch => match never {},
        };
        let outcome = match exit {
            Ok(exit) => self.outcome(exit),
            Err(_) => {
                Outcome::new(self.attempt, EndCause::Lost, "the node's supervisor lost track of it")
            }
        };
        self.scratch.remove().await;
        if let Some(cgroup) = self.cgroup {
            spawn_blocking(|| drop(cgroup)).await.ok();
        }
        outcome
    }

    fn outcome(&mut self, Exit { status, was_stopped }: Exit) -> Outcome {
        let out_of_memory = self.cgroup.as_ref().and_then(Cgroup::out_of_memory);
        if let Some(why) = out_of_memory.filter(|_| !was_stopped) {
            // The main process may have outlived the one that was killed, and even exited with 0.
            let mut outcome = Outcome::new(self.attempt, EndCause::Exited, &why.to_string());
            outcome.ending.signal = Some(SIGKILL);
            self.log.note(why);
            return outcome;
        }
        let mut outcome = match was_stopped {
            true => Outcome::new(self.attempt, EndCause::Lost, "its node stopped it"),
            false => Outcome::new(self.attempt, EndCause::Exited, ""),
        };
        (outcome.ending.exit_code, outcome.ending.signal) = (status.code(), status.signal());
        if status.success() && !was_stopped {
            outcome.result = self.scratch.result().unwrap_or_default();
        }
        outcome
    }
}
