//! What a node has in the engine, and the removal of all of it that no attempt needs.
//!
//! Everything is labelled with a random id, which is on disk before the first thing is made. Nothing
//! without that label is ever touched.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    rc::Rc,
};

use bollard::query_parameters::{ListContainersOptions, ListNetworksOptions};
use futures::future::join_all;
use tokio::{
    sync::{MappedMutexGuard, Mutex, MutexGuard},
    task::{spawn_blocking, spawn_local},
    time::{sleep, timeout},
};

use super::{calls::filters, helpers::Helpers, images::Pulls, network::Network};
use crate::{
    attempt::AttemptKey,
    engine::{Engine, Trouble},
    folder::Folder,
    limits,
    supervisor::{protocol::Launch, roster::Roster, scratch::remove_all},
};

const YARD_LABEL: &str = "omega.yard";
const ATTEMPT_LABEL: &str = "omega.attempt";
/// Holds the id, the engine's address and the agent's binary, a line each.
const RECORD: &str = "yard";

pub(in crate::supervisor) struct Yard {
    pub(super) folder: Folder,
    pub(super) pulls: Pulls,
    pub(super) roster: Roster,
    /// From the first attempt until nothing is left.
    record: RefCell<Option<Record>>,
    tenants: RefCell<HashSet<AttemptKey>>,
    /// Whether there may be containers or folders of attempts that have ended.
    has_litter: Cell<bool>,
    /// Nothing is made while another has this.
    commons: Mutex<Option<Commons>>,
}

#[derive(Clone)]
struct Record {
    id: String,
    engine: String,
    program: PathBuf,
}

/// What the attempts share.
pub(super) struct Commons {
    pub helpers: Helpers,
    pub network: Option<Network>,
}

/// One attempt's right to have containers and a folder.
pub(super) struct Tenancy {
    pub yard: Rc<Yard>,
    attempt: AttemptKey,
    is_clear: Cell<bool>,
}

impl Yard {
    /// Starts to remove what the last supervisor has left, if anything.
    pub(in crate::supervisor) fn open(folder: &Folder) -> Rc<Self> {
        let (pulls, record, tenants, commons) = Default::default();
        let (folder, roster, has_litter) = (folder.clone(), Roster::new(folder), Cell::new(true));
        let yard = Rc::new(Self { folder, pulls, roster, record, tenants, has_litter, commons });
        yard.with_folders().for_each(|attempt| remove_all(&yard.folder_of(attempt)));
        let text = fs::read_to_string(yard.record_file()).unwrap_or_default();
        if let [id, engine, program] = Vec::from_iter(text.lines())[..] {
            yard.begin(Record { id: id.into(), engine: engine.into(), program: program.into() });
        }
        yard
    }

    fn record_file(&self) -> PathBuf {
        self.folder.containers().join(RECORD)
    }

    fn folder_of(&self, attempt: AttemptKey) -> PathBuf {
        self.folder.containers().join(attempt.to_string())
    }

    fn with_folders(&self) -> impl Iterator<Item = AttemptKey> {
        let folders = fs::read_dir(self.folder.containers()).into_iter().flatten().flatten();
        folders.filter_map(|folder| AttemptKey::parse(folder.file_name().to_str()?))
    }

    fn begin(self: &Rc<Self>, record: Record) {
        self.record.replace(Some(record));
        spawn_local(self.clone().keep());
    }

    pub(super) fn admit(self: &Rc<Self>, launch: &Launch) -> Tenancy {
        let (engine, program) =
            (launch.engine.clone(), OsStr::from_bytes(&launch.own_program).into());
        match self.record.take() {
            None => self.begin(Record {
                id: format!("{:012x}", rand::random::<u64>() >> 16),
                engine,
                program,
            }),
            // A new agent may name another binary, and another engine once the old one is not in use.
            Some(known) => {
                let engine = if self.tenants.borrow().is_empty() { engine } else { known.engine };
                self.record.replace(Some(Record { id: known.id, engine, program }));
            }
        }
        self.tenants.borrow_mut().insert(launch.task.attempt);
        Tenancy { yard: self.clone(), attempt: launch.task.attempt, is_clear: Cell::new(false) }
    }

    fn record(&self) -> Result<Record, Trouble> {
        self.record
            .borrow()
            .clone()
            .ok_or_else(|| Trouble::NotFound("the node has no containers".into()))
    }

    pub(super) fn engine(&self) -> Result<Engine, Trouble> {
        Engine::at(&self.record()?.engine)
    }

    /// What the names of its containers and its network start with.
    pub(super) fn name(&self) -> String {
        format!("omega-{}", self.record().map(|record| record.id).unwrap_or_default())
    }

    pub(super) fn labels(&self) -> HashMap<String, String> {
        self.record().map(|record| (YARD_LABEL.into(), record.id)).into_iter().collect()
    }

