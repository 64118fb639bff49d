//! The ResourceQuotas of a namespace, which become its one quota.

use std::collections::BTreeMap;

use omega_cell::priority;

use super::{catalog::priority_of, part::Part, resources};
use crate::{Error, Location, parse::BANDS, yaml::Draft};

pub(super) struct Quota {
    first: Location,
    /// By the position of a band, and then by resource.
    limits: BTreeMap<usize, BTreeMap<String, u64>>,
}

impl Quota {
    /// Where two limit the same thing, the lower holds.
    pub(super) fn add(
        quota: &mut Option<Self>,
        root: &Part,
        class: impl Fn(&str) -> Option<i64>,
    ) -> Result<(), Error> {
        let spec = root.section("spec")?;
        let Some(bands) = bands(&spec, class)? else {
            root.ignore_for(
                "a quota can be only for all pods, or for a PriorityClass that is read with it",
            );
            return Ok(());
        };
        for (key, hard) in spec.map("hard")? {
            let name = match key.strip_prefix("requests.").unwrap_or(key) {
                "pods" | "count/pods" => Some("tasks"),
                name if key.starts_with("requests.") || ["cpu", "memory"].contains(&key) => {
                    resources::our_name(name)
                }
                _ => None,
            };
            let Some(name) = name else {
                hard.ignore();
                continue;
            };
            let amount = resources::amount(name, &hard)?;
            let new = || Self { first: root.field.location(), limits: BTreeMap::new() };
            for &band in &bands {
                let limits = quota.get_or_insert_with(new).limits.entry(band).or_default();
                let limit = limits.entry(name.into()).or_insert(amount);
                *limit = amount.min(*limit);
            }
        }
        Ok(())
    }

    pub(super) fn document(&self, namespace: &str, root: &Part) -> Option<Draft> {
        let (mut draft, mut bands) = (root.draft(), root.draft());
        draft.say("quota", namespace);
        for (&band, limits) in &self.limits {
            bands.set(BANDS[band].0, resources::spell(root, limits));
        }
        draft.set("limits", bands);
        (root.field.location() == self.first).then_some(draft)
    }
}

/// The bands that its pods can be in. Nothing, if its scope has no counterpart here.
fn bands(spec: &Part, class: impl Fn(&str) -> Option<i64>) -> Result<Option<Vec<usize>>, Error> {
    let scopes = spec.section("scopeSelector")?.list("matchExpressions")?;
    let scope = match &scopes[..] {
        _ if !spec.list("scopes")?.is_empty() => return Ok(None),
        [] => return Ok(Some((0..BANDS.len()).collect())),
        [scope]
            if scope.only("scopeName", &["PriorityClass"])?
                && scope.only("operator", &["In"])? =>
        {
            scope
        }
        _ => return Ok(None),
    };
    let values: Option<Vec<_>> = scope.texts("values")?.iter().map(|name| class(name)).collect();
    let band = |value, usual| {
        BANDS.iter().position(|&(_, band, _)| band == priority::band(priority_of(value, usual)))
    };
    let both = |value| [band(value, priority::BATCH), band(value, priority::PRODUCTION)];
    Ok(values.map(|values| values.into_iter().flat_map(both).flatten().collect()))
}
