//! A cell that lasts for one benchmark: its folder, its processes and its background work.

mod members;
mod process;

use std::{
    collections::BTreeMap, fmt::Display, net::Ipv4Addr, path::PathBuf, process::Command,
    time::Duration,
};

use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    signal::Signal,
    statfs::{TMPFS_MAGIC, statfs},
};
use omega_client::{Client, Config};
use omega_proto::v1::{CreateTokenRequest, Role, Token};
use omega_schedulers::{Options, Scheduler};
use parking_lot::Mutex;
use process::Process;
use tempfile::TempDir;
use tokio::{
    net::TcpSocket,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result, limits::PATIENCE};

/// Between looks at whether a process or some background work has failed.
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Flags of a member whose schedulers the benchmark runs itself.
pub(crate) const STORE_ONLY: &[&str] = &["--schedulers", "none"];
/// The same, for nodes that are only registered and send no heartbeats.
pub(crate) const STORE_WITHOUT_AGENTS: &[&str] = &["--schedulers", "none", "--node-timeout", "24h"];

/// What a benchmark needs of the program that runs it.
pub struct Host {
    /// The `omega` binary.
    pub program: PathBuf,
    /// The folder to make a temporary one in. Its disk is the one whose syncs are measured.
    pub scratch: PathBuf,
    /// Is told of each step.
    pub progress: fn(&str),
}

pub(crate) struct Testbed<'a> {
    host: &'a Host,
    member_flags: &'a [&'a str],
    work: Mutex<JoinSet<Result<()>>>,
    /// The processes that are not members, by what messages call them.
    guests: Mutex<BTreeMap<String, Process>>,
    members: Mutex<BTreeMap<u64, Process>>,
    /// Bound and not listening, which keeps each port ours while its member is down.
    ports: Vec<TcpSocket>,
    folder: TempDir,
}

