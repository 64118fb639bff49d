//! What became of a document, or in a dry run what would.

use std::fmt;

use omega_proto::v1::{self, ApplyResponse, LikelyPlacement};
use serde_json::{Value, json};

use super::{given, job};
use crate::output::{Json, counted, printable, word};

pub(crate) struct Applied {
    pub(crate) result: v1::Applied,
    revision: u64,
    dry_run: bool,
    placements: Vec<LikelyPlacement>,
}

impl Applied {
    /// One for each document, in order.
    pub(crate) fn all(response: ApplyResponse, dry_run: bool) -> Vec<Self> {
        let ApplyResponse { revision, results, placements } = response;
        let applied = |result: v1::Applied| {
            let is_own =
                |it: &&LikelyPlacement| it.job == result.name && it.namespace == result.namespace;
            let placements = placements.iter().filter(is_own).cloned().collect();
            Self { result, revision, dry_run, placements }
        };
        results.into_iter().map(applied).collect()
    }

    /// A quota has none.
    pub(crate) fn job_id(&self) -> Option<u64> {
        given(&self.result.job_id).copied()
    }

    pub(crate) fn title(&self) -> String {
        let v1::Applied { namespace, name, .. } = &self.result;
        if name.is_empty() { format!("quota/{namespace}") } else { job::title(namespace, name) }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mood = if self.dry_run { "would be " } else { "" };
        write!(f, "{} {mood}{}", self.title(), word(self.result.effect()))?;
        if !self.result.changed_fields.is_empty() {
            write!(f, " (changes: {})", self.result.changed_fields.join(", "))?;
        }
        for LikelyPlacement { node, tasks, evicts, .. } in &self.placements {
            write!(f, "\n  {} likely on {node}", counted(*tasks as usize, "task"))?;
            if !evicts.is_empty() {
                write!(f, ", evicting {}", printable(&evicts.join(", ")))?;
            }
        }
        Ok(())
    }
}

impl Json for Applied {
    fn json(&self) -> Value {
        let result = &self.result;
        json!({
            "kind": if result.name.is_empty() { "quota" } else { "job" },
            "name": given(&result.name).unwrap_or(&result.namespace),
            "id": self.job_id(),
            "namespace": result.namespace,
            "effect": word(result.effect()),
            "changed_fields": result.changed_fields,
            "warnings": result.warnings,
            "placements": self.placements.json(),
            "dry_run": self.dry_run,
            "revision": self.revision,
        })
    }
}

impl Json for LikelyPlacement {
    fn json(&self) -> Value {
        json!({"node": self.node, "tasks": self.tasks, "evicts": self.evicts})
    }
}
