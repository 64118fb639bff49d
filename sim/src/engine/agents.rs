//! Plays the nodes' agents: it reports that attempts start, exit and stop.

use omega_cell::{Attempt, AttemptId, NodeId};
use omega_proto::{
    internal::command::Action,
    v1::{AttemptReport, EndCause, Ending, NodeSession, Phase, ReportRequest},
};

use super::{Engine, submissions::Script, world::World};
use crate::{Error, workload::FOREVER};

pub(super) type Report = (NodeId, AttemptReport);

impl Engine<'_> {
    /// Books the exit of an attempt that is new to its agent, and answers what to report of it.
    pub(super) fn start(&mut self, attempt: &Attempt) -> Option<Report> {
        let (id, spec) = (attempt.id(), attempt.spec());
        let script = self.jobs.get(&id.task.job)?.script;
        let limit_us = self.world.cell.latest_end_ms(attempt).map(|it| self.world.micros_at(it));
        let duration_us = match script {
            _ if !spec.is_finite() => FOREVER,
            _ if matches!(spec.stage_name(id.task.stage), "plan" | "publish") => 0,
            Some(script) => script.duration_us(id.task),
            None => limit_us.map_or(self.settings.task_duration.micros(), |_| FOREVER),
        };
        // The cell's clock drops microseconds, so its limit can come a little before the true one.
        let exit_us =
            self.world.now_us.saturating_add(duration_us).min(limit_us.unwrap_or(FOREVER));
        if exit_us < FOREVER {
            self.world.exits.add(exit_us, id);
        }

        // In the paper's model nothing depends on a task's start, and reporting it is costly.
        let phase = if spec.is_finite() { Phase::Running } else { Phase::Ready };
        let matters = self.settings.is_live() || script.is_none();
        (matters && attempt.phase() < phase).then(|| report(attempt, phase))
    }

    /// Reports the exits that are due.
    pub(super) fn finish_tasks(&mut self) -> Result<(), Error> {
        let mut reports = Vec::new();
        while let Some(id) = self.world.exits.take_due(self.world.now_us) {
            reports.extend(self.success(id));
        }
        self.world.report(reports)
    }

    fn success(&self, id: AttemptId) -> Option<Report> {
        let attempt = self.world.cell.attempt(id).filter(|attempt| attempt.is_live())?;
        let (node, mut report) = exit(attempt, Some(0));
        if attempt.spec().stage_name(id.task.stage) == "plan" {
            let workers = attempt.spec().declared().mapreduce.as_ref()?.workers.max(1);
            let script = self.jobs.get(&id.task.job)?.script;
            report.result = script.map_or(workers, Script::tasks).to_string();
        }
        Some((node, report))
    }
}

impl World {
    /// Neighbours on one node share a command. The order is kept, because tasks that finish in
    /// order of index stay one range.
    pub(super) fn report(&mut self, reports: Vec<Report>) -> Result<(), Error> {
        let mut reports = reports.into_iter().peekable();
        while let Some((node, first)) = reports.next() {
            let mut batch = vec![first];
            while let Some((_, report)) = reports.next_if(|(next, _)| *next == node) {
                batch.push(report);
            }
            self.send(node, batch, false)?;
        }
        Ok(())
    }

    /// Takes a node and its attempts away, unless it is away already.
    pub(super) fn lose(&mut self, node: NodeId) -> Result<(), Error> {
        self.moved_nodes.push(node);
        self.send(node, Vec::new(), true)
    }

    fn send(
        &mut self,
        id: NodeId,
        reports: Vec<AttemptReport>,
        leaving: bool,
    ) -> Result<(), Error> {
        let Some(node) = self.cell.node(id).filter(|node| node.is_ready()) else { return Ok(()) };
        let session = Some(NodeSession {
            incarnation: self.cell.info().incarnation.clone(),
            node_id: id.0,
            epoch: node.epoch(),
            ..Default::default()
        });
        self.act(Action::Report(ReportRequest { session, reports, leaving })).map(drop)
    }
}

/// With no code, it died of the signal that told it to stop.
pub(super) fn exit(attempt: &Attempt, exit_code: Option<i32>) -> Report {
    let (node, mut report) = report(attempt, Phase::Ended);
    report.ending = Some(Ending { cause: EndCause::Exited.into(), exit_code, ..Ending::default() });
    (node, report)
}

fn report(attempt: &Attempt, phase: Phase) -> Report {
    let (id, phase) = (Some(attempt.id().into()), phase.into());
    (attempt.node(), AttemptReport { attempt: id, phase, ..Default::default() })
}
