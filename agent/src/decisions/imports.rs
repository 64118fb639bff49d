//! Turns a task's imports into variables, files and logins. No message here quotes a value.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use omega_proto::v1::{self, ConfigKind, import::To, mount::From};

use super::logins;
use crate::{
    driver::{File, Login, Value},
    limits,
};

const RESERVED_VARIABLES: &str = "OMEGA_";
const CONFIG_MODE: u32 = 0o644;
const SECRET_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o755;
/// Holds what is imported to absolute paths. No volume of a user's can have this name.
const MOUNTED: &str = "_imports";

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
    #[error(
        "{0} is not a login to a registry; give it the keys registry, username and password, \
         or a Docker config file as .dockerconfigjson"
    )]
    Login(String),
}

/// By name. One that cannot be a variable matters only if nothing takes its place.
pub(super) type Variables = BTreeMap<String, Result<Value, BadImport>>;

/// What one process gets.
#[derive(Clone, Default)]
pub(super) struct Imported {
    pub variables: Variables,
    /// For its container, by path.
    pub mounts: BTreeMap<String, v1::Mount>,
}

/// Gathers what all of a task's processes share, as it resolves the imports of each.
#[derive(Default)]
pub(super) struct Imports<'a> {
    values: &'a [v1::ImportedValues],
    /// By volume and path.
    pub files: BTreeMap<(String, PathBuf), File>,
    pub notes: BTreeSet<String>,
    pub logins: Vec<Login>,
    can_mount: bool,
    mounted: usize,
}

impl<'a> Imports<'a> {
    pub(super) fn new(values: &'a [v1::ImportedValues], can_mount: bool) -> Self {
        Self { values, can_mount, ..Self::default() }
    }

    /// Adds to what a process has so far.
    pub(super) fn resolve(
        &mut self,
        imports: &[v1::Import],
        Imported { mut variables, mut mounts }: Imported,
    ) -> Result<Imported, BadImport> {
        for import in imports {
            let values = self.values_of(import)?;
            match &import.to {
                Some(To::Path(path)) if self.can_mount && path.starts_with('/') => {
                    mounts.extend(self.mount(import, path, values)?.map(|it| (path.clone(), it)));
                }
                Some(To::Path(path)) => self.add_files(import, &import.volume, path, values)?,
                Some(To::RegistryLogin(_)) => match logins::read(&values) {
                    Some(logins) => self.logins.extend(logins),
                    None if import.optional => {
                        self.notes.insert(format!("{} has no login", describe(import, "")));
                    }
                    None => return Err(BadImport::Login(describe(import, ""))),
                },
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
        Ok(Imported { variables, mounts })
    }

    fn mount(
        &mut self,
        import: &v1::Import,
        path: &str,
        values: Vec<(&str, Value)>,
    ) -> Result<Option<v1::Mount>, BadImport> {
        if values.is_empty() && !import.key.is_empty() {
            return Ok(None);
        }
        self.mounted += 1;
        let (sub_path, from) = (self.mounted.to_string(), Some(From::Volume(MOUNTED.into())));
        self.add_files(import, MOUNTED, &sub_path, values)?;
        Ok(Some(v1::Mount { path: path.into(), from, sub_path, read_only: true, create: false }))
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

    /// Whoever makes the files checks that their paths stay within their volume.
    fn add_files(
        &mut self,
        import: &v1::Import,
        volume: &str,
        path: &str,
        values: Vec<(&str, Value)>,
    ) -> Result<(), BadImport> {
        let default = if import.kind() == ConfigKind::Secret { SECRET_MODE } else { CONFIG_MODE };
        let (path, mode) = (Path::new(path), import.mode.unwrap_or(default));
        if import.key.is_empty() {
            self.add(volume, path, None, FOLDER_MODE);
        }
        for (key, value) in values {
            if !import.key.is_empty() {
                self.add(volume, path, Some(value), mode);
            } else if Path::new(key).file_name().is_some_and(|name| name == key) {
                self.add(volume, &path.join(key), Some(value), mode);
            } else {
                return Err(BadImport::FileName(describe(import, key)));
            }
        }
        Ok(())
    }

    fn add(&mut self, volume: &str, path: &Path, content: Option<Value>, mode: u32) {
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let file =
            File { path: path.to_string_lossy().into(), content, mode, volume: volume.into() };
        self.files.insert((volume.into(), path), file);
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
