//! `omega validate`: checks job files without a cell.

use std::path::PathBuf;

use anyhow::Result;
use omega_cell::Resources;
use omega_jobfile::Declaration;
use omega_proto::v1::JobSpec;
use omega_views::resources::amounts;
use serde_json::{Value, json};

use crate::{
    context::Context,
    output::{Json, Row, joined, word},
    submission::Files,
};

/// Check job files or Kubernetes manifests. Needs no cell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega validate -f jobs.yaml
  omega validate -f jobs/ -o json")]
pub(crate) struct Validate {
    /// A job file, a folder of them, or - for standard input. May be repeated
    #[arg(short, long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
}

impl Validate {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let files = Files::read(&self.files, context)?;
        files.warn_of_omissions();
        let valid_job = |declaration: &Declaration| {
            let mut spec = declaration.completed.clone()?;
            spec.namespace = context.namespace.clone().unwrap_or(spec.namespace);
            spec.name = declaration.name_prefix.clone().unwrap_or(spec.name);
            Some(ValidJob { spec, ignored: declaration.ignored.clone() })
        };
        context.output.list("jobs", files.declarations.iter().filter_map(valid_job).collect())
    }
}

struct ValidJob {
    spec: JobSpec,
    ignored: Vec<String>,
}

impl ValidJob {
    fn needs(&self) -> Resources {
        self.spec.task.as_ref().map(|task| amounts(&task.resources)).unwrap_or_default()
    }
}

impl Json for ValidJob {
    fn json(&self) -> Value {
        let needs = self.needs();
        json!({
            "name": self.spec.name,
            "namespace": self.spec.namespace,
            "type": word(self.spec.r#type()),
            "tasks": self.spec.tasks,
            "cpu_millis": needs.cpu_millis,
            "memory_bytes": needs.memory_bytes,
            "gpu_millis": needs.gpu_millis,
            "ignored": self.ignored,
        })
    }
}

impl Row for ValidJob {
    const HEADINGS: &[&str] = &["NAME", "NAMESPACE", "TYPE", "TASKS", "EACH", "IGNORED"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.spec.name.clone(),
            self.spec.namespace.clone(),
            word(self.spec.r#type()),
            joined("", self.spec.tasks),
            self.needs().to_string(),
            match self.ignored.len() {
                ..=2 => self.ignored.join(", "),
                count => format!("{} and {} more", self.ignored[0], count - 1),
            },
        ]
    }
}
