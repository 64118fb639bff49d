//! One run of a process in a container, from its start until the container has been removed.

use std::{
    cell::Cell,
    fs, future,
    path::Path,
    pin::pin,
    time::{Instant, SystemTime},
};

use bollard::query_parameters::EventsOptions;
use futures::{FutureExt, StreamExt, future::FusedFuture};
use nix::unistd::Pid;
use omega_proto::v1::{self, ProcessKind};
use tokio::time::{sleep, sleep_until, timeout};

use super::{
    Contained, Deadline, Ground,
    calls::{KILLED, Output, filters},
    examinee::Examinee,
    settings::Plan,
    volumes::volume_of,
};
use crate::{
    attempt::killed_for_memory,
    cgroups::OutOfMemory,
    checks,
    engine::{Engine, Trouble},
    lifecycle::Exit,
    limits,
    supervisor::{attendant::Input, output::Lines, start_failure::StartFailure},
};

/// A container that has been started.
struct Run<'a> {
    attempt: &'a Contained,
    ground: &'a Ground,
    plan: Plan<'a>,
    index: usize,
    id: String,
    /// Just before it started.
    began: SystemTime,
    was_stopped: Cell<bool>,
}

impl Contained {
    pub(super) async fn run(&self, index: usize, mut stop: Deadline) {
        match self.start_container(index, &mut stop).await {
            Err(why) => return self.attendant.tell(Input::FailedToStart(index, why)),
            Ok(Some((run, output))) => run.follow(output, stop).await,
            Ok(None) => {}
        }
        self.attendant.tell(Input::Gone(index));
    }

    async fn start_container(
        &self,
        index: usize,
        stop: &mut Deadline,
    ) -> Result<Option<(Run<'_>, Output)>, StartFailure> {
        let mut turn = self.turn.lock().await;
        let (task, process) = (&self.launch.task, &self.launch.task.processes[index]);
        let ground = self.ground(&mut turn, stop).await?;
        let (Some(ground), Some(container)) = (ground, &process.container) else { return Ok(None) };
        let Ground { engine, images, holder } = ground;
        let plan = Plan {
            task,
            process,
            container,
            image: &images[index],
            holder,
            volumes: &self.volumes,
        };

        let part = format!("{}-{}", process.name, self.starts.replace(self.starts.get() + 1));
        let ((name, mut labels), began) =
            (self.tenancy.tag(&self.launch, &part), SystemTime::now());
        labels.insert("omega.process".into(), process.name.clone());
        let rivals = self.rivals(container);
        let starting = async {
            for rival in &rivals {
                pause(engine, rival).await?;
            }
            let mut settings = plan.settings()?;
            settings.labels = Some(labels);
            Ok::<_, StartFailure>(engine.launch(name, settings).await?)
        };
        let started = starting.await;
        for rival in &rivals {
            engine.api.unpause_container(rival).await.ok();
        }
        if started.is_err() {
            self.blame_ground_if_gone(ground).await;
        }
        let (id, output) = match started {
            Err(_) if holder.is_released() => return Ok(None),
            started => started?,
        };
        self.running.borrow_mut().insert(index, id.clone());
        let was_stopped = Cell::new(false);
        Ok(Some((Run { attempt: self, ground, plan, index, id, began, was_stopped }, output)))
    }

    /// The containers that must stand still while this one starts. If it mounts a part of a volume
    /// that the task can write to, any of them could have been given the means to swap that for a link.
    fn rivals(&self, container: &v1::Container) -> Vec<String> {
        let encloses = |theirs: &v1::Mount| {
            container.mounts.iter().any(|own| {
                volume_of(own).is_some_and(|volume| volume_of(theirs) == Some(volume))
                    && own.sub_path != theirs.sub_path
                    && Path::new(&own.sub_path).starts_with(&theirs.sub_path)
            })
        };
        let containers = self.launch.task.processes.iter().flat_map(|process| &process.container);
        let is_exposed =
            containers.flat_map(|it| &it.mounts).filter(|it| !it.read_only).any(encloses);
        self.running.borrow().values().filter(|_| is_exposed).cloned().collect()
    }
}

