//! What became of a document, or in a dry run what would.

use std::fmt;

use omega_proto::v1::{
    self, ApplyRequest, ApplyResponse, Document, LikelyPlacement, ReviseJobResponse, document::Kind,
};
use serde_json::{Value, json};

use super::{given, title};
use crate::form::{Json, counted, printable, word};

pub struct Applied {
    pub result: v1::Applied,
    pub revision: u64,
    kind: &'static str,
    dry_run: bool,
    placements: Vec<LikelyPlacement>,
}

impl Applied {
    /// One for each document, in order.
    pub fn all(request: &ApplyRequest, response: ApplyResponse) -> Vec<Self> {
        let ApplyResponse { revision, results, placements } = response;
        let applied = |(document, result): (&Document, v1::Applied)| {
            let kind = match document.kind {
                Some(Kind::Job(_)) | None => "job",
                Some(Kind::Alias(_)) => "alias",
                Some(Kind::Quota(_)) => "quota",
                Some(Kind::Config(_)) => "config",
                Some(Kind::Secret(_)) => "secret",
            };
            let is_own = |it: &&LikelyPlacement| {
                kind == "job" && it.job == result.name && it.namespace == result.namespace
            };
            let placements = placements.iter().filter(is_own).cloned().collect();
            Self { result, revision, kind, dry_run: request.dry_run, placements }
        };
        request.documents.iter().zip(results).map(applied).collect()
    }

    /// A job that was scaled, restarted or rolled back.
    pub fn revised(response: ReviseJobResponse) -> Self {
        let (result, revision) = (response.result.unwrap_or_default(), response.revision);
        Self { result, revision, kind: "job", dry_run: false, placements: Vec::new() }
    }

    /// Only a job has one.
    pub fn job_id(&self) -> Option<u64> {
        given(&self.result.job_id).copied()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.result.warnings.iter().map(|warning| format!("{}: {warning}", self.title()))
    }

    fn title(&self) -> String {
        let v1::Applied { namespace, name, .. } = &self.result;
        if name.is_empty() {
            format!("quota/{namespace}")
        } else {
            title(self.kind, namespace, name)
        }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mood = if self.dry_run { "would be " } else { "" };
        write!(f, "{} {mood}{}", self.title(), word(self.result.effect()))?;
        if !self.result.changed_fields.is_empty() {
            write!(f, " (changes: {})", self.result.changed_fields.join(", "))?;
        }
        if !self.result.rolled_jobs.is_empty() {
            write!(f, " (rolls: {})", self.result.rolled_jobs.join(", "))?;
        }
        for (port, exposed) in &self.result.exposed {
            write!(f, " (port {port} is on {exposed} of every node)")?;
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
            "kind": self.kind,
            "name": given(&result.name).unwrap_or(&result.namespace),
            "id": self.job_id(),
            "namespace": result.namespace,
            "effect": word(result.effect()),
            "changed_fields": result.changed_fields,
            "spec_version": given(&result.spec_version),
            "rolled_jobs": result.rolled_jobs,
            "exposed": result.exposed,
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
