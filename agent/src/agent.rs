//! The agent's loop: gathers inputs, asks for decisions, syncs the journal, and then acts.

use std::{convert::Infallible, mem, panic, sync::Arc, time::Instant};

use futures::FutureExt;
use omega_client::Client;
use omega_proto::v1::{self, Reason};
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, watch},
    task::{JoinError, spawn_blocking},
    time::sleep_until,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::warn;

use crate::{
    decisions::{Decisions, Effects, Stale},
    driver::{Driver, Event, SupervisedDriver},
    engine,
    error::{Context, Error},
    folder::Folder,
    journal::{Entry, Journal},
    limits,
    logs::Logs,
    options::{OnShutdown, Options},
    proxy::Proxy,
    reporter::Reporter,
    session::{News, Session},
};

/// Marks a node that does not enforce all of tasks' limits.
const UNCONFINED_LABEL: &str = "omega/unconfined";

/// Runs one node until `shutdown` is cancelled. It waits for a store that is down, for ever.
///
/// # Errors
///
/// If the data folder or the supervisor cannot be used, or the store will not have the node. The
/// tasks are then stopped or left as [`Options::on_shutdown`] says.
pub async fn run(
    options: Options,
    client: Client,
    shutdown: CancellationToken,
) -> Result<(), Error> {
    let folder = Folder::open(&options.data_dir)?;
    let _lock = folder.lock_for_agent()?;
    let driver = SupervisedDriver::new(&options, &folder)?;
    // The journal comes first, as its format version is that of the whole folder.
    let opening =
        spawn_blocking(move || Ok::<_, Error>((Journal::open(&folder)?, folder.key()?, folder)));
    let (journal, key, folder) = joined(opening.await)?;
    let ledger = journal.ledger().clone();
    let logs = Logs::open(&folder, |attempt| ledger.started.contains_key(&attempt))?;

    let (sender, news) = mpsc::channel(limits::NEWS_QUEUED);
    let cell_id = ledger.cell.as_ref().map(|cell| cell.id.clone());
    let (needs_acknowledgements, asks) = watch::channel(false);
    let mut node = options.node;
    let (engine, _lookout) = engine::look_out(options.containers.clone()).await;
    let mut proxy = Proxy::new(options.expose_on.clone(), &node.address);
    if options.containers.is_some() {
        proxy.serve_names(folder.clone());
    }
    let mut session = Session {
        client: client.clone(),
        node: node.clone(),
        engine,
        proxy,
        key,
        folder,
        cell_id,
        news: sender,
        asks,
    };
    node.containers = options.containers.map(|it| it.driver().into());
    let mut agent = Agent {
        decisions: Decisions::new(node, ledger).with_gpu_devices(options.gpu_devices),
        journal: Arc::new(Mutex::new(journal)),
        driver,
        logs,
        reporter: Reporter::new(client),
        news,
        hang_up: CancellationToken::new(),
        needs_acknowledgements,
    };
    agent.connect().await?;
    if !agent.driver.confines() {
        session.node.labels.insert(UNCONFINED_LABEL.into(), "true".into());
    }
    let session = AbortOnDropHandle::new(tokio::spawn(session.keep()));
    let served = agent.serve(session, shutdown, options.on_shutdown).await;
    agent.driver.close().await;
    if served.is_ok() && options.on_shutdown == OnShutdown::StopTasks {
        agent.reporter.leave(&mut agent.decisions.outbox).await;
    }
    served
}

struct Agent<D> {
    decisions: Decisions,
    /// Shared only with the thread that is syncing it.
    journal: Arc<Mutex<Journal>>,
    driver: D,
    logs: Logs,
    reporter: Reporter,
    news: mpsc::Receiver<News>,
    /// Ends the current stream, so that the session attaches again.
    hang_up: CancellationToken,
    needs_acknowledgements: watch::Sender<bool>,
}