    /// This comes before anything is made in the engine.
    pub(super) async fn commons(
        &self,
        engine: &Engine,
    ) -> Result<MappedMutexGuard<'_, Commons>, Trouble> {
        let mut commons = self.commons.lock().await;
        let Record { id, engine: address, program } = self.record()?;
        let helpers = match &*commons {
            Some(Commons { helpers, .. }) if helpers.program == program => helpers.clone(),
            _ => {
                let text = format!("{id}\n{address}\n{}\n", program.display());
                self.folder.replace(&self.record_file(), text.as_bytes()).map_err(|error| {
                    Trouble::Refused(format!("cannot write to the data folder: {error}"))
                })?;
                Helpers::new(engine, &program).await?
            }
        };
        let network = commons.take().and_then(|old| old.network);
        Ok(MutexGuard::map(commons, |commons| commons.insert(Commons { helpers, network })))
    }

    /// Looks after the yard until it is empty. It waits one look for another attempt to come.
    async fn keep(self: Rc<Self>) {
        let mut was_idle = false;
        while self.record.borrow().is_some() {
            let is_idle = self.tenants.borrow().is_empty();
            // What fails now is tried again at the next look.
            if is_idle && was_idle { self.dismantle().await } else { self.tidy().await }.ok();
            was_idle = is_idle;
            if self.record.borrow().is_some() {
                sleep(limits::ENGINE_LOOK).await;
            }
        }
    }

    async fn tidy(&self) -> Result<(), Trouble> {
        let engine = self.engine()?;
        if self.has_litter.replace(false) {
            self.sweep(&engine).await.inspect_err(|_| self.has_litter.set(true))?;
        }
        if let Some(Commons { helpers, network: Some(network) }) = &mut *self.commons.lock().await {
            network.keep_gateway(&engine, self, helpers).await?;
        }
        Ok(())
    }

    /// Removes the containers and folders of attempts that have ended.
    async fn sweep(&self, engine: &Engine) -> Result<(), Trouble> {
        let has_ended = |attempt: &AttemptKey| !self.tenants.borrow().contains(attempt);
        self.remove_containers(engine, |attempt| attempt.as_ref().is_some_and(has_ended)).await?;
        for attempt in Vec::from_iter(self.with_folders().filter(has_ended)) {
            self.remove_folder(attempt).await?;
        }
        Ok(())
    }

    async fn dismantle(&self) -> Result<(), Trouble> {
        // An attempt can end before it has made anything, as when there is no engine.
        if self.record_file().exists() {
            let engine = self.engine()?;
            self.sweep(&engine).await?;
            let mut commons = self.commons.lock().await;
            if !self.tenants.borrow().is_empty() {
                return Ok(());
            }
            *commons = None;
            self.remove_containers(&engine, |_| true).await?;
            self.remove_networks(&engine).await?;
            fs::remove_file(self.record_file()).ok();
        }
        self.record.borrow_mut().take_if(|_| self.tenants.borrow().is_empty());
        Ok(())
    }

    /// If the engine is not there, the next supervisor does this.
    pub(in crate::supervisor) async fn close(&self) {
        timeout(limits::ENGINE_GREETING, self.dismantle()).await.ok();
    }

    fn selection(&self) -> Result<Option<HashMap<String, Vec<String>>>, Trouble> {
        Ok(filters([("label", format!("{YARD_LABEL}={}", self.record()?.id))]))
    }

    /// `goes` is asked with each container's attempt, if it has one.
    async fn remove_containers(
        &self,
        engine: &Engine,
        goes: impl Fn(Option<AttemptKey>) -> bool,
    ) -> Result<(), Trouble> {
        let options =
            ListContainersOptions { all: true, filters: self.selection()?, ..Default::default() };
        let all = engine.check(engine.api.list_containers(Some(options)).await)?;
        let ids = all.iter().filter_map(|container| {
            let attempt = container.labels.as_ref()?.get(ATTEMPT_LABEL);
            container.id.as_ref().filter(|_| goes(attempt.and_then(|it| AttemptKey::parse(it))))
        });
        join_all(ids.map(|id| engine.remove(id))).await.into_iter().collect()
    }

    async fn remove_networks(&self, engine: &Engine) -> Result<(), Trouble> {
        let options = ListNetworksOptions { filters: self.selection()? };
        for network in engine.check(engine.api.list_networks(Some(options)).await)? {
            engine.check(engine.api.remove_network(&network.id.unwrap_or_default()).await)?;
        }
        Ok(())
    }

    async fn remove_folder(&self, attempt: AttemptKey) -> Result<(), Trouble> {
        let folder = self.folder_of(attempt);
        remove(folder.clone()).await;
        if folder.exists() {
            let engine = self.engine()?;
            let helpers = self.commons(&engine).await?.helpers.clone();
            helpers.empty(&engine, self, &folder).await?;
            remove(folder).await;
        }
        Ok(())
    }
}

impl Tenancy {
    pub(super) fn folder(&self) -> PathBuf {
        self.yard.folder_of(self.attempt)
    }

    /// The name and the labels of one of its containers.
    pub(super) fn tag(&self, launch: &Launch, part: &str) -> (String, HashMap<String, String>) {
        let (task, mut labels) = (&launch.task, self.yard.labels());
        labels.insert(ATTEMPT_LABEL.into(), self.attempt.to_string());
        labels.insert("omega.namespace".into(), task.namespace.clone());
        labels.insert("omega.job".into(), task.job.clone());
        labels.insert("omega.task".into(), self.attempt.index.to_string());
        (format!("{}-{}-{}-{part}", self.yard.name(), task.job, self.attempt), labels)
    }

    /// Removes its containers and its folder. The yard tries again if the engine is not there.
    pub(super) async fn clear(&self) {
        let yard = &self.yard;
        let removing = async {
            yard.remove_containers(&yard.engine()?, |it| it == Some(self.attempt)).await?;
            yard.remove_folder(self.attempt).await
        };
        self.is_clear.set(matches!(timeout(limits::ENGINE_GREETING, removing).await, Ok(Ok(()))));
        // The folder holds secrets, so it goes whatever became of the containers.
        remove(self.folder()).await;
    }
}

async fn remove(folder: PathBuf) {
    spawn_blocking(move || remove_all(&folder)).await.ok();
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.yard.tenants.borrow_mut().remove(&self.attempt);
        self.yard.has_litter.update(|has| has || !self.is_clear.get());
    }
}
