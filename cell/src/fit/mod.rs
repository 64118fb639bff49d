//! The one fit rule: whether a node can take one more task of a job, and if not, why.

mod devices;
mod misfit;
mod quota;
mod reservations;
mod topology;

use std::sync::Arc;

pub use misfit::Misfit;
use omega_proto::v1::{Misfit as Rule, Reservation, Selector};
use topology::Topology;

use crate::{
    Attempt, Cell, Job, Node, Resources, Spec, Usage, priority, records::Key, resources::Sign,
    shared::Shared, spec,
};

/// The fit rule, prepared for one job in one snapshot.
///
/// Preparing is free unless the job has hard rules about other tasks; then it counts those tasks.
/// Ask it only about the snapshot that it was prepared in. [`Trial::fit`](crate::Trial::fit) gives
/// one that keeps up with claims.
#[derive(Clone, Debug)]
pub struct Fit {
    spec: Arc<Spec>,
    topology: Topology,
    /// When the task would start, which decides whether it is gone before a reservation begins.
    now_ms: u64,
    /// A gang's first claim ends its reservation, and its others must still count as the holder's.
    gangs_reservation: Option<Shared<Reservation>>,
}

impl Fit {
    /// Prepares the rule for a job's current spec.
    pub fn new(cell: &Cell, job: &Job) -> Self {
        Self::for_spec(cell, job.spec.clone(), cell.time_ms)
    }

    pub(crate) fn for_spec(cell: &Cell, spec: Arc<Spec>, now_ms: u64) -> Self {
        let gangs_reservation =
            cell.reservations.get(&spec.job()).filter(|_| spec.is_gang()).cloned();
        Self { topology: Topology::new(cell, &spec), spec, now_ms, gangs_reservation }
    }

    pub(crate) fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    /// Whether one more task fits the node.
    pub fn check(&self, cell: &Cell, node: &Node) -> Result<(), Misfit> {
        self.check_at(cell, node, self.spec.priority())
    }

    /// Whether one more task fits at a lowered priority, at which more reservations may bind it.
    pub fn check_at(&self, cell: &Cell, node: &Node, priority: u32) -> Result<(), Misfit> {
        self.check_with(cell, node, &node.used, 0)?;
        self.check_reservations(cell, node, &[], priority)
    }

    /// Whether one more task would fit if these live attempts of the node were evicted. Rules
    /// about other jobs' tasks are judged as things stand.
    pub fn check_without(
        &self,
        cell: &Cell,
        node: &Node,
        victims: &[&Attempt],
    ) -> Result<(), Misfit> {
        let mut used = node.used.clone();
        victims.iter().for_each(|victim| used.adjust(victim, Sign::Minus));
        let own = victims.iter().filter(|victim| victim.id.task.job == self.spec.job()).count();
        self.check_with(cell, node, &used, own as u32)?;
        self.check_reservations(cell, node, victims, self.spec.priority())
    }

    fn check_with(
        &self,
        cell: &Cell,
        node: &Node,
        used: &Usage,
        own_leaving: u32,
    ) -> Result<(), Misfit> {
        let spec = &*self.spec;
        Self::check_empty(spec, node)?;
        Self::check_in_service(spec, node)?;
        check_room(spec.needs(), node, used)?;
        devices::check_ports(cell, spec, node, used)?;
        let cap = spec.placement().max_per_node;
        if cap > 0 && cell.live_on(node.id(), spec.job()).saturating_sub(own_leaving) >= cap {
            return Err(Misfit::new(Rule::MaxPerNode, cap.to_string()));
        }
        self.topology.check(node)
    }

    /// A system job's task stays on a node that is out of service, so it can also come back there.
    fn check_in_service(spec: &Spec, node: &Node) -> Result<(), Misfit> {
        node.cordon()
            .filter(|_| !spec.is_system())
            .map_or(Ok(()), |_| Err(Misfit::new(Rule::Cordoned, "")))
    }

    /// Whether a task would fit the node if it ran nothing and were in service.
    pub fn check_empty(spec: &Spec, node: &Node) -> Result<(), Misfit> {
        Self::check_match(spec, node)?;
        match lacking(spec.needs(), node.capacity(), &Resources::default()) {
            Some(resource) => Err(Misfit::new(Rule::TooSmall, resource)),
            None => Ok(()),
        }
    }

    /// The same, and whether the node has the label of each hard spread.
    pub(crate) fn check_eligible(spec: &Spec, node: &Node) -> Result<(), Misfit> {
        Self::check_empty(spec, node)?;
        let mut hard = spec.placement().spread.iter().filter(|rule| !rule.soft);
        match hard.find(|rule| !node.labels().contains_key(&rule.label)) {
            Some(rule) => Err(Misfit::new(Rule::Spread, rule.label.clone())),
            None => Ok(()),
        }
    }

