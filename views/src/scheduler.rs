//! A scheduler and what its transactions came to.

use omega_proto::v1::Scheduler;
use serde_json::{Value, json};

use crate::form::{Json, Row};

impl Json for Scheduler {
    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "instances": Value::from_iter(self.instances.iter().map(|it| it.name.as_str())),
            "commits": self.commits,
            "conflicts": self.conflicts,
            "invalid": self.invalid,
            "claims_accepted": self.claims_accepted,
            "claims_refused": self.claims_refused,
            "rescues": self.rescues,
            "evictions": self.evictions,
        })
    }
}

impl Row for Scheduler {
    const HEADINGS: &[&str] =
        &["NAME", "INSTANCES", "COMMITS", "CONFLICTS", "INVALID", "PLACED", "RESCUES", "EVICTIONS"];

    fn cells(&self) -> Vec<String> {
        let counts = [
            self.instances.len() as u64,
            self.commits,
            self.conflicts,
            self.invalid,
            self.claims_accepted,
            self.rescues,
            self.evictions,
        ];
        [self.name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()
    }
}
