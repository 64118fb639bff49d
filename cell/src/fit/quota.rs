//! Whether a namespace's quota has room for one more task.

use omega_proto::v1::BandLimit;

use super::Fit;
use crate::{Cell, Spec, Usage, priority};

impl Fit {
    /// The resource, or `tasks`, in which this many more tasks at a priority would pass the quota
    /// of the job's namespace.
    pub fn over_quota<'a>(
        cell: &'a Cell,
        spec: &Spec,
        priority: u32,
        tasks: u32,
    ) -> Option<&'a str> {
        let band = priority::band(priority);
        let limits = &cell.quota(spec.namespace())?.spec.as_ref()?.limits;
        let limit = limits.iter().find(|limit| limit.band() == band)?;
        let nothing = Usage::default();
        let used = cell.index.usage.get(&(spec.namespace.clone(), band)).unwrap_or(&nothing);
        let over = |&(name, limit): &(&str, u64)| {
            let (need, used) = match name {
                "tasks" => (1, used.tasks().into()),
                _ => (spec.needs().get(name), used.resources().get(name)),
            };
            need.saturating_mul(tasks.into()) > limit.saturating_sub(used)
        };
        limited(limit).find(over).map(|(name, _)| name)
    }
}

/// What a band's limit bounds, by name.
fn limited(limit: &BandLimit) -> impl Iterator<Item = (&str, u64)> {
    let resources = limit.resources.iter().flat_map(|it| {
        let custom = it.custom.iter().map(|(name, &amount)| (name.as_str(), Some(amount)));
        [("cpu", it.cpu_millis), ("memory", it.memory_bytes), ("gpu", it.gpu_millis)]
            .into_iter()
            .chain(custom)
    });
    resources.chain([("tasks", limit.tasks)]).filter_map(|(name, amount)| Some((name, amount?)))
}
