//! Builds the tree from the parser's events: resolves aliases and merges, and refuses duplicates.
//! Kubernetes takes the last of two equal keys, so within a manifest both stay.
//! It cannot tell which text is a secret's, so its errors quote none of a file that may hold one.

use std::collections::HashMap;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};

use super::{Entry, Node, Position, Value, advice};
use crate::{
    Error, Problem,
    limits::{MAX_ALIAS_MIB, MAX_DEPTH, VALUE_OVERHEAD_BYTES},
    source::File,
};

const MERGE_KEY: &str = "<<";
/// Standard tags that leave a value's text to mean what it says.
const PLAIN_TAGS: [&str; 7] = ["str", "int", "float", "bool", "null", "seq", "map"];

/// The documents of a file. An empty one is skipped, and a list stands for its items.
pub(crate) fn documents(file: &File) -> Result<Vec<Node>, Error> {
    let options = granit_parser::options! { emit_comments: false };
    let parser = Parser::new_from_str_with_options(&file.text, options);
    let mut loader =
        Loader { file, parser, anchors: HashMap::new(), alias_bytes: 0, duplicate: None };
    let mut documents = Vec::new();
    while let Some(root) = loader.node(0)? {
        if let Some(error) = loader.duplicate.take().filter(|_| !root.is_manifest()) {
            return Err(error);
        }
        match &root.value {
            Value::Null => {}
            Value::List(items) => documents.extend_from_slice(items),
            Value::Map(_) => documents.push(root),
            Value::Text(_) => {
                let problem =
                    advice::foreign_text(&file.text, root.position.line).unwrap_or(Problem::NoKind);
                return Err(loader.error(root.position, problem));
            }
        }
    }
    Ok(documents)
}

struct Loader<'a> {
    file: &'a File,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    alias_bytes: usize,
    /// The first in the document that is being read.
    duplicate: Option<Error>,
}

impl Loader<'_> {
    /// The next node, or `None` at the end of the enclosing list, map or file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Error> {
        while let Some(next) = self.parser.next_event() {
            let (event, span) = next.map_err(|error| {
                let position = position(error.marker());
                let problem = advice::foreign_text(&self.file.text, position.line)
                    .unwrap_or_else(|| advice::syntax(&error, self.may_hold_secrets()));
                self.error(position, problem)
            })?;
            let position = position(&span.tag_start().unwrap_or(span.start));
            if event.tag().is_some_and(|tag| !is_plain(tag)) {
                return Err(self.error(position, Problem::Tag));
            }
            let value = match &event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ if depth > MAX_DEPTH => return Err(self.error(position, Problem::TooDeep)),
                Event::Scalar { value, style, .. } => scalar(value, *style, event.tag()),
                Event::SequenceStart { .. } => self.list(depth + 1)?,
                Event::MappingStart { .. } => self.map(depth + 1)?,
                Event::Alias { anchor_id, .. } => self
                    .alias(*anchor_id, depth)
                    .map_err(|problem| self.error(position, problem))?,
                _ => continue,
            };
            let node = Node { position, value };
            if let Some(anchor) = event.anchor_id() {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn list(&mut self, depth: usize) -> Result<Value, Error> {
        let items = std::iter::from_fn(|| self.node(depth).transpose());
        Ok(Value::List(items.collect::<Result<_, _>>()?))
    }

    /// A map's own keys win over merged ones, and an earlier merged map over a later one.
    fn map(&mut self, depth: usize) -> Result<Value, Error> {
        let (mut entries, mut merged, mut lines) = (Vec::new(), Vec::new(), HashMap::new());
        while let Some(Node { position, value }) = self.node(depth)? {
            let key = match value {
                Value::Text(key) => key,
                Value::Null => return Err(self.error(position, Problem::NoValue)),
                _ => return Err(self.error(position, Problem::ComplexKey)),
            };
            if let Some(first_line) = lines.insert(key.clone(), position.line) {
                let shown = if self.may_hold_secrets() { "" } else { &key };
                let error = position
                    .in_file(&self.file.name, shown)
                    .error(Problem::DuplicateKey { first_line });
                // At the top, it is a second document that lacks its `---`.
                if depth == 1 {
                    return Err(self.duplicate.take().unwrap_or(error));
                }
                self.duplicate.get_or_insert(error);
            }
            let node = self.node(depth)?.unwrap_or(Node { position, value: Value::Null });
            if &*key == MERGE_KEY {
                merged = self.entries_to_merge(&node)?;
            } else {
                entries.push(Entry { key, position, node });
            }
        }
        merged.retain(|entry| lines.insert(entry.key.clone(), entry.position.line).is_none());
        Ok(Value::Map(entries.into_iter().chain(merged).collect()))
    }

    fn entries_to_merge(&self, node: &Node) -> Result<Vec<Entry>, Error> {
        let maps = match &node.value {
            Value::List(maps) => maps,
            _ => std::slice::from_ref(node),
        };
        let mut merged = Vec::new();
        for map in maps {
            let Value::Map(entries) = &map.value else {
                let problem =
                    Problem::Shape { expected: "a map to merge", found: map.value.description() };
                return Err(self.error(map.position, problem));
            };
            merged.extend_from_slice(entries);
        }
        Ok(merged)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, Problem> {
        let node = self.anchors.get(&anchor).ok_or(Problem::RecursiveAlias)?.clone();
        self.charge(&node, depth)?;
        Ok(node.value)
    }

    /// Holds an aliased value to the limits as if it were written out.
    fn charge(&mut self, node: &Node, depth: usize) -> Result<(), Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        self.alias_bytes += VALUE_OVERHEAD_BYTES;
        match &node.value {
            Value::Null => {}
            Value::Text(text) => self.alias_bytes += text.len(),
            Value::List(items) => items.iter().try_for_each(|item| self.charge(item, depth + 1))?,
            Value::Map(entries) => entries.iter().try_for_each(|entry| {
                self.alias_bytes += entry.key.len();
                self.charge(&entry.node, depth + 1)
            })?,
        }
        if self.alias_bytes > MAX_ALIAS_MIB << 20 { Err(Problem::TooManyAliases) } else { Ok(()) }
    }

    fn may_hold_secrets(&self) -> bool {
        self.file.text.to_ascii_lowercase().contains("secret")
    }

    fn error(&self, position: Position, problem: Problem) -> Error {
        position.in_file(&self.file.name, "").error(problem)
    }
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

fn is_plain(tag: &Tag) -> bool {
    tag.core_suffix().is_some_and(|name| PLAIN_TAGS.contains(&name))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let null = match tag {
        Some(tag) => tag.is_yaml_core_schema_tag("null"),
        None => style.is_plain() && matches!(text, "" | "~" | "null" | "Null" | "NULL"),
    };
    if null { Value::Null } else { Value::Text(text.into()) }
}
