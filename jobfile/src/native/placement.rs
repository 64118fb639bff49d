//! Reads the keys that say where a job's tasks may run.

use omega_proto::v1::{Affinity, Operator, Placement, Requirement, Selector, Spread, Toleration};

use super::{
    Reader,
    record::{Record, parsed, positive},
};
use crate::{
    Error,
    parse::{selector, small_count},
    yaml::{Field, Value},
};

impl Reader<'_> {
    pub(super) fn placement(&self, job: &Record) -> Result<Placement, Error> {
        Ok(Placement {
            selector: job.get("selector", requirements)?,
            any_of: job.get("any_of", |field| {
                field.each(|it| Ok(Selector { requirements: requirements(it)? }))
            })?,
            prefer: job.get("prefer", requirements)?,
            tolerations: job.get("tolerate", |field| field.each(toleration))?,
            spread: job.get("spread", |field| field.each(|item| self.spread(item)))?,
            near: job.get("near", |field| field.each(|item| self.affinity(item)))?,
            avoid: job.get("avoid", |field| field.each(|item| self.affinity(item)))?,
            max_per_node: job.get("max_per_node", parsed(small_count))?,
            gpu_models: job.get("gpu_models", |field| field.each(Field::filled_text))?,
        })
    }

    fn spread(&self, field: &Field) -> Result<Spread, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return Ok(Spread { label: field.filled_text()?, ..Spread::default() });
        }
        let rule = self.record(field, &["label", "max_skew", "soft"])?;
        Ok(Spread {
            label: rule.required("label", Field::filled_text)?,
            max_skew: rule.get("max_skew", positive(small_count))?,
            soft: rule.get("soft", Field::boolean)?,
        })
    }

    fn affinity(&self, field: &Field) -> Result<Affinity, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return Ok(Affinity { job: field.filled_text()?, ..Affinity::default() });
        }
        let rule = self.record(field, &["job", "label", "soft"])?;
        Ok(Affinity {
            job: rule.required("job", Field::filled_text)?,
            label: rule.get("label", Field::filled_text)?,
            soft: rule.get("soft", Field::boolean)?,
        })
    }
}

fn requirements(field: &Field) -> Result<Vec<Requirement>, Error> {
    match field.value() {
        Value::Text(_) => field.parse(selector),
        Value::List(_) => {
            Err(field.not("a map such as `{zone: [a, b]}` or a selector such as `zone=a,!spot`"))
        }
        Value::Map(_) | Value::Null => {
            field.entries()?.iter().map(|(label, values)| one_of(label, values)).collect()
        }
    }
}

fn one_of(label: &str, values: &Field) -> Result<Requirement, Error> {
    Ok(Requirement {
        label: label.to_owned(),
        operator: Operator::In.into(),
        values: values.each(Field::text)?,
    })
}

fn toleration(field: &Field) -> Result<Toleration, Error> {
    let text = field.filled_text()?;
    Ok(match text.split_once('=') {
        Some((taint, value)) => {
            Toleration { taint: taint.to_owned(), value: Some(value.to_owned()) }
        }
        None => Toleration { taint: text, value: None },
    })
}
