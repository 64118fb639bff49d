//! Which objects need a controller's look, now or at some time.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{Cell, Job, JobId, Node, TaskId, limits::MAX_BATCH};
use omega_proto::internal::Operation;

use crate::{Retention, blame, cleanup, decision::Decision, job, system::Sizes, task};

/// In this order, a task that fails for good is seen to before its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Task(TaskId),
    Job(JobId),
}

/// Runs the controllers over the objects that have changed.
#[derive(Default)]
pub struct Controllers {
    retention: Retention,
    /// The snapshot of the last step.
    seen: Cell,
    due: BTreeSet<Object>,
    timers: BTreeSet<(u64, Object)>,
    timer_of: BTreeMap<Object, u64>,
    cleanup_at_ms: Option<u64>,
    sizes: Sizes,
}

impl Controllers {
    /// Its first step looks at everything.
    pub fn new(retention: Retention) -> Self {
        Self { retention, ..Self::default() }
    }

    /// Decides one batch of operations. The next step must get a snapshot in which they have been
    /// applied; if their fate is not known, start again with [`Self::new`].
    pub fn step(&mut self, cell: &Cell, now_ms: u64) -> Vec<Operation> {
        if cell.info().paused {
            *self = Self::new(self.retention);
            return Vec::new();
        }
        let seen = std::mem::replace(&mut self.seen, cell.clone());
        self.notice_changes(&seen, cell);
        while let Some(&(_, object)) = self.timers.first().filter(|timer| timer.0 <= now_ms) {
            self.set_timer(object, None);
            self.due.insert(object);
        }

        let mut decision = Decision::default();
        cleanup::decide(cell, &self.retention, now_ms, &mut decision);
        blame::lift_cordons(cell, now_ms, &mut decision);
        self.cleanup_at_ms = decision.wake_at_ms;
        let mut operations = decision.operations;
        let most = operations.len() + MAX_BATCH;
        while operations.len() < most
            && let Some(object) = self.due.pop_first()
        {
            let mut decision = Decision::default();
            match object {
                Object::Job(id) => cell
                    .job(id)
                    .map(|job| job::decide(cell, job, &mut self.sizes, now_ms, &mut decision)),
                Object::Task(id) => {
                    cell.job(id.job).map(|job| task::decide(cell, job, id, now_ms, &mut decision))
                }
            };
            self.set_timer(object, decision.wake_at_ms);
            // If a precondition fails, the object may not change again, so it gets another look.
            if !decision.operations.is_empty() {
                self.set_timer(object, Some(now_ms));
            }
            operations.append(&mut decision.operations);
        }
        operations
    }

    /// When the next step is needed even if the cell does not change.
    pub fn wake_at_ms(&self) -> Option<u64> {
        let timer = self.timers.first().map(|&(at_ms, _)| at_ms);
        [timer, self.cleanup_at_ms, self.due.first().map(|_| 0)].into_iter().flatten().min()
    }

    fn set_timer(&mut self, object: Object, at_ms: Option<u64>) {
        if let Some(old) = self.timer_of.remove(&object) {
            self.timers.remove(&(old, object));
        }
        if let Some(at_ms) = at_ms {
            self.timer_of.insert(object, at_ms);
            self.timers.insert((at_ms, object));
        }
    }

    fn notice_changes(&mut self, old: &Cell, new: &Cell) {
        let mut any_watched = false;
        for id in new.changed_jobs(old) {
            self.due.insert(Object::Job(id));
            let (was, is) = (old.job(id), new.job(id));
            if is.is_none_or(|job| !job.is_active()) && was.is_none_or(Job::is_active) {
                self.due.extend(new.dependents(id).map(Object::Job));
            }
            if let Some(run) = is.or(was).filter(|job| job.spec().tracks_overlap()) {
                self.notice_run(new, run);
            }
            if let Some(job) = was.filter(|job| !job.status().waiting_for.is_empty()) {
                // A deleted job is kept for as long as another waits for it.
                self.due.extend(job.status().waiting_for.iter().map(|&id| Object::Job(JobId(id))));
            }
            let shape = |job: &Job| {
                (job.spec().version(), job.open_stage().map(|(_, stage)| stage.spec_version))
            };
            if let Some(job) =
                is.filter(|job| job.is_active() && was.map(shape) != Some(shape(job)))
            {
                self.notice_new_spec(new, job);
            }
            any_watched |= is.is_some_and(attempts_matter);
        }

        self.due.extend(new.changed_reservations(old).map(Object::Job));
        self.due.extend(new.changed_setbacks(old).map(Object::Task));
        if any_watched {
            let watched = new
                .changed_attempts(old)
                .filter(|id| new.job(id.task.job).is_some_and(attempts_matter));
            self.due.extend(watched.map(|id| Object::Task(id.task)));
        }
        if new.system_jobs().next().is_some() {
            let session = |node: &Node| (node.epoch(), node.state());
            for node in new
                .changed_nodes(old)
                .filter(|&id| old.node(id).map(session) != new.node(id).map(session))
            {
                self.sizes.note_node(old, new, node);
                let objects = |job: JobId| [Object::Task(job.task(0, node.0)), Object::Job(job)];
                self.due.extend(new.system_jobs().flat_map(objects));
            }
        }
    }

    /// A stop-first job can be waiting for an earlier run of its name.
    fn notice_run(&mut self, cell: &Cell, run: &Job) {
        if cell.job(run.id()).is_none_or(|run| !run.is_active()) {
            self.sizes.forget(run.id());
            let latest = cell.job_named(run.namespace(), run.name());
            self.due
                .extend(latest.filter(|job| job.status().fenced).map(|job| Object::Job(job.id())));
        }
    }

    /// A new spec can change what should become of any of the job's tasks.
    fn notice_new_spec(&mut self, cell: &Cell, job: &Job) {
        let id = job.id();
        self.due.extend(cell.setbacks_of(id).map(|setback| Object::Task(setback.last.task)));
        if job.spec().is_system() {
            self.sizes.forget(id);
            self.due.extend(cell.nodes().map(|node| Object::Task(id.task(0, node.id().0))));
        } else if !job.spec().is_finite() {
            self.due.extend(cell.select(id, |it| it.outgoing).map(|it| Object::Task(it.id().task)));
        } else if has_time_limit(job) {
            self.due.extend(
                cell.attempts_of(id).filter(|it| it.is_live()).map(|it| Object::Task(it.id().task)),
            );
        }
    }
}

fn has_time_limit(job: &Job) -> bool {
    job.spec().declared().time_limit_ms > 0
}

/// A time limit runs from an attempt's start. And when the second of two attempts ends, or one that was
/// told to stop, its task's setback can stay just as it was.
fn attempts_matter(job: &Job) -> bool {
    has_time_limit(job) || job.spec().allows_backups() || job.spec().tracks_overlap()
}
