//! YAML files that are not job files, read with the same syntax, limits and positions.

use std::path::Path;

use crate::{
    Error, Location,
    source::File,
    yaml::{self, Field},
};

pub use crate::native::nearest;

/// A file's text and its documents.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The text.
    pub text: String,
    /// The documents that are not empty.
    pub documents: Vec<Item>,
}

/// A value, and where it or its key stands.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Item {
    pub location: Location,
    pub value: Value,
}

/// Numbers and booleans are text too, exactly as written.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Item>),
    Map(Vec<(String, Item)>),
}

/// Reads a file without asking what it means.
pub fn read(path: &Path) -> Result<Outline, Error> {
    let file = File::open(path)?;
    let roots = yaml::documents(&file)?;
    let documents = roots.iter().map(|root| item(&Field::root(&file.name, root)));
    Ok(Outline { documents: documents.collect::<Result<_, _>>()?, text: file.text })
}

pub(crate) fn item(field: &Field) -> Result<Item, Error> {
    let entry = |(key, field): &(&str, Field)| Ok((key.to_string(), item(field)?));
    let value = match field.value() {
        yaml::Value::Null => Value::Null,
        yaml::Value::Text(text) => Value::Text(text.to_string()),
        yaml::Value::List(_) => Value::List(field.each(item)?),
        yaml::Value::Map(_) => {
            Value::Map(field.entries()?.iter().map(entry).collect::<Result<_, Error>>()?)
        }
    };
    Ok(Item { location: field.location(), value })
}
