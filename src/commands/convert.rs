//! `omega convert`: prints Kubernetes manifests as job files.

use std::path::PathBuf;

use anyhow::Result;
use omega_jobfile::{Declaration, outline};
use serde_json::Value;

use crate::{context::Context, submission::Files};

/// Print Kubernetes manifests in Omega's own format. Needs no cell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  omega convert -f deployment.yaml > web.yaml
  helm template shop ./chart | omega convert -f -

What has no counterpart is left out, with a warning. Secrets are printed with their values.")]
pub(crate) struct Convert {
    /// A manifest, a folder of them, or - for standard input. May be repeated
    #[arg(short, long = "file", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
}

impl Convert {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let files = Files::read(&self.files, context)?;
        files.warn_of_omissions();
        let trees = files.declarations.iter().map(|it| Ok(json(it.to_outline()?)));
        let yaml = Vec::from_iter(files.declarations.iter().map(Declaration::to_yaml));
        context.output.show(&trees.collect::<Result<Value>>()?, yaml.join("---\n"))
    }
}

/// A job file takes a number or a boolean for its text, so nothing is lost by writing one as such.
fn json(item: outline::Item) -> Value {
    match item.value {
        outline::Value::Null => Value::Null,
        outline::Value::Text(text) => match (text.parse::<i64>(), text.parse::<bool>()) {
            (Ok(number), _) if number.to_string() == text => number.into(),
            (_, Ok(boolean)) => boolean.into(),
            _ => text.into(),
        },
        outline::Value::List(items) => items.into_iter().map(json).collect(),
        outline::Value::Map(entries) => {
            entries.into_iter().map(|(key, it)| (key, json(it))).collect()
        }
    }
}
