//! Turns a task's imports into variables and files. No message here quotes a value.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use omega_proto::v1::{self, ConfigKind, import::To};

use crate::{
    driver::{File, Value},
    limits,
};

const RESERVED_VARIABLES: &str = "OMEGA_";
const CONFIG_MODE: u32 = 0o644;
const SECRET_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o755;

/// Why a task cannot have what it imports.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum BadImport {
    #[error("cannot get {object}: {why}")]
    Unavailable { object: String, why: String },
    #[error("{0} is missing; create it, or make the import optional")]
    Missing(String),
    #[error("{0} holds a NUL byte, which a variable cannot; import it as a file")]
    Nul(String),
    #[error(
        "{0} is too long for a variable, which holds at most {kib} KiB; import it as a file",
        kib = limits::VARIABLE_BYTES >> 10
    )]
    TooLong(String),
    #[error("{value} cannot become the variable {name:?}; choose another name")]
    Name { value: String, name: String },
    #[error("{0} cannot be the name of a file; import it by its key, with a path")]
    FileName(String),
}

/// By name. One that cannot be a variable matters only if nothing takes its place.
pub(super) type Variables = BTreeMap<String, Result<Value, BadImport>>;

/// Gathers the files of all a task's imports, as it resolves those of each process.
pub(super) struct Imports<'a> {
    values: &'a [v1::ImportedValues],
    files: BTreeMap<PathBuf, File>,
    notes: BTreeSet<String>,
}

impl<'a> Imports<'a> {
    pub(super) fn new(values: &'a [v1::ImportedValues]) -> Self {
        Self { values, files: BTreeMap::new(), notes: BTreeSet::new() }
    }

    pub(super) fn into_files_and_notes(self) -> (Vec<File>, Vec<String>) {
        (self.files.into_values().collect(), self.notes.into_iter().collect())
    }

    pub(super) fn variables(&mut self, imports: &[v1::Import]) -> Result<Variables, BadImport> {
        let mut variables = Variables::new();
        for import in imports {
            let values = self.values_of(import)?;
            match &import.to {
                Some(To::Path(path)) => self.add_files(import, path, values)?,
                Some(To::Variable(name)) if !import.key.is_empty() && !name.is_empty() => {
                    for (key, value) in values {
                        if name.contains(['=', '\0']) || name.starts_with(RESERVED_VARIABLES) {
                            let value = describe(import, key);
                            return Err(BadImport::Name { value, name: name.clone() });
                        }
                        variables.insert(name.clone(), variable(import, key, name, value));
                    }
                }
                Some(To::Variable(prefix)) => variables.extend(self.name(import, prefix, values)),
                None => variables.extend(self.name(import, "", values)),
            }
        }
        Ok(variables)
    }

    fn values_of(&self, import: &v1::Import) -> Result<Vec<(&'a str, Value)>, BadImport> {
        let is_secret = import.kind() == ConfigKind::Secret;
        let object = self.values.iter().find(|object| {
            object.name == import.name && (object.kind() == ConfigKind::Secret) == is_secret
        });
        if let Some(object) = object.filter(|object| !object.unavailable.is_empty()) {
            let why = object.unavailable.clone();
            return Err(BadImport::Unavailable { object: describe(import, ""), why });
        }
        let values: Vec<_> = (object.iter().flat_map(|object| &object.data))
            .filter(|(key, _)| import.key.is_empty() || **key == import.key)
            .map(|(key, bytes)| (key.as_str(), Value { bytes: bytes.clone(), is_secret }))
            .collect();
        let is_missing = object.is_none() || (values.is_empty() && !import.key.is_empty());
        match is_missing && !import.optional {
            true => Err(BadImport::Missing(describe(import, &import.key))),
            false => Ok(values),
        }
    }

    /// Names variables for their keys.
    fn name(&mut self, import: &v1::Import, prefix: &str, values: Vec<(&str, Value)>) -> Variables {
        let mut variables = Variables::new();
        for (key, value) in values {
            let name = format!("{prefix}{key}");
            if is_variable_name(&name) {
                let value = variable(import, key, &name, value);
                variables.insert(name, value);
            } else {
                let value = describe(import, key);
                self.notes
                    .insert(format!("{value} is left out, as no variable can be named {name}"));
            }
        }
        variables
    }

    /// Whoever makes the files checks that their paths stay within the scratch folder.
    fn add_files(
        &mut self,
        import: &v1::Import,
        path: &str,
        values: Vec<(&str, Value)>,
    ) -> Result<(), BadImport> {
        let default = if import.kind() == ConfigKind::Secret { SECRET_MODE } else { CONFIG_MODE };
        let (path, mode) = (Path::new(path), import.mode.unwrap_or(default));
        if import.key.is_empty() {
            self.add(path, None, FOLDER_MODE);
        }
        for (key, value) in values {
            if !import.key.is_empty() {
                self.add(path, Some(value), mode);
            } else if Path::new(key).file_name().is_some_and(|name| name == key) {
                self.add(&path.join(key), Some(value), mode);
            } else {
                return Err(BadImport::FileName(describe(import, key)));
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, content: Option<Value>, mode: u32) {
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let file = File { path: path.to_string_lossy().into(), content, mode };
        self.files.insert(path, file);
    }
}

fn variable(import: &v1::Import, key: &str, name: &str, value: Value) -> Result<Value, BadImport> {
    if value.bytes.contains(&0) {
        Err(BadImport::Nul(describe(import, key)))
    } else if name.len() + value.bytes.len() + "=\0".len() > limits::VARIABLE_BYTES {
        Err(BadImport::TooLong(describe(import, key)))
    } else {
        Ok(value)
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !name.starts_with(RESERVED_VARIABLES)
}

fn describe(import: &v1::Import, key: &str) -> String {
    let kind = if import.kind() == ConfigKind::Secret { "secret" } else { "config" };
    match key {
        "" => format!("{kind} {}", import.name),
        _ => format!("key {key} of {kind} {}", import.name),
    }
}
