//! The agents that are attached, by node.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use omega_cell::{AttemptId, NodeId};
use omega_proto::v1::{
    AttachResponse, LogData, LogRead, UsageData, UsageRead, attach_request::Kind as Up,
    attach_response::Kind as Down,
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};

use crate::service::Sink;

const LOG_ANSWER_WAIT: Duration = Duration::from_secs(10);
/// Shorter, since one silent agent holds up the answer about all the others.
const USAGE_ANSWER_WAIT: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Links {
    by_node: Mutex<HashMap<NodeId, Arc<Link>>>,
    attached: Notify,
}

/// One agent's stream.
pub(crate) struct Link {
    /// Told when the node's attempts change.
    pub(crate) news: Notify,
    /// What ran on the node when it attached.
    pub(crate) running: Vec<AttemptId>,
    sink: Sink<AttachResponse>,
    last_read: AtomicU64,
    reads: Mutex<HashMap<u64, oneshot::Sender<Up>>>,
}

impl Links {
    /// Lists a link until the guard is dropped.
    pub(crate) fn attach(
        self: &Arc<Self>,
        node: NodeId,
        sink: Sink<AttachResponse>,
        running: Vec<AttemptId>,
    ) -> (Arc<Link>, impl Drop + use<>) {
        let link = Arc::new(Link {
            news: Notify::new(),
            running,
            sink,
            last_read: AtomicU64::new(0),
            reads: Mutex::default(),
        });
        if let Some(replaced) = self.by_node.lock().insert(node, link.clone()) {
            replaced.news.notify_one();
        }
        self.attached.notify_waiters();
        let (links, own) = (self.clone(), link.clone());
        let detach = scopeguard::guard((), move |()| {
            let mut by_node = links.by_node.lock();
            if by_node.get(&node).is_some_and(|listed| Arc::ptr_eq(listed, &own)) {
                by_node.remove(&node);
            }
            own.reads.lock().clear();
        });
        (link, detach)
    }

    pub(crate) fn get(&self, node: NodeId) -> Option<Arc<Link>> {
        self.by_node.lock().get(&node).cloned()
    }

    /// Waits until a node's agent is attached.
    pub(crate) async fn wait_for(&self, node: NodeId) -> Arc<Link> {
        loop {
            let attached = self.attached.notified();
            match self.get(node) {
                Some(link) => return link,
                None => attached.await,
            }
        }
    }

    pub(crate) fn wake(&self, nodes: &[NodeId]) {
        let by_node = self.by_node.lock();
        nodes.iter().filter_map(|node| by_node.get(node)).for_each(|link| link.news.notify_one());
    }
}

impl Link {
    /// Asks the agent for a piece of a log. Answers `None` if it does not answer.
    pub(crate) async fn read_log(&self, read: LogRead) -> Option<LogData> {
        let question = |read_id| Down::LogRead(LogRead { read_id, ..read });
        let Up::LogData(data) = self.ask(question, LOG_ANSWER_WAIT).await? else { return None };
        Some(data)
    }

    /// Likewise for what its machine and its attempts use.
    pub(crate) async fn read_usage(&self) -> Option<UsageData> {
        let question = |read_id| Down::UsageRead(UsageRead { read_id });
        let Up::UsageData(data) = self.ask(question, USAGE_ANSWER_WAIT).await? else { return None };
        Some(data)
    }

    async fn ask(&self, question: impl FnOnce(u64) -> Down, patience: Duration) -> Option<Up> {
        let (read_id, (answer, answered)) =
            (self.last_read.fetch_add(1, Ordering::Relaxed) + 1, oneshot::channel());
        self.reads.lock().insert(read_id, answer);
        let _forget = scopeguard::guard((), |()| _ = self.reads.lock().remove(&read_id));
        let asking = async {
            self.sink.send(AttachResponse { kind: Some(question(read_id)) }).await;
            answered.await.ok()
        };
        timeout(patience, asking).await.ok().flatten()
    }

    pub(crate) fn deliver(&self, read_id: u64, data: Up) {
        if let Some(answer) = self.reads.lock().remove(&read_id) {
            _ = answer.send(data);
        }
    }
}
