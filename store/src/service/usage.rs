//! Asks agents what their machines and tasks really use.

use std::sync::Arc;

use futures::future::join_all;
use omega_cell::{Attempt, Cell, JobId, Node, NodeId};
use omega_proto::v1::{
    Error, NodeUsage, ReadUsageRequest, ReadUsageResponse, TaskUsage, Usage, UsageData,
};
use tokio::time::timeout;

use super::{
    cells::show_node,
    pages::{Selection, page_items},
    tasks::Viewer,
};
use crate::{
    access::Caller,
    limits::{ATTACH_WAIT, MAX_PAGE_SCAN, MAX_USAGE_TASKS},
    member::{Member, off_thread},
};

/// The tasks that are to be listed.
enum Wanted {
    None,
    Job(JobId),
    Jobs(Selection),
}

impl Wanted {
    fn includes(&self, cell: &Cell, attempt: &Attempt) -> bool {
        let job = attempt.id().task.job;
        match self {
            Self::None => false,
            Self::Job(wanted) => job == *wanted,
            Self::Jobs(selection) => cell.job(job).is_some_and(|job| selection.includes(job)),
        }
    }
}

pub(super) async fn read(
    member: &Member,
    caller: Caller,
    request: ReadUsageRequest,
) -> Result<ReadUsageResponse, Error> {
    let cell = member.view(&caller).await?.state.cell;
    let wanted = Arc::new(match (&request.job, &request.filter) {
        (Some(job), _) => Wanted::Job(JobId(caller.resolve(&cell, Some(job))?.job_id)),
        (None, Some(filter)) => Wanted::Jobs(Selection::new(&caller, Some(filter.clone()))?),
        (None, None) => Wanted::None,
    });
    let (snapshot, sought) = (cell.clone(), wanted.clone());
    let (nodes, next_page_token) =
        off_thread(move || page_of_nodes(&snapshot, &sought, &request)).await?;
    let nodes = nodes.into_iter().filter_map(|id| cell.node(id));
    let answers = join_all(nodes.map(async |node| (node.id(), ask(member, node).await))).await;
    off_thread(move || ReadUsageResponse { next_page_token, ..show(&cell, &wanted, answers) }).await
}

/// The nodes to ask and, if more follow, the name of the last that was looked at.
fn page_of_nodes(
    cell: &Cell,
    wanted: &Wanted,
    request: &ReadUsageRequest,
) -> (Vec<NodeId>, String) {
    let (mut nodes, mut tasks, mut last) = (Vec::new(), 0, "");
    for (scanned, node) in cell.nodes_after(&request.page_token).enumerate() {
        if nodes.len() == page_items(request.page_size)
            || tasks >= MAX_USAGE_TASKS
            || scanned == MAX_PAGE_SCAN
        {
            return (nodes, last.into());
        }
        let own = cell.attempts_on(node.id()).filter(|it| wanted.includes(cell, it)).count();
        if own > 0 || matches!(wanted, Wanted::None) {
            nodes.push(node.id());
        }
        (tasks, last) = (tasks + own, node.name());
    }
    (nodes, String::new())
}

async fn ask(member: &Member, node: &Node) -> Result<UsageData, &'static str> {
    if !node.is_ready() {
        return Err("it is lost");
    }
    let link = timeout(ATTACH_WAIT, member.links.wait_for(node.id())).await;
    let link = link.map_err(|_| "its agent is not connected")?;
    link.read_usage().await.ok_or("its agent does not answer")
}

fn show(
    cell: &Cell,
    wanted: &Wanted,
    answers: Vec<(NodeId, Result<UsageData, &str>)>,
) -> ReadUsageResponse {
    let (mut response, mut viewer) = (ReadUsageResponse::default(), Viewer::new(cell));
    for (id, answer) in answers {
        let mut shown = NodeUsage { node: cell.node(id).map(show_node), ..Default::default() };
        match answer {
            Err(why) => shown.unavailable = why.into(),
            Ok(UsageData { machine, attempts, .. }) => {
                shown.machine = machine;
                shown.tasks = Some(total(attempts.iter().filter_map(|it| it.usage)));
                response.tasks.extend(attempts.into_iter().filter_map(|measured| {
                    // An agent speaks only for its own node.
                    let attempt = (cell.attempt(measured.attempt?.into()))
                        .filter(|it| it.node() == id && wanted.includes(cell, it))?;
                    Some(TaskUsage {
                        task: Some(viewer.show_with(cell.job(attempt.id().task.job)?, attempt)),
                        reserved: Some(attempt.spec().needs().into()),
                        usage: measured.usage,
                    })
                }));
            }
        }
        response.nodes.push(shown);
    }
    response
}

fn total(all: impl Iterator<Item = Usage>) -> Usage {
    all.fold(Usage::default(), |total, one| Usage {
        cpu_millis: total.cpu_millis.saturating_add(one.cpu_millis),
        memory_bytes: total.memory_bytes.saturating_add(one.memory_bytes),
        processes: total.processes.saturating_add(one.processes),
    })
}
