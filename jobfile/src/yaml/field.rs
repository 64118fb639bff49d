//! A place in a document, read as the shape that its key calls for.

use std::{collections::BTreeMap, sync::Arc};

use super::{Entry, Node, Position, Value};
use crate::{Error, Location, Problem, parse::ParseError};

/// A value that knows its file and its path, and so can word its own errors.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    file: &'a Arc<str>,
    path: String,
    position: Position,
    value: &'a Value,
}

impl<'a> Field<'a> {
    pub(crate) fn root(file: &'a Arc<str>, node: &'a Node) -> Self {
        Self { file, path: String::new(), position: node.position, value: &node.value }
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    pub(crate) fn value(&self) -> &'a Value {
        self.value
    }

    pub(crate) fn location(&self) -> Location {
        self.position.in_file(self.file, &self.path)
    }

    pub(crate) fn error(&self, problem: impl Into<Problem>) -> Error {
        self.location().error(problem)
    }

    /// The error for a value that is not the `expected` one.
    pub(crate) fn not(&self, expected: &'static str) -> Error {
        self.error(Problem::Shape { expected, found: self.value.description() })
    }

    /// The keys and values of a map, in order. A key with nothing under it is an empty map.
    pub(crate) fn entries(&self) -> Result<Vec<(&'a str, Self)>, Error> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Map(entries) => {
                Ok(entries.iter().map(|entry| (&*entry.key, self.child(entry))).collect())
            }
            _ => Err(self.not("a map such as `{key: value}`")),
        }
    }

    /// The last value of a map that has a key.
    pub(crate) fn last(&self, key: &str) -> Result<Option<Self>, Error> {
        match self.value {
            Value::Map(entries) => {
                Ok(entries.iter().rfind(|it| &*it.key == key).map(|it| self.child(it)))
            }
            _ => self.entries().map(|_| None),
        }
    }

    /// Stands for a key that a map does not have.
    pub(crate) fn lacking(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{}{dot}{key}", self.path), value: &Value::Null, ..*self }
    }

    /// The items of a list. Any other value stands for a list of one.
    pub(crate) fn items(&self) -> Vec<Self> {
        match self.value {
            Value::Null => Vec::new(),
            Value::List(items) => {
                items.iter().enumerate().map(|(index, item)| self.item(index, item)).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// What a map or a list holds.
    pub(crate) fn children(&self) -> Vec<Self> {
        match self.value {
            Value::Map(entries) => entries.iter().map(|entry| self.child(entry)).collect(),
            Value::List(_) => self.items(),
            Value::Null | Value::Text(_) => Vec::new(),
        }
    }

    /// Reads each of the [`items`](Self::items).
    pub(crate) fn each<T>(
        &self,
        read: impl FnMut(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.items().iter().map(read).collect()
    }

    /// A single value, exactly as written.
    pub(crate) fn text(&self) -> Result<String, Error> {
        match self.value {
            Value::Text(text) => Ok(text.to_string()),
            Value::Null => Err(self.error(Problem::NoValue)),
            _ => Err(self.not("a single value (in quotes, if it holds brackets or `: `)")),
        }
    }

    /// Text that may not be blank, which the API would take as left out.
    pub(crate) fn filled_text(&self) -> Result<String, Error> {
        let text = self.text()?;
        if text.trim().is_empty() { Err(self.error(Problem::Empty)) } else { Ok(text) }
    }

    pub(crate) fn text_map(&self) -> Result<BTreeMap<String, String>, Error> {
        self.entries()?.iter().map(|(key, field)| Ok((key.to_string(), field.text()?))).collect()
    }

    pub(crate) fn parse<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Result<T, Error> {
        parse(&self.filled_text()?).map_err(|error| self.error(error))
    }

    /// The value that the text names.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&'static str, T)]) -> Result<T, Error> {
        let text = self.filled_text()?;
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())) {
            Some(&(_, value)) => Ok(value),
            None => Err(self.error(Problem::Choice {
                text,
                choices: choices.iter().map(|(name, _)| *name).collect(),
            })),
        }
    }

    pub(crate) fn boolean(&self) -> Result<bool, Error> {
        self.choice(&[
            ("true", true),
            ("false", false),
            ("yes", true),
            ("no", false),
            ("on", true),
            ("off", false),
        ])
    }

    fn child(&self, entry: &'a Entry) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let path = format!("{}{dot}{}", self.path, entry.key);
        Self { file: self.file, path, position: entry.position, value: &entry.node.value }
    }

    fn item(&self, index: usize, node: &'a Node) -> Self {
        Self { path: format!("{}[{index}]", self.path), ..Self::root(self.file, node) }
    }
}
