//! Puts and removes records, keeping totals and indexes in step. The store and mirrors share it.

use std::{ops::Range, sync::Arc};

use omega_proto::v1::{self, Phase};

use crate::{
    Attempt, AttemptId, Cell, Counts, Job, JobId, Node, NodeId, Spec,
    ranges::{Kind, Set},
    records::Key,
    resources::Sign::{self, Minus, Plus},
    shared::Shared,
    state::full_name,
};

impl Cell {
    pub(crate) fn put_node(&mut self, status: v1::NodeStatus) {
        let (id, declared) = (NodeId(status.id), Arc::new(status.into()));
        let node = match self.nodes.get(id) {
            Some(old) => Node { declared, ..old.clone() },
            None => Node::new(declared),
        };
        let regrouped: Vec<_> = match node.is_draining() == self.index.draining.contains(&id) {
            true => Vec::new(),
            false => self.attempts_on(id).cloned().collect(),
        };
        regrouped.iter().for_each(|attempt| self.group(attempt, Minus));
        self.nodes.get(id).inspect(|old| self.index.node(old, Minus));
        self.index.node(&node, Plus);
        self.nodes.insert(id, node);
        for attempt in &regrouped {
            self.group(attempt, Plus);
            // The job then differs between snapshots, which gets it a controller's look.
            self.jobs.edit(attempt.id.task.job);
        }
    }

    pub(crate) fn put_spec(&mut self, spec: Arc<Spec>) {
        self.index.spec(&spec, Plus);
        self.specs.insert((spec.job(), spec.version()), spec);
    }

    pub(crate) fn put_job(&mut self, status: v1::JobStatus, spec: Arc<Spec>) {
        let counts = self.job(spec.job()).map(|old| old.counts).unwrap_or_default();
        let job = Job { status: Arc::new(status), spec, counts };
        self.jobs.get(job.id()).inspect(|old| self.index.job(old, Minus));
        self.index.job(&job, Plus);
        self.jobs.insert(job.id(), job);
    }

    pub(crate) fn put_name(&mut self, name: v1::JobName) {
        let key = Arc::<str>::from(full_name(&name.namespace, &name.name));
        self.remove_name(&key);
        if name.cleaned_up.is_some() {
            self.index.cleaned_up.insert(JobId(name.job_id), key.clone());
        }
        self.names.insert(key, Arc::new(name));
    }

    fn remove_name(&mut self, key: &str) {
        if let Some(old) = self.names.remove(key) {
            self.index.cleaned_up.remove(&JobId(old.job_id));
        }
    }

    pub(crate) fn put_reservation(&mut self, reservation: v1::Reservation) {
        let job = JobId(reservation.job_id);
        self.remove_reservation(job);
        self.index
            .reserved
            .extend(reservation.rooms.iter().map(|room| ((NodeId(room.node_id), job), room.tasks)));
        self.reservations.insert(job, Shared::new(reservation));
    }

    fn remove_reservation(&mut self, job: JobId) {
        for room in self.reservations.remove(&job).iter().flat_map(|old| &old.rooms) {
            self.index.reserved.remove(&(NodeId(room.node_id), job));
        }
    }

    /// Answers whether a range with the same end was there.
    pub(crate) fn put_range(&mut self, set: Set, range: Range<u32>) -> bool {
        let old = self.ranges.0.insert((set, range.end), range.start);
        self.recount(set, range.end - old.unwrap_or(range.end), range.end - range.start);
        old.is_some()
    }

    fn recount(&mut self, set: Set, was: u32, is: u32) {
        let Some(job) = self.jobs.edit(set.job) else { return };
        let wanted = job.wants_room();
        let Some(counts) = job.counts.get_mut(set.stage as usize) else { return };
        let total = match set.kind {
            Kind::Demand(_) => &mut counts.demand,
            Kind::Failed => &mut counts.failed,
            Kind::Succeeded => &mut counts.succeeded,
        };
        *total = total.wrapping_add(is).wrapping_sub(was);
        if job.wants_room() != wanted {
            self.index.demand(job, if wanted { Minus } else { Plus });
        }
    }