/// One that has just exited needs no pause.
async fn pause(engine: &Engine, id: &str) -> Result<(), Trouble> {
    let Err(why) = engine.check(engine.api.pause_container(id).await) else { return Ok(()) };
    timeout(limits::ENGINE_LOOK, engine.wait(id)).await.unwrap_or(Err(why)).map(drop)
}

impl Run<'_> {
    async fn follow(&self, output: Output, stop: Deadline) {
        let (attempt, engine) = (self.attempt, &self.ground.engine);
        attempt.attendant.tell(Input::Started(self.index));
        let pid = self.pid().await;
        let _entry =
            pid.and_then(|pid| attempt.tenancy.yard.roster.enter(self.plan.task.attempt, pid));
        let mut lines = Lines::new(self.plan.task, self.plan.process);
        let mut memory = pin!(self.watch_memory().fuse());
        let mut exiting = Box::pin(async {
            tokio::select! {
                code = self.exit_code(output, &mut lines, pid) => code,
                () = self.signal(stop.clone()) => KILLED,
                () = self.check(stop.clone()) => future::pending().await,
            }
        });
        let code = loop {
            tokio::select! {
                code = &mut exiting => break code,
                () = &mut memory => {}
            }
        };
        drop(exiting);
        lines.finish(&mut attempt.log.borrow_mut());

        let was_stopped = self.was_stopped.get();
        // An engine that stops sends SIGTERM, on which a program may well exit with 0.
        if !was_stopped {
            attempt.blame_ground_if_gone(self.ground).await;
        }
        if code != 0 && !was_stopped && attempt.verdict.borrow().is_none() {
            self.explain_death(code, memory).await;
        }
        let exit = Exit { code: Some(code), signal: None, was_stopped };
        attempt.attendant.tell(Input::Exited(self.index, exit));
        // If it fails, the attempt's end sees to it.
        timeout(limits::ENGINE_GREETING, engine.remove(&self.id)).await.ok();
        attempt.running.borrow_mut().remove(&self.index);
    }

    /// News of the cause can come after the death.
    async fn explain_death(&self, code: i32, mut memory: impl FusedFuture<Output = ()> + Unpin) {
        let Ground { engine, holder, .. } = self.ground;
        let patience = if code == KILLED { limits::LATE_NEWS } else { limits::RESCAN };
        if self.plan.limits().memory_bytes.is_some() && !memory.is_terminated() {
            // Podman sends no event.
            match engine.state(&self.id).await.is_ok_and(|state| state.oom_killed == Some(true)) {
                true => self.ran_out_of_memory(),
                false => _ = timeout(patience, &mut memory).await,
            }
        }
        if self.plan.shares_processes() && timeout(patience, engine.wait(&holder.id)).await.is_ok()
        {
            self.attempt.blame_ground_if_gone(self.ground).await;
        }
    }

    /// Its first process, if the engine's numbers mean the same here.
    async fn pid(&self) -> Option<Pid> {
        let pid = self.ground.engine.state(&self.id).await.ok()?.pid?;
        Some(Pid::from_raw(pid.try_into().ok()?)).filter(|&pid| self.is_own(pid))
    }

    fn is_own(&self, pid: Pid) -> bool {
        fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|it| it.contains(&self.id))
    }

    /// Copies its output until it has exited. A container can outlive its engine, so this outlasts one.
    async fn exit_code(&self, mut output: Output, lines: &mut Lines, pid: Option<Pid>) -> i32 {
        let (attempt, engine) = (self.attempt, &self.ground.engine);
        loop {
            let mut copying = pin!(self.copy(output, lines).fuse());
            let mut waiting = pin!(engine.wait(&self.id));
            let waited = tokio::select! {
                waited = &mut waiting => {
                    timeout(limits::LATE_OUTPUT, copying).await.ok();
                    waited
                }
                () = &mut copying => waiting.await,
            };
            let mut why = match waited {
                Ok(code) => return code,
                Err(why) => why,
            };
            output = loop {
                if pid.is_some_and(|pid| !self.is_own(pid)) && engine.ping().await.is_err() {
                    return KILLED;
                }
                attempt.remark(Some(why.to_string()));
                sleep(limits::ENGINE_LOOK).await;
                match engine.attach(&self.id).await {
                    Ok(output) => break output,
                    Err(silent @ Trouble::Silent { .. }) => why = silent,
                    Err(_) => break futures::stream::empty().boxed(),
                }
            };
            attempt.remark(None);
        }
    }

    async fn copy(&self, mut output: Output, lines: &mut Lines) {
        while let Some(Ok(piece)) = output.next().await {
            let hold = {
                let mut log = self.attempt.log.borrow_mut();
                lines.add(&mut log, piece.as_ref());
                log.count_piece(piece.as_ref().len())
            };
            if let Some(until) = hold {
                sleep_until(until.into()).await;
            }
        }
    }

    /// Stops it when told to. It returns only if the engine is not there to kill it.
    async fn signal(&self, mut stop: Deadline) {
        let engine = &self.ground.engine;
        let Ok(Some(mut kill_at)) = stop.wait_for(Option::is_some).await.map(|at| *at) else {
            return future::pending().await;
        };
        self.was_stopped.set(true);
        let mut warning = pin!(engine.signal(&self.id, &self.plan.image.stop_signal).fuse());
        while Instant::now() < kill_at {
            tokio::select! {
                _ = &mut warning => {}
                Ok(()) = stop.changed() => kill_at = stop.borrow().unwrap_or(kill_at),
                () = sleep_until(kill_at.into()) => {}
            }
        }
        loop {
            let killed = timeout(limits::ENGINE_GREETING, engine.signal(&self.id, "SIGKILL")).await;
            let is_silent = matches!(killed, Err(_) | Ok(Err(Trouble::Silent { .. })));
            if is_silent && kill_at.elapsed() > limits::ENGINE_PATIENCE {
                return;
            }
            sleep(limits::ENGINE_LOOK).await;
        }
    }

    /// Runs its checks until it is told to stop. It does not return.
    async fn check(&self, mut stop: Deadline) {
        let (process, unfinished) = (self.plan.process, Default::default());
        if process.kind() != ProcessKind::Init {
            let Self { attempt, ground, index, .. } = *self;
            let examinee = Examinee { attempt, ground, index, id: &self.id, unfinished };
            tokio::select! {
                () = checks::watch(&process.health, &examinee) => {}
                _ = stop.wait_for(Option::is_some) => {}
            }
        }
        future::pending().await
    }

    /// Returns once the kernel has killed any of its processes for memory, and ends the attempt.
    async fn watch_memory(&self) {
        if self.plan.limits().memory_bytes.is_none() {
            return future::pending().await;
        }
        let since = self.began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let filters = filters([("container", self.id.clone()), ("event", "oom".into())]);
        let options = EventsOptions { since: Some(since.to_string()), until: None, filters };
        while !matches!(
            self.ground.engine.api.events(Some(options.clone())).next().await,
            Some(Ok(_))
        ) {
            sleep(limits::ENGINE_LOOK).await;
        }
        self.ran_out_of_memory();
    }

    fn ran_out_of_memory(&self) {
        let limit_bytes = self.plan.limits().memory_bytes.unwrap_or_default();
        let (process, mut why) = (self.plan.process, OutOfMemory { limit_bytes }.to_string());
        if self.plan.task.processes.len() > 1 {
            why = format!("{}: {why}", process.name);
        }
        // A sidecar that dies is started again.
        match process.kind() {
            ProcessKind::Sidecar => self.attempt.log.borrow_mut().note(why),
            _ => self.attempt.condemn(killed_for_memory(&why)),
        }
    }
}
