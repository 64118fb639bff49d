//! Quantities of resources, as integers.

use std::{collections::BTreeMap, fmt};

use omega_proto::v1;

/// The thousandths of one GPU device.
pub(crate) const WHOLE_GPU: u64 = 1000;

/// What a task needs, a node has, or tasks use together.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Resources {
    /// Thousandths of a CPU.
    pub cpu_millis: u64,
    /// Bytes of memory.
    pub memory_bytes: u64,
    /// Thousandths of a GPU, over all devices.
    pub gpu_millis: u64,
    /// Units of other resources. One of which there is none is left out.
    pub custom: BTreeMap<String, u64>,
}

impl Resources {
    /// The amount of `cpu`, `memory`, `gpu` or a custom resource.
    pub fn get(&self, name: &str) -> u64 {
        match name {
            "cpu" => self.cpu_millis,
            "memory" => self.memory_bytes,
            "gpu" => self.gpu_millis,
            custom => self.custom.get(custom).copied().unwrap_or(0),
        }
    }

    /// Each resource of which there is some, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        [("cpu", self.cpu_millis), ("memory", self.memory_bytes), ("gpu", self.gpu_millis)]
            .into_iter()
            .chain(self.custom.iter().map(|(name, &amount)| (name.as_str(), amount)))
            .filter(|&(_, amount)| amount > 0)
    }

    /// How many devices this takes, and how many thousandths of each.
    pub fn gpu_shape(&self) -> (usize, u32) {
        (self.gpu_millis.div_ceil(WHOLE_GPU) as usize, self.gpu_millis.min(WHOLE_GPU) as u32)
    }

    /// What this many tasks need together.
    pub(crate) fn times(&self, tasks: u32) -> Self {
        let times = |amount: u64| amount.saturating_mul(tasks.into());
        Self {
            cpu_millis: times(self.cpu_millis),
            memory_bytes: times(self.memory_bytes),
            gpu_millis: times(self.gpu_millis),
            custom: self
                .custom
                .iter()
                .map(|(name, &amount)| (name.clone(), times(amount)))
                .collect(),
        }
    }

    /// Adds or takes away. It wraps, so that totals never depend on the order of their changes.
    pub(crate) fn adjust(&mut self, by: &Self, sign: Sign) {
        sign.adjust(&mut self.cpu_millis, by.cpu_millis);
        sign.adjust(&mut self.memory_bytes, by.memory_bytes);
        sign.adjust(&mut self.gpu_millis, by.gpu_millis);
        for (name, &amount) in &by.custom {
            let total = self.custom.entry(name.clone()).or_default();
            sign.adjust(total, amount);
            if *total == 0 {
                self.custom.remove(name);
            }
        }
    }
}

/// Whether a record is entering the totals or leaving them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sign {
    Plus,
    Minus,
}

impl Sign {
    fn adjust(self, total: &mut u64, by: u64) {
        *total = if self == Self::Plus { total.wrapping_add(by) } else { total.wrapping_sub(by) };
    }

    pub(crate) fn count(self, total: &mut u32, by: u32) {
        *total = if self == Self::Plus { total.wrapping_add(by) } else { total.wrapping_sub(by) };
    }
}

impl From<&v1::Resources> for Resources {
    fn from(resources: &v1::Resources) -> Self {
        let mut custom = resources.custom.clone();
        custom.retain(|_, amount| *amount > 0);
        Self {
            cpu_millis: resources.cpu_millis(),
            memory_bytes: resources.memory_bytes(),
            gpu_millis: resources.gpu_millis(),
            custom,
        }
    }
}

impl From<&Resources> for v1::Resources {
    fn from(resources: &Resources) -> Self {
        Self {
            cpu_millis: Some(resources.cpu_millis),
            memory_bytes: Some(resources.memory_bytes),
            gpu_millis: Some(resources.gpu_millis),
            custom: resources.custom.clone(),
        }
    }
}

/// As on the command line: `cpu=250m,memory=128Mi`.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.iter().map(|(name, amount)| match name {
            "cpu" | "gpu" => format!("{name}={}", show_millis(amount)),
            "memory" => format!("{name}={}", show_bytes(amount)),
            _ => format!("{name}={amount}"),
        });
        let parts: Vec<_> = parts.collect();
        f.write_str(&if parts.is_empty() { "nothing".into() } else { parts.join(",") })
    }
}

/// Spells CPUs or GPUs: `2`, `250m`.
pub fn show_millis(millis: u64) -> String {
    if millis.is_multiple_of(1000) { (millis / 1000).to_string() } else { format!("{millis}m") }
}

/// Spells memory in the largest binary unit that it reaches, to a tenth: `128Mi`, `1.5Gi`.
pub fn show_bytes(bytes: u64) -> String {
    let units = [("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    let Some((unit, shift)) = units.into_iter().find(|(_, shift)| bytes >> shift > 0) else {
        return bytes.to_string();
    };
    match (bytes >> shift, ((u128::from(bytes) * 10) >> shift) % 10) {
        (whole, 0) => format!("{whole}{unit}"),
        (whole, tenths) => format!("{whole}.{tenths}{unit}"),
    }
}