    /// Answers whether the attempt was there.
    pub(crate) fn put_attempt(&mut self, attempt: Attempt) -> bool {
        let old = self.attempts.insert(attempt.id, attempt.clone());
        self.account(attempt.id, old.as_ref(), Some(&attempt));
        old.is_some()
    }

    fn account(&mut self, id: AttemptId, old: Option<&Attempt>, new: Option<&Attempt>) {
        old.into_iter().for_each(|old| self.group(old, Minus));
        new.into_iter().for_each(|new| self.group(new, Plus));
        // Most changes move an attempt along while it stays live, and touch neither of these.
        let moved = |side: fn(&Attempt) -> bool| old.map(side) != new.map(side);
        let (refile, recharge) =
            (moved(|attempt| attempt.phase == Phase::Ended), moved(Attempt::is_live));
        let job = self.jobs.edit(id.task.job);
        let mut counts = job.and_then(|job| job.counts.get_mut(id.task.stage as usize));
        for (attempt, sign) in [(old, Minus), (new, Plus)] {
            let Some(attempt) = attempt else { continue };
            if let Some(counts) = &mut counts {
                count(counts, attempt, sign);
            }
            if refile {
                self.index.attempt(attempt, sign);
            }
            let is_charged = recharge && attempt.is_live();
            let is_listed = refile && attempt.phase != Phase::Ended;
            if is_charged {
                self.index.charge(attempt, sign);
            }
            if (is_charged || is_listed)
                && let Some(node) = self.nodes.edit(attempt.node)
            {
                if is_charged {
                    node.used.adjust(attempt, sign);
                }
                if is_listed {
                    node.list(id, sign);
                }
            }
        }
    }

    pub(crate) fn remove(&mut self, key: &Key) {
        match key {
            Key::Cell | Key::NodeStamps(_) => {}
            Key::Member(id) => _ = self.members.remove(id),
            Key::Scheduler(name) => _ = self.schedulers.remove(name),
            Key::Quota(namespace) => _ = self.quotas.remove(namespace),
            Key::Alias(name) => _ = self.remove_alias(name),
            Key::Node(id) => {
                self.nodes.get(*id).inspect(|old| self.index.node(old, Minus));
                self.nodes.remove(*id);
            }
            Key::Spec(job, version) => {
                self.specs
                    .remove(&(*job, *version))
                    .into_iter()
                    .for_each(|old| self.index.spec(&old, Minus));
            }
            Key::Job(id) => {
                self.jobs.get(*id).inspect(|old| self.index.job(old, Minus));
                self.jobs.remove(*id);
            }
            Key::JobName(name) => self.remove_name(name),
            Key::Reservation(job) => self.remove_reservation(*job),
            Key::NodeFailures(id) => {
                self.nodes.edit(*id).into_iter().for_each(|node| node.failures = None)
            }
            Key::Range(set, end) => {
                if let Some(start) = self.ranges.0.remove(&(*set, *end)) {
                    self.recount(*set, end - start, 0);
                }
            }
            Key::Setback(task) => _ = self.setbacks.remove(task),
            Key::Attempt(id) => {
                let old = self.attempts.remove(id);
                self.account(*id, old.as_ref(), None);
            }
        }
    }
}

fn count(counts: &mut Counts, attempt: &Attempt, sign: Sign) {
    let (phase, live) = (attempt.phase, attempt.is_live());
    for (total, included) in [
        (&mut counts.live, live),
        (&mut counts.regular, live && attempt.priority > 0),
        (&mut counts.running, live && phase >= Phase::Running),
        (&mut counts.ready, attempt.is_healthy()),
        (&mut counts.stopping, phase == Phase::Stopping),
    ] {
        sign.count(total, included.into());
    }
}
