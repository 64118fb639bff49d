//! Reads tasks' output, which stays on their nodes, through the agents' streams.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use omega_cell::{Attempt, AttemptId, Cell, Job, JobId, NodeId};
use omega_proto::v1::{Error, LogData, LogRead, Phase, ReadLogsRequest, ReadLogsResponse, Reason};
use tokio::time::{sleep, timeout};

use super::{Sink, progress::stage_size, tasks::node_name};
use crate::{access::Caller, limits::ATTACH_WAIT, member::Member};

const FOLLOW_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Reader {
    job: JobId,
    stage: Option<u32>,
    request: ReadLogsRequest,
    /// The snapshot in which attempts were last looked for.
    cell: Cell,
    unread: BTreeMap<AttemptId, Cursor>,
    /// Nodes that have been waited for in vain.
    unreachable: BTreeSet<NodeId>,
}

struct Cursor {
    node: NodeId,
    offset_bytes: u64,
    tail_lines: Option<u32>,
    /// Whether the reader has been told that the output cannot be read.
    excused: bool,
}

impl Reader {
    pub(super) fn new(
        caller: &Caller,
        cell: Cell,
        request: ReadLogsRequest,
    ) -> Result<Self, Error> {
        let not_found = |message| Error::new(Reason::NotFound, message);
        let run = caller.resolve(&cell, request.job.as_ref())?;
        let job = cell
            .job(JobId(run.job_id))
            .ok_or_else(|| not_found(format!("the logs of {} have been cleaned up", run.name)))?;
        let names = job.spec().stage_names();
        let stage = names.iter().position(|&name| name == request.stage).map(|stage| stage as u32);
        if stage.is_none() && !request.stage.is_empty() {
            return Err(not_found(format!(
                "{} has no stage {:?}, only {}",
                run.name,
                request.stage,
                names.join(", ")
            )));
        }
        let mut reader = Self {
            job: job.id(),
            stage,
            request,
            cell: cell.clone(),
            unread: BTreeMap::new(),
            unreachable: BTreeSet::new(),
        };
        // The successor of a service's task is of as much interest as the attempt that stands for it.
        let is_successor = |attempt: &Attempt| {
            let task = attempt.id().task;
            cell.current_attempt(task).is_some_and(Attempt::is_outgoing)
                && cell.latest_attempt(task) == Some(attempt)
        };
        let latest = |attempt: &&Attempt| {
            reader.request.attempt > 0
                || is_successor(attempt)
                || cell.current_attempt(attempt.id().task) == Some(attempt)
        };
        // A service that has shrunk still remembers its old tasks.
        let kept = |attempt: &&Attempt| {
            let task = attempt.id().task;
            reader.request.index.is_some()
                || job.spec().is_system()
                || task.index < stage_size(job, task.stage)
        };
        let attempts: Vec<_> = cell
            .attempts_of(job.id())
            .filter(|attempt| reader.wants(attempt.id()))
            .filter(latest)
            .filter(kept)
            .collect();
        if attempts.is_empty() {
            reader.check_exists(job).map_err(not_found)?;
        }
        attempts.into_iter().for_each(|attempt| reader.add(attempt, reader.request.tail_lines));
        Ok(reader)
    }

    /// A task that has not started has no output yet, which is no error.
    fn check_exists(&self, job: &Job) -> Result<(), String> {
        let (name, stage) = (job.name(), self.stage.unwrap_or(0));
        let settled = !job.is_active() || job.spec().stage_names().len() == 1;
        match (self.request.index, self.request.attempt) {
            (Some(index), _)
                if settled && !job.spec().is_system() && index >= stage_size(job, stage) =>
            {
                Err(format!(
                    "{name} has no task {index}; its {} tasks are numbered from 0",
                    stage_size(job, stage)
                ))
            }
            (_, number @ 1..) if !self.request.follow => {
                Err(format!("{name} has no attempt {number} whose details are kept"))
            }
            (Some(index), _) if self.cell.outcome(self.job.task(stage, index)).is_some() => {
                Err(format!(
                    "{name}/{index} succeeded in an earlier run, or its details have been cleaned up; \
                     `omega events {name}` gives each run's id, to read as @ID/{index}"
                ))
            }
            _ => Ok(()),
        }
    }

