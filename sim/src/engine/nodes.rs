//! Nodes join, change as a trace says, fail at random, and return.

use omega_cell::{NodeId, Resources, limits::MAX_TASKS_PER_NODE};
use omega_proto::{
    internal::{RegisterNode, command::Action},
    v1::NodeSpec,
};
use rand::Rng;

use super::{
    Engine,
    world::{Event, World},
};
use crate::Error;

impl Engine<'_> {
    pub(super) fn add_nodes(&mut self) -> Result<(), Error> {
        for node in self.listed_nodes.iter().filter(|node| node.present) {
            self.world.join(node_spec(&node.name, &node.capacity.into(), &node.gpu_model))?;
        }
        let Some(capacity) = &self.settings.node_resources else { return Ok(()) };
        let models = self.world.cell.nodes().map(|node| node.spec().gpu_model.as_str());
        let models = models.chain(self.workload.nodes.iter().map(|node| node.gpu_model.as_str()));
        let mut models = models.filter(|model| !model.is_empty() && capacity.0.gpu_millis > 0);
        let model = models.next().unwrap_or_default().to_owned();
        drop(models);
        for number in 1..=self.settings.nodes.unwrap_or(0) + self.settings.add_nodes {
            self.world.join(node_spec(&format!("lab-{number}"), &capacity.0, &model))?;
        }
        Ok(())
    }

    pub(super) fn next_node_event_us(&self) -> Option<u64> {
        self.node_events.first().map(|event| self.under_load(event.at_us))
    }

    pub(super) fn follow_node_events(&mut self) -> Result<(), Error> {
        while self.next_node_event_us().is_some_and(|at_us| at_us <= self.world.now_us)
            && let Some(event) = self.node_events.split_off_first()
        {
            let Some(node) = self.listed_nodes.get(event.node as usize) else { continue };
            if let Some(capacity) = event.capacity {
                self.world.join(node_spec(&node.name, &capacity.into(), &node.gpu_model))?;
            } else if let Some(node) = self.world.cell.node_named(&node.name) {
                self.lose(node.id())?;
            }
        }
        Ok(())
    }

    /// Each node fails at the same rate, so the failures of all of them are one Poisson process.
    pub(super) fn book_next_failure(&mut self) {
        let Some(mtbf) = self.settings.node_mtbf else { return };
        let mean_us = mtbf.micros() as f64 / f64::from(self.world.cell.info().last_node_id.max(1));
        let wait_us = -mean_us * (1.0 - self.chance.random::<f64>()).ln();
        self.world.after((wait_us.round() as u64).max(1), Event::SomeNodeFails);
    }

    pub(super) fn fail_some_node(&mut self) -> Result<(), Error> {
        let last = self.world.cell.info().last_node_id.max(1);
        let node = NodeId(self.chance.random_range(1..=last));
        if self.lose(node)? {
            self.world.after(self.settings.node_repair.micros(), Event::NodeReturns(node));
        }
        self.book_next_failure();
        Ok(())
    }

    pub(super) fn bring_back(&mut self, node: NodeId) -> Result<(), Error> {
        match self.world.cell.node(node).filter(|node| !node.is_ready()) {
            Some(node) => self.world.join(node.spec().clone()),
            None => Ok(()),
        }
    }

    /// Answers whether the node was there to lose.
    fn lose(&mut self, node: NodeId) -> Result<bool, Error> {
        let is_ready = self.world.cell.node(node).is_some_and(|node| node.is_ready());
        self.node_failures += u64::from(is_ready);
        self.world.lose(node).map(|()| is_ready)
    }
}

impl World {
    pub(crate) fn join(&mut self, node: NodeSpec) -> Result<(), Error> {
        let name = node.name.clone();
        let key_hash = self.cell.node_named(&name).map(|old| old.key_hash().to_vec().into());
        let request = RegisterNode { node: Some(node), key_hash: key_hash.unwrap_or_default() };
        let refused = |error| Error::Invalid(format!("a cell would refuse node {name}: {error}"));
        self.request(Action::RegisterNode(request)).map_err(refused)?;
        self.moved_nodes.extend(self.cell.node_named(&name).map(|node| node.id()));
        Ok(())
    }
}

pub(crate) fn node_spec(name: &str, capacity: &Resources, gpu_model: &str) -> NodeSpec {
    NodeSpec {
        name: name.into(),
        capacity: Some(capacity.into()),
        gpu_model: gpu_model.into(),
        max_tasks: MAX_TASKS_PER_NODE,
        ..NodeSpec::default()
    }
}
