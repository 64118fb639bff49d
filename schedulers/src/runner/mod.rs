//! Connects a scheduler to a live cell, and keeps it connected.

mod activity;
mod desk;
mod metrics;
mod program;
mod session;

use std::{convert::Infallible, io, time::Duration};

use activity::Timesheet;
use desk::Desk;
use omega_client::{Client, Mirror};
use omega_proto::v1::{Reason, RegisterSchedulerRequest, ResignRequest, SchedulerSession};
pub use program::main;
use session::Session;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, info, info_span, warn};

use crate::{Planner, Scheduler, Settings};

/// The wait before a call is repeated or a new session begins. The client has its own, shorter.
const PAUSE: Duration = Duration::from_millis(250);
/// An instance that cannot resign in this time leaves its lease to run out.
const RESIGN_WITHIN: Duration = Duration::from_secs(1);

/// Which instance of which scheduler to run. Start from [`Options::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The name that jobs ask for.
    pub name: String,
    /// Tells this instance from the others of that name. One that restarts under the same name
    /// has its jobs back at once; two that run under one name keep replacing each other.
    pub instance: String,
    /// How its transactions are made.
    pub settings: Settings,
    /// The seed of its random source.
    pub seed: u64,
    /// For experiments: how long it is kept from seeing each change to the cell. Zero unless set.
    #[doc(hidden)]
    pub staleness: Duration,
}

impl Options {
    /// A random instance name and seed, and the default settings.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            instance: format!("instance-{:08x}", rand::random::<u32>()),
            settings: Settings::default(),
            seed: rand::random(),
            staleness: Duration::ZERO,
        }
    }
}

/// Why a scheduler cannot run. Faults that pass, such as a cell that is down, are waited out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The token is unknown, revoked, or not allowed to act as this scheduler.
    #[error(
        "the cell refused the token: {0}; an admin can make one with \
         `omega token create NAME --role scheduler --scope SCHEDULER --write FILE`"
    )]
    Denied(omega_client::Error),
    /// The configuration, the scheduler's name or the instance's name is wrong.
    #[error(transparent)]
    Client(omega_client::Error),
    /// The machine would not give it a thread or a signal handler.
    #[error("cannot start the scheduler: {0}")]
    Start(#[from] io::Error),
    /// The planning thread has ended, by a fault outside the scheduler's own method.
    #[error("the scheduler's planning thread has stopped")]
    PlannerStopped,
}

impl From<omega_client::Error> for Error {
    fn from(error: omega_client::Error) -> Self {
        match error.reason() {
            Reason::Unauthenticated | Reason::Forbidden => Self::Denied(error),
            _ => Self::Client(error),
        }
    }
}

/// Runs one instance of a scheduler until `stop` completes, and then resigns.
///
/// It registers, mirrors the cell, renews its lease and commits. It waits for a cell that is down
/// or paused, and registers again when its session ends. The scheduler runs on a thread of its own.
/// It must be called in a Tokio runtime.
///
/// ```no_run
/// # async fn example() -> Result<(), omega_schedulers::Error> {
/// use omega_schedulers::{Options, built_in, omega_client::{Client, Config}, run};
///
/// let scheduler = built_in("batch").expect("batch is built in");
/// let client = Client::new(Config::find(None)?)?;
/// let mut options = Options::new("packer");
/// options.settings.alternates = 0;
/// run(scheduler, client, options, std::future::pending()).await
/// # }
/// ```
pub async fn run(
    scheduler: impl Scheduler,
    client: Client,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let planner = Planner::new(Box::new(scheduler), options.settings.clone(), options.seed);
    let desk = Desk::open(&options.name, planner)?;
    let span = info_span!("scheduler", name = options.name, instance = options.instance);
    let mut session = None;
    let serving = serve(&client, &options, &desk, &mut session).instrument(span);
    let result = tokio::select! {
        biased;
        () = stop => Ok(()),
        Err(error) = serving => Err(error),
    };
    if session.is_some() {
        _ = timeout(RESIGN_WITHIN, client.resign(ResignRequest { session })).await;
    }
    result
}

/// Serves one session after another. `current` is the one to resign from.
async fn serve(
    client: &Client,
    options: &Options,
    desk: &Desk,
    current: &mut Option<SchedulerSession>,
) -> Result<Infallible, Error> {
    // Loading a large cell could outlast a lease, so the mirror comes first.
    let mut mirror = persist("read the cell", || Mirror::start(client.clone())).await?;
    if !options.staleness.is_zero() {
        mirror = mirror.lagging(options.staleness);
    }
    let request = RegisterSchedulerRequest {
        scheduler: options.name.clone(),
        instance: options.instance.clone(),
        ..Default::default()
    };
    loop {
        let response = persist("register", || client.register_scheduler(request.clone())).await?;
        let id = current.insert(response.session.unwrap_or_default());
        info!("registered");
        let lease = Duration::from_millis(response.lease_ms);
        let session = Session { id, lease, client, timesheet: Timesheet::new() };
        match session.serve(&mut mirror, desk).await {
            Error::Client(error @ omega_client::Error::Refused(_)) => {
                // A mirror that has failed stays failed, whatever the session.
                mirror.until(|_| true).await?;
                warn!("starts a new session: {error}");
                sleep(PAUSE).await;
            }
            fatal => return Err(fatal),
        }
    }
}

/// Repeats a call for as long as it fails in a way that can pass.
async fn persist<T, F>(purpose: &str, call: impl Fn() -> F) -> Result<T, omega_client::Error>
where
    F: Future<Output = Result<T, omega_client::Error>>,
{
    let mut has_warned = false;
    loop {
        match call().await {
            Err(error) if error.is_transient() => {
                if !std::mem::replace(&mut has_warned, true) {
                    warn!("keeps trying to {purpose}: {error}");
                }
                sleep(PAUSE).await;
            }
            answer => return answer,
        }
    }
}
