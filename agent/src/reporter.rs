//! Carries the outbox to the store, one call at a time, so that reports group under load.

use std::future;

use omega_client::Client;
use omega_proto::v1::{self, Reason};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, warn};

use crate::{decisions::Outbox, limits, metrics, session::Retry};

/// The reports that the store took, or why it did not.
pub(crate) type Delivery = Result<Vec<v1::AttemptReport>, Reason>;

pub(crate) struct Reporter {
    client: Client,
    session: Option<v1::NodeSession>,
    call: Option<AbortOnDropHandle<Delivery>>,
    /// Present while calls are failing.
    retry: Option<Retry>,
    levels: metrics::Levels,
}

impl Reporter {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, session: None, call: None, retry: None, levels: Default::default() }
    }

    pub(crate) fn renew(&mut self, session: v1::NodeSession) {
        (self.session, self.call, self.retry) = (Some(session), None, None);
    }

    /// Starts a call, if there is something to say and none is under way.
    pub(crate) fn send(&mut self, outbox: &Outbox, live_attempts: usize) {
        self.levels.set(live_attempts, outbox.len());
        if self.call.is_some() || self.session.is_none() || outbox.len() == 0 {
            return;
        }
        let reports = outbox.batch();
        let request = v1::ReportRequest {
            session: self.session.clone(),
            reports: reports.clone(),
            leaving: false,
        };
        let (client, delay) = (self.client.clone(), self.retry.as_mut().map(Retry::next_delay));
        let (each, longest) = limits::REPORT_PAUSE;
        let pause = each.saturating_mul(live_attempts as u32).min(longest);
        self.call = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            if let Some(delay) = delay {
                sleep(delay).await;
            }
            let answer = client.report(request).await;
            match &answer {
                Err(error) if delay.is_none() => {
                    warn!(%error, "cannot report yet; keeping the reports")
                }
                Err(error) => debug!(%error, "still cannot report"),
                // The timer would round a shorter pause up.
                Ok(_) if pause.as_millis() > 0 => sleep(pause).await,
                Ok(_) => {}
            }
            answer.map(|_| reports).map_err(|error| error.reason())
        })));
    }

    /// How the call under way ended. The future may be dropped.
    pub(crate) async fn delivery(&mut self) -> Delivery {
        let Some(call) = &mut self.call else { return future::pending().await };
        let delivery = call.await.unwrap_or(Err(Reason::Internal));
        self.call = None;
        delivery.as_deref().map_or_else(|_| metrics::note_undelivered(), metrics::note_delivered);
        self.retry = delivery.is_err().then(|| self.retry.take().unwrap_or_else(Retry::new));
        delivery
    }

    /// Sends the last reports and says that the node is leaving, if the store is there to hear it.
    pub(crate) async fn leave(self, outbox: &mut Outbox) {
        let Self { client, session: session @ Some(_), .. } = self else { return };
        let farewell = async {
            loop {
                let reports = outbox.batch();
                let leaving = reports.len() == outbox.len();
                let request = v1::ReportRequest {
                    session: session.clone(),
                    reports: reports.clone(),
                    leaving,
                };
                if client.report(request).await.is_err() || leaving {
                    break;
                }
                outbox.delivered(&reports);
            }
        };
        timeout(limits::FAREWELL, farewell).await.ok();
    }
}
