//! The ports of a pod. Here each has a name, and only one that is listed can be reached.

use std::collections::HashMap;

use super::{part::Part, service::tcp_ports};
use crate::{
    Error,
    yaml::{Draft, Node},
};

/// By what one container calls its ports, their names in the job.
pub(super) type Named = HashMap<String, String>;

pub(super) struct Ports {
    /// On the node's network a number can be listed only once.
    is_host_network: bool,
    all: Vec<(String, u32, Node)>,
}

impl Ports {
    pub(super) fn new(is_host_network: bool) -> Self {
        Self { is_host_network, all: Vec::new() }
    }

    pub(super) fn declare(&mut self, container: &Part) -> Result<Named, Error> {
        let mut named = Named::new();
        for port in tcp_ports(container)? {
            let (inner, given) = (port.need("containerPort")?, port.text_of("name")?);
            let number = inner.integer()?;
            let mut value = inner.as_text(number);
            let fixed = port.positive("hostPort")?.filter(|_| !self.is_host_network);
            if let Some((host, part)) = &fixed {
                let mut both = port.draft();
                both.set("container", value);
                both.set("host", part.as_text(host));
                value = both.into();
            }
            if let Some(address) = port.get("hostIP")? {
                address.ignore_for("the port is published at the node's address");
            }
            let is_new = |name: &String| self.all.iter().all(|known| known.0 != *name);
            let is_known = self.all.iter().any(|known| known.1 == number);
            let name = match given.clone().filter(is_new) {
                None if is_known && fixed.is_none() => self.name_of(number, &port),
                _ if is_known && self.is_host_network => self.name_of(number, &port),
                name => self.add(name, number, value),
            };
            named.extend(given.map(|given| (given, name)));
        }
        Ok(named)
    }

    /// It lists the port, unless that has been done.
    pub(super) fn name_of(&mut self, number: u32, place: &Part) -> String {
        match self.all.iter().find(|known| known.1 == number) {
            Some(known) => known.0.clone(),
            None => self.add(None, number, place.as_text(number)),
        }
    }

    fn add(&mut self, name: Option<String>, number: u32, value: Node) -> String {
        let mut name = name.unwrap_or_else(|| format!("port-{number}"));
        if self.all.iter().any(|known| known.0 == name) {
            name = format!("{name}-{}", self.all.len());
        }
        self.all.push((name.clone(), number, value));
        name
    }

    pub(super) fn draft(self, pod: &Part) -> Draft {
        let mut draft = pod.draft();
        self.all.into_iter().for_each(|(name, _, value)| draft.set(&name, value));
        draft
    }
}
