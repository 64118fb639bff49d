//! Runs an attempt in containers.
//!
//! Each attempt has a holder, which owns the address and the ports that its other containers share.
//! The node's [`Yard`] has what all attempts share: a network, and the gateway on it.

mod calls;
mod examinee;
mod expansion;
mod helpers;
mod holder;
mod images;
mod network;
mod run;
mod settings;
mod volumes;
mod yard;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    future, mem,
    rc::Rc,
    time::{Duration, Instant},
};

use omega_proto::v1::{self, EndCause};
use tokio::{
    sync::{Mutex, SetOnce, watch},
    time::sleep,
};

pub(super) use self::yard::Yard;
use self::{holder::Holder, images::Image, volumes::Volumes, yard::Tenancy};
use super::{
    attendant::{Inbox, Input, Runner},
    output::Log,
    protocol::Launch,
    start_failure::StartFailure,
};
use crate::{
    attempt::{Outcome, ending, is_success},
    driver::Task,
    engine::{Engine, Trouble},
    limits,
};

const HOLDER_GONE: &str = "the container that held its address was stopped";

/// When a process is to be killed, once it has been told to stop.
type Deadline = watch::Receiver<Option<Instant>>;

pub(super) struct Contained {
    launch: Launch,
    log: RefCell<Log>,
    attendant: Inbox,
    tenancy: Tenancy,
    volumes: Volumes,
    /// Containers start one at a time. It holds whether the ground has been tried for.
    turn: Mutex<bool>,
    ground: SetOnce<Ground>,
    /// The containers that run, by their process's position.
    running: RefCell<HashMap<usize, String>>,
    /// How many containers it has had, which keeps their names apart.
    starts: Cell<u32>,
    /// An ending that the exit of a process would not explain.
    verdict: RefCell<Option<v1::Ending>>,
}

/// What must be there before the first process starts.
struct Ground {
    engine: Engine,
    /// One for each process.
    images: Vec<Image>,
    holder: Holder,
}

impl Contained {
    pub(super) fn prepare(
        mut launch: Launch,
        log: Log,
        yard: &Rc<Yard>,
        attendant: Inbox,
    ) -> Result<Self, StartFailure> {
        let (tenancy, files) = (yard.admit(&launch), mem::take(&mut launch.task.files));
        let volumes = Volumes::make(tenancy.folder(), &launch.task, &files)?;
        let (turn, ground, running, starts, verdict) = Default::default();
        let log = log.into();
        Ok(Self {
            launch,
            log,
            attendant,
            tenancy,
            volumes,
            turn,
            ground,
            running,
            starts,
            verdict,
        })
    }

    /// Nothing, if the attempt was stopped meanwhile or this has failed before. The caller has the turn.
    async fn ground(
        &self,
        was_tried: &mut bool,
        stop: &mut Deadline,
    ) -> Result<Option<&Ground>, StartFailure> {
        if !mem::replace(was_tried, true) {
            let fetching = async {
                let engine = self.reach_engine().await?;
                Ok::<_, StartFailure>((self.images(&engine).await?, engine))
            };
            // What follows makes containers, and must not be cut off half-way.
            let (images, engine) = tokio::select! {
                fetched = fetching => fetched?,
                _ = stop.wait_for(Option::is_some) => return Ok(None),
            };
            self.remark(None);
            let holder = Holder::start(&engine, &self.tenancy, &self.launch).await?;
            self.ground.set(Ground { engine, images, holder }).ok();
        }
        Ok(self.ground.get().filter(|_| stop.borrow().is_none()))
    }

    async fn reach_engine(&self) -> Result<Engine, Trouble> {
        let began = Instant::now();
        loop {
            let reached = async {
                let engine = self.tenancy.yard.engine()?;
                engine.ping().await.map(|()| engine)
            };
            match reached.await {
                Err(why) if began.elapsed() < limits::ENGINE_PATIENCE => {
                    self.remark(Some(why.to_string()))
                }
                reached => return reached,
            }
            sleep(limits::ENGINE_LOOK).await;
        }
    }

    fn remark(&self, remark: Option<String>) {
        self.attendant.tell(Input::Remark(remark));
    }

    /// Kills the attempt, and has it end in this way whatever its processes then do.
    fn condemn(&self, reason: v1::Ending) {
        if self.verdict.borrow().is_none() {
            self.log.borrow_mut().note(&reason.message);
            self.verdict.replace(Some(reason.clone()));
            self.attendant.tell(Input::Stop { reason, overdue: Duration::MAX });
        }
    }

    /// A container has ended unasked. If the engine or the holder has too, the task is not to blame.
    async fn blame_ground_if_gone(&self, Ground { engine, holder, .. }: &Ground) {
        let why = match engine.state(&holder.id).await {
            Err(why @ Trouble::Silent { .. }) => format!("its container stopped, and {why}"),
            Ok(state) if state.running != Some(true) && !holder.is_released() => HOLDER_GONE.into(),
            _ => return,
        };
        self.condemn(ending(EndCause::Lost, &why));
    }
}

impl Runner for Contained {
    type Handle = watch::Sender<Option<Instant>>;

    fn task(&self) -> &Task {
        &self.launch.task
    }

    fn log(&self) -> &RefCell<Log> {
        &self.log
    }

    fn start(
        &self,
        index: usize,
    ) -> Result<(Self::Handle, impl Future<Output = ()>), StartFailure> {
        let (handle, stop) = watch::channel(None);
        Ok((handle, self.run(index, stop)))
    }

    fn stop(&self, process: &Self::Handle, kill_at: Instant) {
        process.send_replace(Some(kill_at));
    }

    /// Containers that share the holder's processes die with it, even if the engine is not there.
    fn overdue(&self) {
        self.ground.get().into_iter().for_each(|ground| ground.holder.release());
    }

    async fn watch(&self) -> v1::Ending {
        let ground @ Ground { engine, holder, .. } = self.ground.wait().await;
        while engine.wait(&holder.id).await.is_err() {
            sleep(limits::ENGINE_LOOK).await;
        }
        if holder.is_released() {
            return future::pending().await;
        }
        self.blame_ground_if_gone(ground).await;
        ending(EndCause::Lost, HOLDER_GONE)
    }

    async fn close(self, ending: v1::Ending) -> Outcome {
        self.overdue();
        let ending = self.verdict.take().unwrap_or(ending);
        let result =
            is_success(&ending).then(|| self.volumes.result()).flatten().unwrap_or_default();
        self.tenancy.clear().await;
        Outcome { attempt: self.launch.task.attempt, ending, result }
    }
}

impl From<Trouble> for StartFailure {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Silent { .. } => Self::NoEngine(trouble.to_string()),
            Trouble::NotFound(why) | Trouble::Refused(why) => Self::Container(why),
        }
    }
}
