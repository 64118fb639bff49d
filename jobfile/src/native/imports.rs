//! Reads a process's variables, and the configs and secrets that it gets.

use std::collections::BTreeMap;

use omega_proto::v1::{ConfigKind, Import, import::To};

use super::{Reader, record::Record};
use crate::{
    Error,
    parse::ParseError,
    yaml::{Field, Value},
};

/// The values of `env` that are written out.
pub(super) fn plain_env(process: &Record) -> Result<BTreeMap<String, String>, Error> {
    let entries = process.get("env", Field::entries)?;
    let plain = entries.iter().filter(|(_, field)| !is_import(field));
    plain.map(|(name, field)| Ok((name.to_string(), field.text()?))).collect()
}

/// Whether a value of `env` comes from a config or a secret.
pub(super) fn is_import(value: &Field) -> bool {
    matches!(value.value(), Value::Map(_))
}

impl Reader<'_> {
    /// From `env_from`, `env`, `files`, `volumes` and `pull_secrets`, in that order, so that a variable
    /// which is named wins.
    pub(super) fn imports(&self, process: &Record) -> Result<Vec<Import>, Error> {
        let mut imports =
            process.get("env_from", |field| field.each(|item| self.all_variables(item)))?;
        for (name, field) in process.get("env", Field::entries)? {
            if is_import(&field) {
                imports.push(self.variable(name, &field)?);
            }
        }
        for (path, field) in process.get("files", files)? {
            imports.push(self.file(path, &field)?);
        }
        for (volume, content) in process.get("volumes", Field::entries)? {
            for (path, sources) in files(&content)? {
                let in_volume =
                    |it: &Field| Ok(Import { volume: volume.into(), ..self.file(path, it)? });
                imports.extend(sources.each(in_volume)?);
            }
        }
        imports.extend(process.get("pull_secrets", |field| field.each(|item| self.login(item)))?);
        Ok(imports)
    }

    fn login(&self, field: &Field) -> Result<Import, Error> {
        let import = match is_import(field) {
            true => self.import(field, &["secret", "optional"])?.0,
            false => Import { name: field.filled_text()?, ..Import::default() },
        };
        Ok(Import { kind: ConfigKind::Secret.into(), to: Some(To::RegistryLogin(true)), ..import })
    }

    fn all_variables(&self, field: &Field) -> Result<Import, Error> {
        let (import, rest) = self.import(field, &["config", "secret", "prefix", "optional"])?;
        Ok(Import { to: rest.optional("prefix", Field::filled_text)?.map(To::Variable), ..import })
    }

    fn variable(&self, name: &str, field: &Field) -> Result<Import, Error> {
        let (import, rest) = self.import(field, &["config", "secret", "key", "optional"])?;
        let key = rest.optional("key", Field::filled_text)?.unwrap_or_else(|| name.into());
        Ok(Import { key, to: Some(To::Variable(name.into())), ..import })
    }

    fn file(&self, path: &str, field: &Field) -> Result<Import, Error> {
        let (import, rest) =
            self.import(field, &["config", "secret", "key", "mode", "optional"])?;
        Ok(Import {
            key: rest.get("key", Field::filled_text)?,
            to: Some(To::Path(path.into())),
            mode: rest.optional("mode", |field| field.parse(mode))?,
            ..import
        })
    }

    /// What every import has, and the record with the rest of its `keys`.
    fn import<'a>(
        &self,
        field: &Field<'a>,
        keys: &[&'static str],
    ) -> Result<(Import, Record<'a>), Error> {
        if !is_import(field) {
            return Err(field.not("`{config: NAME}` or `{secret: NAME}`"));
        }
        let record = self.record(field, keys)?;
        let (kind, name) = record.one_of(&["config", "secret"])?;
        let kind = if kind == "secret" { ConfigKind::Secret } else { ConfigKind::Config };
        let import = Import {
            kind: kind.into(),
            name: name.filled_text()?,
            optional: record.get("optional", Field::boolean)?,
            ..Import::default()
        };
        Ok((import, record))
    }
}

fn files<'a>(field: &Field<'a>) -> Result<Vec<(&'a str, Field<'a>)>, Error> {
    field
        .entries()
        .map_err(|_| field.not("paths, as in `{app.toml: {config: app, key: app.toml}}`"))
}

/// Octal with or without a leading zero, as for `chmod`.
fn mode(text: &str) -> Result<u32, ParseError> {
    let bits = u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8).ok();
    bits.filter(|bits| *bits <= 0o777).ok_or_else(|| ParseError::Malformed {
        text: text.into(),
        expected: "permission bits in octal, such as `0644`",
    })
}
