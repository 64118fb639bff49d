//! What containers request and are limited to, and what a pod reserves for them all.

use std::collections::BTreeMap;

use super::part::Part;
use crate::{
    Error, Problem,
    parse::{any_size, count, cpu, gpu},
    yaml::Draft,
};

/// By our names: thousandths of CPUs and GPUs, bytes, or units.
pub(super) type Amounts = BTreeMap<String, u64>;

#[derive(Default)]
pub(super) struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

/// Nothing, for a resource that nodes here do not count.
pub(super) fn our_name(name: &str) -> Option<&str> {
    match name {
        "nvidia.com/gpu" => Some("gpu"),
        "cpu" | "memory" => Some(name),
        _ => name.contains('/').then_some(name),
    }
}

pub(super) fn amount(name: &str, quantity: &Part) -> Result<u64, Error> {
    quantity.field.parse(match name {
        "cpu" => cpu,
        "gpu" => gpu,
        "memory" => any_size,
        _ => count,
    })
}

impl Resources {
    /// As they are written, with no defaults.
    pub(super) fn read(owner: &Part) -> Result<Self, Error> {
        let resources = owner.section("resources")?;
        let amounts = |key| {
            let mut amounts = Amounts::new();
            for (name, quantity) in resources.map(key)? {
                match our_name(name) {
                    Some(name) => drop(amounts.insert(name.into(), amount(name, &quantity)?)),
                    None => quantity.ignore(),
                }
            }
            Ok::<_, Error>(amounts)
        };
        let (requests, limits) = (amounts("requests")?, amounts("limits")?);
        check_within_limits(&resources)?;
        Ok(Self { requests, limits })
    }

    /// A request that is left out is the limit.
    pub(super) fn reserved(&self) -> Amounts {
        self.limits.clone().into_iter().chain(self.requests.clone()).collect()
    }

    /// The limits that an agent enforces. To Kubernetes, 0 is none.
    pub(super) fn caps(&self, owner: &Part) -> Result<Draft, Error> {
        let mut caps = self.limits.clone();
        caps.retain(|name, amount| ["cpu", "memory"].contains(&name.as_str()) && *amount > 0);
        Ok(spell(&owner.section("resources")?.section("limits")?, &caps))
    }
}

/// The resources that nodes here do not count, such as `ephemeral-storage`, are all sizes.
fn check_within_limits(resources: &Part) -> Result<(), Error> {
    let limits = BTreeMap::from_iter(resources.map("limits")?);
    for (name, request) in resources.map("requests")? {
        let Some(limit) = limits.get(name) else { continue };
        let unit = our_name(name).unwrap_or("memory");
        if amount(unit, &request)? > amount(unit, limit)? {
            let problem =
                Problem::RequestAboveLimit { request: request.text()?, limit: limit.text()? };
            return Err(request.field.error(problem));
        }
    }
    Ok(())
}

/// The most that a pod needs at any time.
#[derive(Default)]
pub(super) struct Peak {
    running: Amounts,
    peak: Amounts,
}

impl Peak {
    /// Containers come in the order in which they start. An init container does not `stay`.
    pub(super) fn add(&mut self, reserved: Amounts, stays: bool) {
        for (name, amount) in reserved {
            let together = self.running.get(&name).unwrap_or(&0).saturating_add(amount);
            let peak = self.peak.entry(name.clone()).or_default();
            *peak = together.max(*peak);
            if stays {
                self.running.insert(name, together);
            }
        }
    }

    /// A pod's own requests win, and its limits stand in where no container asks.
    pub(super) fn total(self, own: &Resources, pod: &Part) -> Result<Draft, Error> {
        let nothing = ["cpu", "memory"].map(|name| (name.to_owned(), 0));
        let all = nothing
            .into_iter()
            .chain(own.limits.clone())
            .chain(self.peak)
            .chain(own.requests.clone());
        let mut total: Amounts = all.collect();
        for (name, quantity) in pod.map("overhead")? {
            match total.get_mut(name) {
                Some(sum) => *sum = sum.saturating_add(amount(name, &quantity)?),
                None => quantity.ignore(),
            }
        }
        Ok(spell(pod, &total))
    }
}

/// Exactly, and in the largest unit that allows that.
pub(super) fn spell(place: &Part, amounts: &Amounts) -> Draft {
    const SIZES: [(&str, u64); 6] = [
        ("Gi", 1 << 30),
        ("Mi", 1 << 20),
        ("G", 1_000_000_000),
        ("M", 1_000_000),
        ("Ki", 1 << 10),
        ("k", 1000),
    ];
    let mut draft = place.draft();
    for (name, &amount) in amounts {
        let (units, otherwise) = match name.as_str() {
            "cpu" | "gpu" => (&[("", 1000)][..], "m"),
            // A job file takes a small number with no unit for a slip.
            "memory" if amount > 0 => (&SIZES[..], if amount < 1 << 20 { "e0" } else { "" }),
            _ => (&[][..], ""),
        };
        let (unit, size) = *units.iter().find(|it| amount % it.1 == 0).unwrap_or(&(otherwise, 1));
        draft.say(name, format!("{}{unit}", amount / size));
    }
    draft
}
