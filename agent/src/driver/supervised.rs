//! The agent's end of the supervisor's socket. Processes and containers are both run from there.

use std::{
    future,
    io::{self, ErrorKind},
    os::unix::ffi::OsStrExt,
    path::{self, PathBuf},
    process::Stdio,
};

use omega_proto::v1;
use tokio::{io::AsyncReadExt, net::UnixStream, process::Child, time::timeout};
use tracing::warn;

use super::{Command, Driver, Event, Inventory, users::Users};
use crate::{
    cgroups::Home,
    error::{Context, Error},
    folder::{Folder, append_privately},
    limits,
    options::{OnShutdown, Options},
    supervisor::{
        link::Link,
        protocol::{self, Hello, Launch, Request, ToAgent, ToSupervisor},
    },
};

pub(crate) struct SupervisedDriver {
    folder: Folder,
    program: PathBuf,
    /// Where the container engine is, or empty.
    engine: String,
    users: Users,
    on_shutdown: OnShutdown,
    link: Option<Link<ToAgent, ToSupervisor>>,
    /// The supervisor, if this agent started it.
    child: Option<Child>,
    /// Why the supervisor cannot enforce every limit, if it cannot.
    unconfined: Option<String>,
    has_warned: bool,
}

impl SupervisedDriver {
    pub(crate) fn new(options: &Options, folder: &Folder) -> Result<Self, Error> {
        Ok(Self {
            folder: folder.clone(),
            program: path::absolute(&options.program).on_file("find", &options.program)?,
            engine: options.containers.as_ref().map(|it| it.engine.clone()).unwrap_or_default(),
            users: Users::new(&options.task_user, folder)?,
            on_shutdown: options.on_shutdown,
            link: None,
            child: None,
            unconfined: None,
            has_warned: false,
        })
    }

    async fn adopt_or_start(&mut self) -> io::Result<Inventory> {
        match self.greet().await {
            Err(error) if error.kind() != ErrorKind::Unsupported => {
                self.start().await?;
                self.greet().await
            }
            adopted => adopted,
        }
    }

    async fn greet(&mut self) -> io::Result<Inventory> {
        let mut link: Link<ToAgent, ToSupervisor> =
            Link::new(UnixStream::connect(self.folder.socket()).await?);
        link.send(
            Request::Hello(Hello { stop_when_gone: self.on_shutdown == OnShutdown::StopTasks })
                .into(),
        );
        let greeting = link.receive().await?.greeting.ok_or(ErrorKind::InvalidData)?;
        if greeting.version != protocol::VERSION {
            let why =
                "it is from another release; stop it with SIGTERM, which also stops its tasks";
            return Err(io::Error::new(ErrorKind::Unsupported, why));
        }
        self.link = Some(link);
        self.unconfined = greeting.unconfined;
        Ok(greeting.inventory)
    }

    /// Starts a supervisor, and waits for the byte by which it says that it is listening.
    async fn start(&mut self) -> io::Result<()> {
        // The supervisor must be born in the right cgroup. If that fails, its greeting says why.
        Home::prepare();
        let mut child = tokio::process::Command::new(&self.program)
            .arg("supervisor")
            .arg(self.folder.path())
            .env_clear()
            .envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)))
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(append_privately(&self.folder.supervisor_log())?)
            .spawn()
            .map_err(|error| {
                io::Error::other(format!("cannot run {}: {error}", self.program.display()))
            })?;
        let mut announcement = child.stdout.take().ok_or(ErrorKind::BrokenPipe)?;
        let child = self.child.insert(child);
        match announcement.read_u8().await {
            Ok(_) => Ok(()),
            Err(_) => Err(io::Error::other(format!("it ended at once ({})", child.wait().await?))),
        }
    }

    fn warn_once_if_unconfined(&mut self) {
        if let Some(why) = self.unconfined.as_ref().filter(|_| !self.has_warned) {
            warn!("some limits are not enforced: {why}; give the agent a cgroup of its own");
            self.has_warned = true;
        }
    }
}

impl Driver for SupervisedDriver {
    async fn connect(&mut self) -> Result<Inventory, Error> {
        let answer = timeout(limits::SUPERVISOR_PATIENCE, self.adopt_or_start()).await;
        answer
            .unwrap_or_else(|_| Err(io::Error::other("it does not answer")))
            .map_err(|cause| Error::Supervisor { cause, log: self.folder.supervisor_log() })
    }

    fn confines(&self) -> bool {
        self.unconfined.is_none()
    }

    fn send(&mut self, command: Command) -> Result<(), Error> {
        let request = match command {
            Command::Start(mut task) => {
                let mut user = None;
                if !task.is_contained() {
                    if task.limits != v1::Limits::default() {
                        self.warn_once_if_unconfined();
                    }
                    match self.users.of(&task.namespace, &task.unix_user)? {
                        Ok(found) => user = found,
                        Err(why) => _ = task.refusal.get_or_insert(why.to_string()),
                    }
                }
                let own_program = self.program.as_os_str().as_bytes().to_vec();
                let engine = self.engine.clone();
                Request::Start(Box::new(Launch { task: *task, user, own_program, engine }))
            }
            Command::Stop(attempt) => Request::Stop(attempt),
            Command::Retire(attempt) => Request::Retire(attempt),
            Command::Permit(until) => Request::Permit(until.as_millis()),
            Command::Release(attempt) => Request::Release(attempt),
        };
        if let Some(link) = &mut self.link {
            link.send(request.into());
        }
        Ok(())
    }

    async fn next(&mut self) -> Option<Event> {
        let Some(link) = &mut self.link else { return future::pending().await };
        while let Ok(message) = link.receive().await {
            if message.event.is_some() {
                return message.event;
            }
        }
        self.link = None;
        None
    }

    async fn close(self) {
        let Some(mut link) = self.link else { return };
        if self.on_shutdown == OnShutdown::LeaveTasks {
            return link.flush().await;
        }
        link.send(Request::Quit(()).into());
        while link.receive().await.is_ok() {}
        if let Some(mut child) = self.child {
            child.wait().await.ok();
        }
    }
}
