//! Reads an alias document.

use omega_proto::v1::{AliasPort, AliasSpec, alias_port::Target};

use super::Reader;
use crate::{
    Error,
    parse::small_count,
    yaml::{Field, Value},
};

const KEYS: [&str; 7] =
    ["alias", "namespace", "labels", "annotations", "selector", "ports", "names_tasks"];

impl Reader<'_> {
    pub(super) fn alias(&self, document: &Field) -> Result<AliasSpec, Error> {
        let alias = self.record(document, &KEYS)?;
        Ok(AliasSpec {
            name: alias.required("alias", Field::filled_text)?,
            namespace: alias.get("namespace", Field::filled_text)?,
            labels: alias.get("labels", Field::text_map)?,
            annotations: alias.get("annotations", Field::text_map)?,
            selector: alias.required("selector", Field::text_map)?,
            ports: alias.required("ports", |field| self.alias_ports(field))?,
            names_tasks: alias.get("names_tasks", Field::boolean)?,
        })
    }

    /// `[80]`, `{80: http}`, `{80: 8080}` or `{80: {to: http, expose: any}}`.
    fn alias_ports(&self, field: &Field) -> Result<Vec<AliasPort>, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return field
                .each(|it| Ok(AliasPort { port: it.parse(small_count)?, ..Default::default() }));
        }
        let port = |(number, field): &(&str, Field)| {
            let port = small_count(number).map_err(|error| field.error(error))?;
            if !matches!(field.value(), Value::Map(_)) {
                return Ok(AliasPort { port, target: Some(target(field)?), expose: None });
            }
            let keys = self.record(field, &["to", "expose"])?;
            let expose =
                |field: &Field| field.parse(|it| if it == "any" { Ok(0) } else { small_count(it) });
            Ok(AliasPort {
                port,
                target: keys.optional("to", target)?,
                expose: keys.optional("expose", expose)?,
            })
        };
        field.entries()?.iter().map(port).collect()
    }
}

fn target(field: &Field) -> Result<Target, Error> {
    let text = field.filled_text()?;
    Ok(text.parse().map_or(Target::TargetName(text), Target::TargetNumber))
}
