//! Why a rollout or a drain is not done yet, for people.

use omega_proto::v1::{EndCause, Ending};

use crate::{Attempt, Cell, Fitness, Job, NodeId, TaskId, explain};

#[doc(hidden)]
impl Cell {
    /// The attempts that a node's drain still waits for, each with the reason. It is empty if
    /// the drain is done or there is none. It can ask every node, so it is not for hot paths.
    pub fn drain_waits(&self, node: NodeId) -> Vec<(&Attempt, String)> {
        let draining = self.node(node).is_some_and(|node| node.is_draining());
        let mut unplaced = None;
        (self.attempts_on(node))
            .filter(|attempt| draining && !attempt.spec.is_system())
            .filter_map(|attempt| {
                let job = self.job(attempt.id.task.job)?;
                // A job's attempts are side by side, so each job is explained once.
                unplaced.take_if(|(id, _)| *id != job.id());
                let mut why_unplaced = || {
                    unplaced.get_or_insert_with(|| (job.id(), explain(self, job).summary)).1.clone()
                };
                Some((attempt, self.why_still_there(job, attempt, &mut why_unplaced)))
            })
            .collect()
    }

    fn why_still_there(
        &self,
        job: &Job,
        attempt: &Attempt,
        why_unplaced: &mut dyn FnMut() -> String,
    ) -> String {
        let (spec, task) = (job.spec(), attempt.id.task);
        let tasks = job.open_stage().map_or(0, |(_, stage)| stage.tasks);
        let budget = spec.disruption_budget(tasks);
        if !attempt.is_live() {
            "it is stopping".into()
        } else if attempt.outgoing && self.in_demand(task) {
            format!("its successor is not placed: {}", why_unplaced())
        } else if attempt.outgoing {
            format!("its successor is not healthy: {}", self.task_trouble(task))
        } else if !job.is_active() || budget == u32::MAX {
            "it is about to be stopped".into()
        } else if !spec.is_finite() && job.headroom(spec.priority()) == 0 {
            format!("its job can place no successor: {}", why_unplaced())
        } else if spec.is_finite() {
            format!("its job's disruption budget of {budget} lets it run on")
        } else if spec.max_surge(tasks) > 0 {
            format!("other tasks are being replaced, and max_surge is {}", spec.max_surge(tasks))
        } else if budget == 0 {
            "its job's disruption budget is 0, and its job cannot surge".into()
        } else {
            let down = tasks.saturating_sub(job.counts().ready);
            format!("its job's disruption budget is {budget}, with {down} of {tasks} unavailable")
        }
    }

    /// What keeps a service or a system job from being healthy at its current spec, if anything can
    /// be named. It can ask every node, so it is not for hot paths.
    pub fn trouble(&self, job: &Job) -> Option<String> {
        let current = job.spec.task_version();
        let failed = self.awaiting_restart(job).find(|setback| setback.is_failure());
        let unwell = self
            .select(job.id(), |it| it.task_version == current && it.fitness != Fitness::Healthy);
        let of_task = |task: TaskId| format!("task {}: {}", task.index, self.task_trouble(task));
        (failed.map(|setback| setback.last.task))
            .or_else(|| unwell.map(|attempt| attempt.id.task).next())
            .map(of_task)
            .or_else(|| (job.counts().demand > 0).then(|| explain(self, job).summary))
    }

    /// Why a task's newest attempt is not healthy.
    pub fn task_trouble(&self, task: TaskId) -> String {
        let newest = self.live_attempts(task).find(|attempt| !attempt.outgoing);
        let said = newest.and_then(Attempt::condition).filter(|it| !it.message.is_empty());
        let failure = self.setback(task).filter(|setback| setback.is_failure());
        let failed = failure.and_then(|setback| self.attempt(setback.last));
        // An earlier release's failure says nothing of this one.
        let is_alike = |old: &&Attempt| {
            newest.is_none_or(|new| new.spec.task_version() == old.spec.task_version())
        };
        let ending = failed.filter(is_alike).and_then(Attempt::ending);
        (said.map(|condition| condition.message.clone()))
            .or_else(|| ending.map(show_failure))
            .unwrap_or_else(|| "it is still starting".into())
    }
}

fn show_failure(ending: &Ending) -> String {
    let what = match (ending.cause(), ending.exit_code, ending.signal) {
        (EndCause::OutOfMemory, ..) => "it ran out of memory".into(),
        (EndCause::Unhealthy, ..) => "it failed a check".into(),
        (EndCause::StartFailed, ..) => "it could not start".into(),
        // The message names the process, and says how that ended.
        (EndCause::Exited, ..) if !ending.message.is_empty() => return ending.message.clone(),
        (_, Some(code), _) => format!("it exited with code {code}"),
        (_, _, Some(signal)) => format!("it was killed by signal {signal}"),
        _ => "it ended".into(),
    };
    if ending.message.is_empty() { what } else { format!("{what}: {}", ending.message) }
}