    /// Whether the node is ready and of the kind that the job asks for, whatever its size.
    pub fn check_match(spec: &Spec, node: &Node) -> Result<(), Misfit> {
        if !node.is_ready() {
            return Err(Misfit::new(Rule::NodeLost, ""));
        }
        if !node.abilities().cover(spec.abilities()) {
            return Err(unable(spec, node));
        }
        Self::check_kind(spec, node)
    }

    /// Whether a system job should have a task on the node. One that runs stays through the silence of
    /// the node's engine, which its containers may well outlast.
    #[doc(hidden)]
    pub fn belongs(cell: &Cell, job: &Job, node: &Node) -> bool {
        let Err(misfit) = Self::check_match(job.spec(), node) else { return true };
        misfit.rule == Rule::Driver
            && node.spec().containers.is_some()
            && cell.live_on(node.id(), job.id()) > 0
            && Self::check_kind(job.spec(), node).is_ok()
    }

    fn check_kind(spec: &Spec, node: &Node) -> Result<(), Misfit> {
        let placement = spec.placement();
        if let Some(unmet) =
            placement.selector.iter().find(|rule| !spec::meets(node.labels(), rule))
        {
            return Err(Misfit::new(Rule::Selector, spec::show_requirement(unmet)));
        }
        let meets = |it: &Selector| it.requirements.iter().all(|it| spec::meets(node.labels(), it));
        if !placement.any_of.is_empty() && !placement.any_of.iter().any(meets) {
            return Err(Misfit::new(Rule::Selector, spec::show_selectors(&placement.any_of)));
        }
        if node.declared.is_tainted
            && let Some((taint, _)) =
                node.spec().taints.iter().find(|(taint, value)| !spec.tolerates(taint, value))
        {
            return Err(Misfit::new(Rule::Taint, taint.clone()));
        }
        if !placement.gpu_models.is_empty()
            && !placement.gpu_models.contains(&node.spec().gpu_model)
        {
            return Err(Misfit::new(Rule::GpuModel, placement.gpu_models.join(" or ")));
        }
        Ok(())
    }

    /// Whether a job's quota and some node have room for one more of its tasks, if need be by evicting,
    /// once an attempt has gone. It can ask every node.
    #[doc(hidden)]
    pub fn has_room(cell: &Cell, job: &Job, gone: Option<&Attempt>) -> bool {
        let (mut cell, spec) = (cell.clone(), job.spec());
        gone.into_iter().for_each(|attempt| cell.remove(&Key::Attempt(attempt.id)));
        let fit = Self::new(&cell, job);
        let may_evict = |it: &&Attempt| {
            it.is_live()
                && it.id.task.job != job.id()
                && priority::may_evict(spec.priority(), it.priority)
        };
        let takes_one = |node: &Node| {
            let victims = || cell.attempts_on(node.id()).filter(may_evict).collect::<Vec<_>>();
            fit.check(&cell, node).is_ok() || fit.check_without(&cell, node, &victims()).is_ok()
        };
        Self::over_quota(&cell, spec, spec.priority(), 1).is_none() && cell.nodes().any(takes_one)
    }

    /// Keeps the rule true after one of the job's tasks has been placed on the node.
    pub(crate) fn note_placed(&mut self, node: &Node) {
        self.topology.note_placed(node);
    }
}

fn unable(spec: &Spec, node: &Node) -> Misfit {
    if node.abilities().has_containers() {
        return Misfit::new(Rule::HostAccess, node.abilities().denied(spec.abilities()));
    }
    let why = node.spec().containers.as_ref().map(|driver| driver.unavailable.clone());
    Misfit::new(Rule::Driver, why.unwrap_or_default())
}

fn check_room(needs: &Resources, node: &Node, used: &Usage) -> Result<(), Misfit> {
    if let Some(resource) = lacking(needs, node.capacity(), used.resources()) {
        return Err(Misfit::new(Rule::Full, resource));
    }
    let (devices, share) = needs.gpu_shape();
    if devices > 0 && used.free_gpus(node).filter(|&free| free >= share).count() < devices {
        return Err(Misfit::new(Rule::Full, "gpu"));
    }
    if used.tasks() >= node.declared.max_tasks {
        return Err(Misfit::new(Rule::Full, "tasks"));
    }
    Ok(())
}

/// The first resource of which too little is left.
fn lacking(
    needs: &Resources,
    capacity: &Resources,
    used: &Resources,
) -> Option<std::borrow::Cow<'static, str>> {
    let short = |need: u64, capacity: u64, used: u64| need > capacity.saturating_sub(used);
    if short(needs.cpu_millis, capacity.cpu_millis, used.cpu_millis) {
        Some("cpu".into())
    } else if short(needs.memory_bytes, capacity.memory_bytes, used.memory_bytes) {
        Some("memory".into())
    } else if short(needs.gpu_millis, capacity.gpu_millis, used.gpu_millis) {
        Some("gpu".into())
    } else {
        let (name, _) = needs
            .custom
            .iter()
            .find(|&(name, &need)| short(need, capacity.get(name), used.get(name)))?;
        Some(name.clone().into())
    }
}
