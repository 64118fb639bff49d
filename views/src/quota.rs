//! A namespace's limits and how much of them is in use.

use omega_cell::{priority::band_name, show_bytes, show_millis};
use omega_proto::v1::{BandLimit, QuotaSpec, QuotaUsage};
use serde_json::{Value, json};

use super::resources::amounts;
use crate::form::{Json, Row, joined};

pub fn spec(usage: &QuotaUsage) -> QuotaSpec {
    usage.quota.as_ref().and_then(|quota| quota.spec.clone()).unwrap_or_default()
}

/// The API's 0 stands for 1.
fn weight(spec: &QuotaSpec) -> u32 {
    spec.weight.max(1)
}

/// Spells `batch: cpu=2/100,tasks=20/500`.
fn band_usage((limit, used): (&BandLimit, &BandLimit)) -> String {
    let (most, taken) = (limit.resources.clone().unwrap_or_default(), amounts(&used.resources));
    let share = |name: &str, used, most: Option<u64>, show: fn(u64) -> String| {
        most.map(|most| format!("{name}={}/{}", show(used), show(most)))
    };
    let count = |count: u64| count.to_string();
    let built_in = [
        share("cpu", taken.cpu_millis, most.cpu_millis, show_millis),
        share("memory", taken.memory_bytes, most.memory_bytes, show_bytes),
        share("gpu", taken.gpu_millis, most.gpu_millis, show_millis),
        share("tasks", used.tasks(), limit.tasks, count),
    ];
    let custom =
        most.custom.iter().map(|(name, &most)| share(name, taken.get(name), Some(most), count));
    let shares = joined(",", built_in.into_iter().chain(custom).flatten());
    format!("{}: {shares}", band_name(limit.band()))
}

impl Json for QuotaUsage {
    fn json(&self) -> Value {
        let spec = spec(self);
        json!({
            "namespace": spec.namespace,
            "weight": weight(&spec),
            "max_priority": spec.max_priority,
            "limits": spec.limits.json(),
            "used": self.used.json(),
        })
    }
}

impl Json for BandLimit {
    fn json(&self) -> Value {
        json!({
            "band": band_name(self.band()),
            "resources": self.resources.json(),
            "tasks": self.tasks,
        })
    }
}

impl Row for QuotaUsage {
    const HEADINGS: &[&str] = &["NAMESPACE", "WEIGHT", "MAX-PRIORITY", "USED/LIMIT"];

    fn cells(&self) -> Vec<String> {
        let spec = spec(self);
        let bands = joined("; ", spec.limits.iter().zip(&self.used).map(band_usage));
        vec![
            spec.namespace.clone(),
            weight(&spec).to_string(),
            joined("", spec.max_priority),
            bands,
        ]
    }
}