    fn wants(&self, id: AttemptId) -> bool {
        id.task.job == self.job
            && self.stage.is_none_or(|stage| stage == id.task.stage)
            && self.request.index.is_none_or(|index| index == id.task.index)
            && [0, id.number].contains(&self.request.attempt)
    }

    fn add(&mut self, attempt: &Attempt, tail_lines: Option<u32>) {
        self.unread.insert(
            attempt.id(),
            Cursor { node: attempt.node(), offset_bytes: 0, tail_lines, excused: false },
        );
    }

    pub(super) async fn run(
        mut self,
        member: Arc<Member>,
        sink: Sink<ReadLogsResponse>,
    ) -> Result<(), Error> {
        let mut started = false;
        loop {
            let mut busy = false;
            for (id, mut cursor) in std::mem::take(&mut self.unread) {
                started = true;
                // The snapshot is older than the read, so an attempt that had ended has no more to write.
                let live = self.request.follow
                    && self.cell.attempt(id).is_some_and(|attempt| attempt.phase() != Phase::Ended);
                if live {
                    busy |= self.read_piece(&member, &sink, id, &mut cursor).await;
                    self.unread.insert(id, cursor);
                } else {
                    while self.read_piece(&member, &sink, id, &mut cursor).await {}
                }
            }
            if self.unread.is_empty() && (!self.request.follow || self.is_over(started)) {
                return Ok(());
            }
            if !busy {
                sleep(FOLLOW_PAUSE).await;
            }
            let next = member.replica.cell();
            let new = next
                .changed_attempts(&self.cell)
                .filter(|&id| self.wants(id) && self.cell.attempt(id).is_none());
            new.filter_map(|id| next.attempt(id))
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|attempt| self.add(attempt, None));
            self.cell = next;
        }
    }

    /// Whether no more attempts can come that the reader wants.
    fn is_over(&self, started: bool) -> bool {
        let Some(job) = self.cell.job(self.job).filter(|job| job.is_active()) else { return true };
        let stage = self.stage.or((job.spec().stage_names().len() == 1).then_some(0));
        match (stage, self.request.index) {
            (Some(_), Some(_)) if self.request.attempt > 0 && started => true,
            (Some(stage), Some(index))
                if self.cell.outcome(self.job.task(stage, index)).is_some() =>
            {
                true
            }
            (stage, _) => {
                stage.zip(job.open_stage()).is_some_and(|(stage, (open, _))| stage < open)
            }
        }
    }

    /// Sends one piece, and answers whether there was one.
    async fn read_piece(
        &mut self,
        member: &Member,
        sink: &Sink<ReadLogsResponse>,
        id: AttemptId,
        cursor: &mut Cursor,
    ) -> bool {
        let node = node_name(&self.cell, cursor.node);
        let read = LogRead {
            read_id: 0,
            attempt: Some(id.into()),
            offset_bytes: cursor.offset_bytes,
            tail_lines: cursor.tail_lines,
        };
        let piece = self.ask(member, cursor.node, read).await;
        let LogData { data, next_offset_bytes, unavailable, .. } =
            piece.unwrap_or_else(|| LogData {
                unavailable: format!("its node {node} cannot be reached"),
                ..Default::default()
            });
        let (got_data, excuse) = (!data.is_empty(), !unavailable.is_empty());
        if !excuse {
            (cursor.offset_bytes, cursor.tail_lines) = (next_offset_bytes, None);
        }
        if got_data || (excuse && !cursor.excused) {
            let stage = self
                .cell
                .job(self.job)
                .map_or("", |job| job.spec().stage_name(id.task.stage))
                .into();
            sink.send(ReadLogsResponse {
                stage,
                index: id.task.index,
                attempt: id.number,
                node,
                data,
                unavailable,
            })
            .await;
        }
        cursor.excused = excuse;
        got_data && !excuse
    }

    async fn ask(&mut self, member: &Member, node: NodeId, read: LogRead) -> Option<LogData> {
        let expected = self.cell.node(node).is_some_and(|node| node.is_ready())
            && !self.unreachable.contains(&node);
        let link = if expected {
            timeout(ATTACH_WAIT, member.links.wait_for(node)).await.ok()
        } else {
            member.links.get(node)
        };
        let data = if let Some(link) = link { link.read_log(read).await } else { None };
        if data.is_none() {
            self.unreachable.insert(node);
        }
        data
    }
}