impl<D: Driver> Agent<D> {
    async fn serve(
        &mut self,
        mut session: AbortOnDropHandle<Result<Infallible, Error>>,
        shutdown: CancellationToken,
        on_shutdown: OnShutdown,
    ) -> Result<(), Error> {
        let mut is_leaving = false;
        loop {
            self.gather().await?;
            self.act().await?;
            if !is_leaving {
                self.reporter.send(&self.decisions.outbox, self.decisions.live().len());
            } else if self.decisions.live().len() == 0 {
                return Ok(());
            }
            let due = self.decisions.due();
            tokio::select! {
                event = self.driver.next() => self.observe(event).await?,
                Some(news) = self.news.recv() => self.hear(news),
                delivery = self.reporter.delivery() => match delivery {
                    Ok(reports) => self.decisions.outbox.delivered(&reports),
                    Err(Reason::SessionEnded) => self.hang_up.cancel(),
                    Err(_) => {}
                },
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {}
                refused = &mut session => return joined(refused).map(|never| match never {}),
                () = shutdown.cancelled(), if !is_leaving => match on_shutdown {
                    OnShutdown::LeaveTasks => return Ok(()),
                    OnShutdown::StopTasks => {
                        is_leaving = true;
                        self.decisions.leave();
                    }
                },
            }
        }
    }

    /// Takes in what arrived during the last sync, so that it shares the next.
    async fn gather(&mut self) -> Result<(), Error> {
        for _ in 0..limits::INPUTS_PER_TURN {
            let Ok(news) = self.news.try_recv() else { break };
            self.hear(news);
        }
        for _ in 0..limits::INPUTS_PER_TURN {
            let Some(event) = self.driver.next().now_or_never() else { break };
            self.observe(event).await?;
        }
        Ok(())
    }

    async fn act(&mut self) -> Result<(), Error> {
        let Effects { entries, commands } = self.decisions.settle(Instant::now());
        let needs = self.decisions.needs_acknowledgements();
        self.needs_acknowledgements.send_if_modified(|known| mem::replace(known, needs) != needs);
        for entry in &entries {
            match entry {
                Entry::Intent(intent) => self.logs.starting(intent.attempt),
                Entry::Ended(outcome) => self.logs.ended(outcome.attempt),
                _ => {}
            }
        }
        if !entries.is_empty() {
            let journal = Arc::clone(&self.journal);
            joined(spawn_blocking(move || journal.lock().append(entries)).await)?;
        }
        commands.into_iter().try_for_each(|command| self.driver.send(command))
    }

    async fn connect(&mut self) -> Result<(), Error> {
        let inventory = self.driver.connect().await?;
        self.decisions.found(inventory, Instant::now());
        Ok(())
    }

    async fn observe(&mut self, event: Option<Event>) -> Result<(), Error> {
        let Some(event) = event else {
            warn!("the node's supervisor has gone; starting another");
            self.decisions.faltered(Instant::now());
            return self.connect().await;
        };
        self.decisions.observed(event, Instant::now());
        Ok(())
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Registered { session, cell } => {
                self.decisions.joined(cell);
                self.reporter.renew(session);
            }
            News::Attaching { running, hang_up } => {
                self.hang_up = hang_up;
                running.send(self.decisions.live().map(Into::into).collect()).ok();
            }
            News::Assignments(message) => {
                if let Err(Stale) = self.decisions.assigned(&message) {
                    warn!(
                        message.revision,
                        "the store sent a revision older than one acted on; attaching again"
                    );
                    self.hang_up.cancel();
                }
            }
            News::Acknowledged(deadline) => self.decisions.acknowledged(deadline),
            News::LogRead { read, reply } => {
                tokio::spawn(send_log_data(self.logs.answer(read), reply));
            }
        }
    }
}

/// Reads only once the stream has room, which bounds the memory that readers can take.
async fn send_log_data(
    answer: impl FnOnce() -> v1::LogData + Send + 'static,
    reply: mpsc::Sender<v1::LogData>,
) {
    if let Ok(room) = reply.reserve_owned().await {
        spawn_blocking(move || room.send(answer()));
    }
}

/// The result of another task, whose panic becomes this one's.
fn joined<T>(result: Result<Result<T, Error>, JoinError>) -> Result<T, Error> {
    result.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(payload) => panic::resume_unwind(payload),
        Err(cancelled) => Err(cancelled).trying_to("go on, as the runtime is shutting down"),
    })
}