impl<'a> Testbed<'a> {
    /// Starts a cell and runs a benchmark on it, unless a part of the cell fails first.
    pub(crate) async fn run<T>(
        host: &'a Host,
        members: u32,
        member_flags: &'a [&'a str],
        benchmark: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let bed = Self::prepare(host, members, member_flags)?;
        let running = async {
            bed.start_members()?;
            bed.healthy().await?;
            benchmark(&bed).await
        };
        tokio::select! {
            result = running => result,
            failure = bed.failure() => Err(failure),
        }
    }

    fn prepare(host: &'a Host, members: u32, member_flags: &'a [&'a str]) -> Result<Self> {
        let scratch = host.scratch.display();
        let folder = std::path::absolute(&host.scratch)
            .and_then(|scratch| TempDir::with_prefix_in("omega-bench-", scratch))
            .map_err(|error| Error::Usage(format!("cannot make a folder in {scratch}: {error}")))?;
        if statfs(folder.path()).is_ok_and(|it| it.filesystem_type() == TMPFS_MAGIC) {
            tracing::warn!("{scratch} is in memory, so syncs are free; name a disk with --scratch");
        }
        // Members inherit the limit, and each node may have a connection.
        _ = getrlimit(Resource::RLIMIT_NOFILE)
            .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));

        let reserved = (0..members).map(|_| reserve_port()).collect::<Result<_, _>>();
        let (ports, addresses): (_, Vec<_>) =
            reserved.map_err(Error::cannot("find a free port"))?;
        omega_store::init(&folder.path().join("cell"), &addresses)
            .map_err(|error| Error::Failed(error.to_string()))?;
        let (work, guests, members) = Default::default();
        Ok(Self { host, member_flags, work, guests, members, ports, folder })
    }

    pub(crate) fn tell(&self, step: impl Display) {
        (self.host.progress)(&step.to_string());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `client`, `agent` or `scheduler`.
    pub(crate) fn config(&self, role: &str) -> Result<Config> {
        Ok(Config::read(&self.path(&format!("cell/{role}.toml")))?)
    }

    /// An admin's client, with a connection of its own.
    pub(crate) fn client(&self) -> Result<Client> {
        Ok(Client::new(self.config("client")?)?)
    }

    /// A configuration with a new token, which is good for these schedulers and no others.
    pub(crate) async fn scheduler_config(&self, scope: Vec<String>) -> Result<Config> {
        let name = format!("bench-{:012x}", rand::random::<u64>() >> 16);
        let token = Token { name, role: Role::Scheduler.into(), scope, ..Default::default() };
        let request = CreateTokenRequest { token: Some(token), ..Default::default() };
        let mut config = self.config("scheduler")?;
        config.token = self.client()?.create_token(request).await?.secret;
        Ok(config)
    }

    /// Runs work until the benchmark ends. If it fails, so does the benchmark.
    pub(crate) fn spawn(&self, work: impl Future<Output = Result<()>> + Send + 'static) {
        self.work.lock().spawn(work);
    }

    /// Runs an instance of a scheduler, on a connection and a mirror of its own.
    pub(crate) fn start_scheduler(
        &self,
        scheduler: impl Scheduler,
        config: Config,
        options: Options,
        stop: CancellationToken,
    ) {
        self.spawn(async move {
            let name = options.name.clone();
            let stop = stop.cancelled_owned();
            let running = omega_schedulers::run(scheduler, Client::new(config)?, options, stop);
            running.await.map_err(|error| Error::Failed(format!("{name} stopped: {error}")))
        });
    }

    /// The `omega` binary, with none of the caller's own credentials.
    pub(crate) fn omega(&self) -> Command {
        let mut command = Command::new(&self.host.program);
        command.env_remove("OMEGA_CONFIG").env_remove("OMEGA_TOKEN");
        command
    }

    /// Runs a process until the benchmark ends. If it ends sooner, the benchmark fails.
    pub(crate) fn start_guest(&self, title: &str, command: Command) -> Result<()> {
        let mut guests = self.guests.lock();
        let process = Process::start(command, &self.path(&format!("guest-{}.log", guests.len())));
        guests.insert(title.into(), process.map_err(Error::cannot(format!("start {title}")))?);
        Ok(())
    }

    /// What a guest last wrote, as the end of a message.
    pub(crate) fn last_output(&self, title: &str) -> String {
        self.guests.lock().get(title).map(Process::last_output).unwrap_or_default()
    }

    async fn failure(&self) -> Error {
        loop {
            sleep(CHECK_EVERY).await;
            if let Err(error) = self.check() {
                return error;
            }
        }
    }

    /// Fails if a process has ended, or background work has failed.
    pub(crate) fn check(&self) -> Result<()> {
        let (mut members, mut guests) = (self.members.lock(), self.guests.lock());
        let members = members.iter_mut().map(|(id, process)| (format!("member {id}"), process));
        let guests = guests.iter_mut().map(|(title, process)| (title.clone(), process));
        for (title, process) in members.chain(guests) {
            if let Some(ending) = process.ending() {
                return Err(Error::Failed(format!("{title} {ending}")));
            }
        }
        while let Some(ended) = self.work.lock().try_join_next() {
            ended.map_err(|error| Error::Failed(error.to_string()))??;
        }
        Ok(())
    }
}

/// Guests go before the members, so that they can say goodbye.
impl Drop for Testbed<'_> {
    fn drop(&mut self) {
        self.work.get_mut().abort_all();
        self.guests.get_mut().clear();
        self.members.get_mut().values().for_each(|member| member.signal(Signal::SIGKILL));
    }
}

fn reserve_port() -> std::io::Result<(TcpSocket, String)> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = socket.local_addr()?.to_string();
    Ok((socket, address))
}

/// Waits for a step that should not take long. `what` completes "gave up waiting until".
pub(crate) async fn patiently<T, E: Into<Error>>(
    what: &str,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let late = |_| Error::Failed(format!("gave up waiting until {what}"));
    timeout(PATIENCE, step).await.map_err(late)?.map_err(Into::into)
}
