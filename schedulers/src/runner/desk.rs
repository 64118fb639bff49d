//! The thread on which a scheduler plans.

use std::{io, sync::mpsc, thread};

use tokio::sync::oneshot;

use super::Error;
use crate::Planner;

type Work = Box<dyn FnOnce(&mut Planner) + Send>;

/// Nobody joins the thread, and it is not one of the runtime's, so a scheduler that is slow or
/// stuck holds up neither heartbeats nor shutdown. It ends after the desk is dropped.
pub(super) struct Desk(mpsc::Sender<Work>);

impl Desk {
    pub(super) fn open(name: &str, mut planner: Planner) -> io::Result<Self> {
        let (sender, inbox) = mpsc::channel::<Work>();
        let serve = move || inbox.into_iter().for_each(|work| work(&mut planner));
        thread::Builder::new().name(format!("scheduler-{}", name.escape_default())).spawn(serve)?;
        Ok(Self(sender))
    }

    /// A session waits for each piece of work before it sends the next, which bounds the inbox.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Planner) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let work = move |planner: &mut Planner| {
            if !reply.is_closed() {
                _ = reply.send(work(planner));
            }
        };
        self.0.send(Box::new(work)).map_err(|_| Error::PlannerStopped)?;
        answer.await.map_err(|_| Error::PlannerStopped)
    }
}
