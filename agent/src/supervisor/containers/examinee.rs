//! A container, as its checks reach it.

use std::cell::RefCell;

use bollard::{exec::StartExecResults, models::ExecConfig};
use futures::StreamExt;
use tokio::time::sleep;

use super::{Contained, Ground};
use crate::{
    checks::{Failure, Ports, Subject, Verdict},
    engine::Trouble,
    limits,
    supervisor::attendant::Input,
};

pub(super) struct Examinee<'a> {
    pub attempt: &'a Contained,
    pub ground: &'a Ground,
    pub index: usize,
    pub id: &'a str,
    /// The runs of commands that were not seen to end. The engine has no way to kill one.
    pub unfinished: RefCell<Vec<String>>,
}

impl Examinee<'_> {
    async fn execute(&self, command: &[String]) -> Result<(i64, Vec<u8>), Trouble> {
        let engine = &self.ground.engine;
        let earlier = self.unfinished.borrow().clone();
        for run in earlier {
            if !matches!(self.exit_code(&run).await, Ok(None)) {
                self.unfinished.borrow_mut().retain(|other| *other != run);
            }
        }
        if self.unfinished.borrow().len() >= limits::HUNG_CHECKS {
            return Err(Trouble::Refused("too many earlier tries are still running".into()));
        }
        let settings = ExecConfig {
            cmd: Some(command.to_vec()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let run = engine.check(engine.api.create_exec(self.id, settings).await)?.id;
        let started = engine.check(engine.api.start_exec(&run, None).await)?;
        self.unfinished.borrow_mut().push(run.clone());
        let mut printed = Vec::new();
        if let StartExecResults::Attached { mut output, .. } = started {
            while let Some(Ok(piece)) = output.next().await {
                printed
                    .extend(piece.as_ref().iter().take(limits::CHECK_OUTPUT_BYTES - printed.len()));
            }
        }
        loop {
            if let Some(code) = self.exit_code(&run).await? {
                self.unfinished.borrow_mut().retain(|other| *other != run);
                return Ok((code, printed));
            }
            sleep(limits::RESCAN).await;
        }
    }

    async fn exit_code(&self, run: &str) -> Result<Option<i64>, Trouble> {
        let engine = &self.ground.engine;
        let found = engine.check(engine.api.inspect_exec(run).await)?;
        Ok(found.exit_code.filter(|_| found.running != Some(true)))
    }
}

impl Subject for Examinee<'_> {
    async fn ports(&self) -> &Ports {
        &self.ground.holder.ports
    }

    async fn until_it_can_run(&self) {
        while self.ground.engine.ping().await.is_err() {
            sleep(limits::ENGINE_LOOK).await;
        }
    }

    async fn run(&self, command: &[String]) -> Result<(), Failure> {
        match self.execute(command).await.map_err(|why| format!("cannot start: {why}"))? {
            (0, _) => Ok(()),
            (code, printed) => Err(Failure {
                cause: format!("exited with code {code}"),
                output: String::from_utf8_lossy(&printed).trim().into(),
            }),
        }
    }

    fn judged(&self, verdict: Verdict) {
        self.attempt.attendant.tell(Input::Judged(self.index, verdict));
    }

    fn note(&self, line: &str) {
        let task = &self.attempt.launch.task;
        self.attempt.log.borrow_mut().note_of(task, &task.processes[self.index], line);
    }
}
