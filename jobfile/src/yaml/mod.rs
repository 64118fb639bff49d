//! YAML and JSON as a tree that keeps each value's exact text and position.

mod advice;
mod draft;
mod field;
mod load;
mod print;

use std::sync::Arc;

pub(crate) use draft::Draft;
pub(crate) use field::Field;
pub(crate) use load::documents;
pub(crate) use print::print;

use crate::Location;

/// A value and where it starts. Clones share their contents, so an alias copies nothing.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) position: Position,
    pub(crate) value: Value,
}

impl Node {
    /// Whether it is a Kubernetes object.
    pub(crate) fn is_manifest(&self) -> bool {
        matches!(&self.value, Value::Map(entries) if entries.iter().any(|it| &*it.key == "apiVersion"))
    }
}

/// Numbers and booleans are text too: only the key that holds them knows what they mean.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Text(Arc<str>),
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

impl Value {
    fn description(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Text(_) => "a single value",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}

/// A key, where it stands, and its value.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    key: Arc<str>,
    position: Position,
    node: Node,
}

/// A line and a column, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    line: usize,
    column: usize,
}

impl Position {
    fn in_file(self, file: &Arc<str>, key: &str) -> Location {
        Location { file: file.clone(), line: self.line, column: self.column, key: key.to_owned() }
    }
}
