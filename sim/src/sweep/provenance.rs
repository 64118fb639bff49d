//! What it takes to run a sweep again. Nothing here depends on when or where it was run.

use std::{env, fs::File, io, path::Path};

use sha2::{Digest, Sha256};

use super::experiment::{Experiment, Source};
use crate::{Error, Input, Lab, workload};

/// Headings, and what goes under them.
pub(super) struct Provenance(pub(super) Vec<(&'static str, String)>);

impl Provenance {
    pub(super) fn new(lab: &Lab, experiment: &Experiment, input: &Input) -> Result<Self, Error> {
        let file = experiment.path.file_name().unwrap_or_default().to_string_lossy();
        let mut facts = vec![
            ("Command", format!("{} sweep {}", program(lab), quoted(&file))),
            ("Version", format!("Omega {}", env!("CARGO_PKG_VERSION"))),
        ];
        facts.extend(lab.own.as_ref().map(|own| ("Own scheduler", own.name.clone())));
        let shown = |path: &Path| {
            path.strip_prefix(experiment.folder()).unwrap_or(path).display().to_string()
        };
        match &experiment.source {
            Source::Preset(preset) => {
                facts
                    .push(("Input", format!("Synthetic: the preset {preset}, anew for each seed")));
            }
            Source::Files(paths) => {
                for path in paths {
                    for file in workload::files(&experiment.folder().join(path))? {
                        facts
                            .push(("Input", format!("{}, SHA-256 {}", shown(&file), hash(&file)?)));
                    }
                }
            }
        }
        for mut note in input.notes().iter().cloned() {
            note.file = shown(Path::new(&note.file));
            facts.push(("Reader's note", note.to_string()));
        }
        Ok(Self(facts))
    }
}

fn program(lab: &Lab) -> String {
    let own = env::current_exe().ok().filter(|_| lab.own.is_some());
    let name = own.as_deref().and_then(Path::file_name);
    name.map_or("omega sim".into(), |name| quoted(&name.to_string_lossy()))
}

/// As a shell would take it.
fn quoted(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn hash(path: &Path) -> Result<String, Error> {
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    Ok(format!("{:x}", hasher.finalize()))
}
