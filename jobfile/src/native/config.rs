//! Reads a config or a secret document.

use std::{fs, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use omega_proto::v1::ConfigSpec;

use super::Reader;
use crate::{
    Error, Problem,
    limits::MAX_VALUE_MIB,
    yaml::{Field, Value},
};

const KEYS: [&str; 4] = ["namespace", "labels", "annotations", "data"];

impl Reader<'_> {
    /// `kind` is the key that names it.
    pub(super) fn config(&self, kind: &'static str, document: &Field) -> Result<ConfigSpec, Error> {
        let config = self.record(document, &[&[kind], &KEYS[..]].concat())?;
        let value = |(key, field): &(&str, Field)| Ok((key.to_string(), self.value(field)?.into()));
        Ok(ConfigSpec {
            name: config.required(kind, Field::filled_text)?,
            namespace: config.get("namespace", Field::filled_text)?,
            labels: config.get("labels", Field::text_map)?,
            annotations: config.get("annotations", Field::text_map)?,
            data: config.get("data", |data| data.entries()?.iter().map(value).collect())?,
        })
    }

    fn value(&self, field: &Field) -> Result<Vec<u8>, Error> {
        if let Value::Text(_) | Value::Null = field.value() {
            return Ok(field.text()?.into_bytes());
        }
        match field.entries().unwrap_or_default().as_slice() {
            [("file", path)] => self.contents(path),
            [("base64", encoded)] => {
                let text: String = encoded.text()?.split_whitespace().collect();
                BASE64_STANDARD.decode(text).map_err(|_| field.error(Problem::Base64))
            }
            _ => Err(field.not("text (in quotes, if it holds brackets or `: `), `{file: PATH}` or `{base64: TEXT}`")),
        }
    }

    fn contents(&self, field: &Field) -> Result<Vec<u8>, Error> {
        if !self.file.is_local {
            let advice = "write the value out";
            return Err(field.error(Problem::Unavailable { what: "values from files", advice }));
        }
        let (path, limit) = (self.path(field)?, MAX_VALUE_MIB << 20);
        let mut bytes = Vec::new();
        fs::File::open(&path)
            .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| field.error(Problem::UnreadableValue(cause)))?;
        if bytes.len() > limit { Err(field.error(Problem::LargeValue)) } else { Ok(bytes) }
    }
}

/// Keeps of an error's path only the part that the format fixes. A slip in the quoting, as in
/// `{password: a,b}`, makes a key out of a piece of a secret's value.
pub(super) fn without_users_keys(mut error: Error) -> Error {
    if let Error::Invalid { location, .. } = &mut error {
        let first = location.key.split('.').next().unwrap_or_default();
        let is_fixed = first == "secret" || KEYS.contains(&first);
        location.key.truncate(if is_fixed { first.len() } else { 0 });
    }
    error
}
