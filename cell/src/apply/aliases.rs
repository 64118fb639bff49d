//! Sets and deletes aliases, and gives them their ports on the nodes.

use std::{collections::BTreeMap, ops::Range};

use omega_proto::v1::{Alias, AliasSpec, Applied, DeleteAliasRequest, Effect, Error, Reason};
use sha2::{Digest, Sha256};

use super::{Edit, submit::check_revision};
use crate::{
    Cell, Revision,
    limits::MAX_ALIASES,
    records::Key,
    spec::{at_most, complete_alias, namespace_or_default},
    state::full_name,
};

/// Kubernetes' range for the same purpose. No task is given one of these.
const PICKED_PORTS: Range<u32> = 30_000..32_768;

impl Edit<'_> {
    pub(super) fn submit_alias(
        &mut self,
        spec: &AliasSpec,
        if_revision: Option<Revision>,
        before: &Cell,
    ) -> Result<Applied, Error> {
        let spec = complete_alias(spec.clone())?;
        let (namespace, name) = (spec.namespace.clone(), spec.name.clone());
        let old = self.cell.alias(&namespace, &name).cloned().unwrap_or_default();
        check_revision(if_revision, old.revision)?;
        let mut result = Applied { namespace, name, exposed: old.exposed, ..Default::default() };
        let (effect, action) = match old.spec {
            Some(old) if old == spec => {
                return Ok(Applied { effect: Effect::Unchanged.into(), ..result });
            }
            Some(_) => (Effect::Updated, "updated"),
            None => {
                at_most("name", self.cell.aliases.len() + 1, MAX_ALIASES, "aliases in the cell")?;
                (Effect::Created, "created")
            }
        };
        result.set_effect(effect);
        result.exposed = self.node_ports(&spec, &result.exposed, before)?;
        let key = full_name(&spec.namespace, &spec.name).into();
        self.event(action, format!("alias/{}", spec.name), &spec.namespace, String::new());
        let exposed = result.exposed.clone();
        self.put_alias(key, Alias { spec: Some(spec), revision: self.revision, exposed });
        Ok(result)
    }

    /// A port that the cell has picked stays for as long as the alias exposes it.
    fn node_ports(
        &self,
        spec: &AliasSpec,
        old: &BTreeMap<u32, u32>,
        before: &Cell,
    ) -> Result<BTreeMap<u32, u32>, Error> {
        let mut exposed = BTreeMap::new();
        for (at, port) in spec.ports.iter().enumerate() {
            let Some(asked) = port.expose else { continue };
            let obstacle = |number| {
                let is_own = old.values().any(|&own| own == number);
                if is_own {
                    None
                } else {
                    self.exposure_obstacle(number, &spec.namespace, None, before)
                }
            };
            let is_free = |&number: &u32| {
                !exposed.values().any(|&other| other == number)
                    && spec.ports.iter().all(|other| other.expose != Some(number))
                    && obstacle(number).is_none()
            };
            let number = match asked {
                0 => {
                    let fresh =
                        self.ports_to_try(spec).filter(|it| !old.values().any(|own| own == it));
                    (old.get(&port.port).copied().into_iter().chain(fresh).find(is_free))
                        .ok_or_else(|| "no port is left to pick; give one".to_owned())
                }
                _ => obstacle(asked).map_or(Ok(asked), Err),
            };
            let refuse =
                |why| Error::new(Reason::NameTaken, why).within(format!("ports[{at}].expose"));
            exposed.insert(port.port, number.map_err(refuse)?);
        }
        Ok(exposed)
    }

    /// The first differs between cells, which may share a machine.
    fn ports_to_try(&self, spec: &AliasSpec) -> impl Iterator<Item = u32> {
        let hash =
            Sha256::digest(format!("{}/{}/{}", self.cell.info.cell_id, spec.namespace, spec.name));
        let offset = u32::from(u16::from_le_bytes([hash[0], hash[1]])) % PICKED_PORTS.len() as u32;
        let first = PICKED_PORTS.start + offset;
        (first..PICKED_PORTS.end).chain(PICKED_PORTS.start..first)
    }

    pub(super) fn delete_alias(&mut self, request: &DeleteAliasRequest) -> Result<(), Error> {
        let (namespace, name) = (namespace_or_default(&request.namespace), &request.name);
        let alias = self.cell.alias(namespace, name).ok_or_else(|| {
            let message = format!("there is no alias {name:?} in namespace {namespace}");
            Error::new(Reason::NotFound, message)
        })?;
        check_revision(request.if_revision, alias.revision)?;
        self.remove(Key::Alias(full_name(namespace, name).into()));
        self.event("deleted", format!("alias/{name}"), namespace, String::new());
        Ok(())
    }
}
