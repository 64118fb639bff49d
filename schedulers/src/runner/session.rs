//! One session of an instance: heartbeats, planning and commits, none waiting for another.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    time::{Duration, Instant, SystemTime},
};

use omega_client::{Client, Commits, Mirror};
use omega_proto::v1::{
    CommitRequest, CommitResponse, HeartbeatRequest, SchedulerSession, Transaction,
};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use super::{Error, activity::Timesheet, desk::Desk, persist};
use crate::limits::{REASONS, UNANSWERED_COMMITS};

/// Heartbeats carry the reasons for waiting, which people read, so they come at least this often.
const LONGEST_HEARTBEAT_GAP: Duration = Duration::from_secs(1);
const HEARTBEATS_PER_LEASE: u32 = 4;

/// Makes the reasons of a heartbeat. Most rounds' reasons are never sent, so it does so on demand.
type Reasons = Box<dyn Fn() -> BTreeMap<u64, String> + Send + Sync>;

pub(super) struct Session<'a> {
    pub(super) id: &'a SchedulerSession,
    pub(super) lease: Duration,
    pub(super) client: &'a Client,
    pub(super) timesheet: Timesheet,
}

impl Session<'_> {
    /// Answers only with why the session cannot go on.
    pub(super) async fn serve(&self, mirror: &mut Mirror, desk: &Desk) -> Error {
        let (plans, planned) = mpsc::channel(UNANSWERED_COMMITS);
        let (answers, answered) = mpsc::channel(UNANSWERED_COMMITS);
        let (reasons, latest_reasons) = watch::channel::<Reasons>(Box::new(BTreeMap::new));
        let Err(error) = tokio::select! {
            biased;
            ended = self.heartbeat(latest_reasons) => ended,
            ended = self.commit(planned, answers) => ended,
            ended = self.plan(mirror, desk, plans, answered, reasons) => ended,
        };
        error
    }

    async fn heartbeat(&self, reasons: watch::Receiver<Reasons>) -> Result<Infallible, Error> {
        let gap = (self.lease / HEARTBEATS_PER_LEASE).min(LONGEST_HEARTBEAT_GAP);
        // A member that hangs must not use up the whole lease.
        let client = self.client.clone().with_patience(self.lease / 2);
        loop {
            sleep(gap).await;
            let activity = Some(self.timesheet.hand_in());
            let request = || HeartbeatRequest {
                session: Some(self.id.clone()),
                reasons: reasons.borrow()(),
                activity,
            };
            persist("renew its lease", || client.heartbeat(request())).await?;
        }
    }

    /// Keeps one commit in flight, and repeats it under its number until its fate is known.
    async fn commit(
        &self,
        mut plans: mpsc::Receiver<Vec<Transaction>>,
        answers: mpsc::Sender<CommitResponse>,
    ) -> Result<Infallible, Error> {
        let commits = Commits::new(self.client.clone());
        let waits = super::metrics::commits(&self.id.scheduler);
        let mut request = CommitRequest { session: Some(self.id.clone()), ..Default::default() };
        loop {
            request.transactions = plans.recv().await.ok_or(Error::PlannerStopped)?;
            request.sequence += 1;
            let timer = waits.start_timer();
            let response = persist("commit", || commits.send(&request)).await?;
            timer.observe_duration();
            answers.send(response).await.map_err(|_| Error::PlannerStopped)?;
        }
    }

    async fn plan(
        &self,
        mirror: &mut Mirror,
        desk: &Desk,
        plans: mpsc::Sender<Vec<Transaction>>,
        mut answers: mpsc::Receiver<CommitResponse>,
        reasons: watch::Sender<Reasons>,
    ) -> Result<Infallible, Error> {
        let decisions = super::metrics::decisions(&self.id.scheduler);
        let mut answered = Vec::new();
        loop {
            answered.extend(std::iter::from_fn(|| answers.try_recv().ok()));
            let (answered_now, cell, id) =
                (std::mem::take(&mut answered), mirror.snapshot(), self.id.clone());
            let round = desk.run(move |planner| {
                answered_now.iter().for_each(|response| planner.settled(response));
                let began = Instant::now();
                let plan = planner.plan(&cell, &id, now_ms());
                (plan, began.elapsed(), planner.wake_at_ms(), planner.reasons())
            });
            let (plan, took, wake_at_ms, waiting) = round.await?;
            _ = reasons.send_replace(Box::new(move || {
                waiting.clone().take(REASONS).map(|(job, reason)| (job.0, reason)).collect()
            }));
            if let Some(transactions) = plan {
                self.timesheet.add(took);
                decisions.observe(took.as_secs_f64());
                plans.send(transactions).await.map_err(|_| Error::PlannerStopped)?;
            }

            let wait_ms = wake_at_ms.map_or(u64::MAX, |at_ms| at_ms.saturating_sub(now_ms()));
            if wait_ms > 0 {
                tokio::select! {
                    changed = mirror.changed() => drop(changed?),
                    response = answers.recv() => answered.extend(response),
                    () = sleep(Duration::from_millis(wait_ms)) => {}
                }
            }
        }
    }
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
