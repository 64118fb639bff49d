//! A map that is being put together, as if a file had held it.

use super::{Entry, Node, Position, Value};

/// Each value has the position of what it was made from, so that an error in it points there.
#[derive(Clone)]
pub(crate) struct Draft {
    position: Position,
    entries: Vec<Entry>,
}

impl Node {
    pub(crate) fn text(position: Position, text: impl ToString) -> Self {
        Self { position, value: Value::Text(text.to_string().into()) }
    }

    pub(crate) fn list(position: Position, items: impl IntoIterator<Item = Self>) -> Self {
        Self { position, value: Value::List(items.into_iter().collect()) }
    }
}

impl Draft {
    pub(crate) fn new(position: Position) -> Self {
        Self { position, entries: Vec::new() }
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Replaces what the key had. An empty list or map is left out.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Node>) {
        let node = value.into();
        self.entries.retain(|entry| &*entry.key != key);
        match &node.value {
            Value::List(items) if items.is_empty() => {}
            Value::Map(entries) if entries.is_empty() => {}
            _ => self.entries.push(Entry { key: key.into(), position: node.position, node }),
        }
    }

    pub(crate) fn set_some(&mut self, key: &str, value: Option<impl Into<Node>>) {
        value.into_iter().for_each(|value| self.set(key, value));
    }

    /// For a value that comes from no one place.
    pub(crate) fn say(&mut self, key: &str, text: impl ToString) {
        self.set(key, Node::text(self.position, text));
    }

    /// Sets a key to `true`, or leaves it out.
    pub(crate) fn flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            self.say(key, true);
        }
    }

    pub(crate) fn list(&mut self, key: &str, items: impl IntoIterator<Item = impl Into<Node>>) {
        self.set(key, Node::list(self.position, items.into_iter().map(Into::into)));
    }

    pub(crate) fn append(&mut self, other: Self) {
        other.entries.into_iter().for_each(|entry| self.set(&entry.key, entry.node));
    }
}

impl From<Draft> for Node {
    fn from(draft: Draft) -> Self {
        Self { position: draft.position, value: Value::Map(draft.entries.into()) }
    }
}
