//! A config or a secret. The API never returns a secret's values.

use omega_cell::show_bytes;
use omega_proto::v1::{Config, ConfigKind, ConfigSpec};
use serde_json::{Map, Value, json};

use crate::form::{Json, Row, fields, indented, lines, pairs, printable, printable_lines, section};

pub fn kind_name(kind: ConfigKind) -> &'static str {
    if kind == ConfigKind::Secret { "secret" } else { "config" }
}

pub fn namespace(config: &Config) -> &str {
    config.spec.as_ref().map_or("", |spec| &spec.namespace)
}

pub fn details(config: &Config) -> String {
    let ConfigSpec { name, namespace, labels, annotations, data } =
        config.spec.clone().unwrap_or_default();
    let head = fields([
        ("Name", name),
        ("Namespace", namespace),
        ("Kind", kind_name(config.kind()).into()),
        ("Labels", pairs(&labels)),
        ("Annotations", pairs(&annotations)),
        ("Version", config.version.to_string()),
        ("Keys", config.keys.join(", ")),
        ("Used by", config.used_by.join(", ")),
    ]);
    head + &section("Values", &lines(data.iter().map(|(key, value)| entry(key, value))))
}

fn entry(key: &str, value: &[u8]) -> String {
    let key = printable(key);
    match str::from_utf8(value) {
        Ok(text) if text.contains('\n') => {
            format!("{key}:\n{}", indented("  ", &printable_lines(text)))
        }
        Ok(text) => format!("{key}: {}", printable(text)),
        Err(_) => format!("{key}: (not text, {})", show_bytes(value.len() as u64)),
    }
}

/// With the values of a config. One that is not text is `null`.
pub fn full_json(config: &Config) -> Value {
    let mut json = config.json();
    if let Some(spec) = config.spec.as_ref().filter(|_| config.kind() != ConfigKind::Secret) {
        let data = spec.data.iter().map(|(key, it)| (key.clone(), json!(str::from_utf8(it).ok())));
        json["data"] = Map::from_iter(data).into();
    }
    json
}

impl Json for Config {
    fn json(&self) -> Value {
        let spec = self.spec.as_ref();
        json!({
            "kind": kind_name(self.kind()),
            "name": spec.map(|spec| &spec.name),
            "namespace": namespace(self),
            "labels": spec.map(|spec| &spec.labels),
            "annotations": spec.map(|spec| &spec.annotations),
            "keys": self.keys,
            "version": self.version,
            "revision": self.revision,
            "used_by": self.used_by,
        })
    }
}

impl Row for Config {
    const HEADINGS: &[&str] = &["NAME", "VERSION", "KEYS", "JOBS"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.spec.as_ref().map(|spec| spec.name.clone()).unwrap_or_default(),
            self.version.to_string(),
            self.keys.len().to_string(),
            self.used_by.join(","),
        ]
    }
}
