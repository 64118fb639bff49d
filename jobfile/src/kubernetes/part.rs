//! A field of a manifest that remembers having been asked for.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use super::Omission;
use crate::{
    Error, Problem,
    parse::ParseError,
    yaml::{Draft, Field, Node, Position, Value},
};

/// By path and position, since a key may be given twice and an anchor used in two places.
#[derive(Default)]
pub(super) struct Marks(RefCell<HashMap<(String, Position), Mark>>);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mark {
    /// What it holds may or may not have been.
    Opened,
    /// All of it is taken care of.
    Settled,
    Ignored(Option<&'static str>),
    Hazard(&'static str),
}

#[derive(Clone)]
pub(super) struct Part<'a> {
    pub field: Field<'a>,
    marks: &'a Marks,
}

impl<'a> Part<'a> {
    pub(super) fn new(field: Field<'a>, marks: &'a Marks) -> Self {
        let part = Self { field, marks };
        part.mark(Mark::Opened);
        part
    }

    fn key(field: &Field) -> (String, Position) {
        (field.path().into(), field.position())
    }

    fn mark(&self, mark: Mark) {
        let mut marks = self.marks.0.borrow_mut();
        let known = marks.entry(Self::key(&self.field)).or_insert(mark);
        if mark > *known {
            *known = mark;
        }
    }

    /// All that it says holds here anyway.
    pub(super) fn settle(&self) {
        self.mark(Mark::Settled);
    }

    pub(super) fn ignore(&self) {
        self.mark(Mark::Ignored(None));
    }

    pub(super) fn ignore_for(&self, consequence: &'static str) {
        self.mark(Mark::Ignored(Some(consequence)));
    }

    pub(super) fn endangers(&self, consequence: &'static str) {
        self.mark(Mark::Hazard(consequence));
    }

    pub(super) fn gather_omissions(&self, object: &str, omissions: &mut Vec<Omission>) {
        let mut fields = vec![self.field.clone()];
        while let Some(field) = fields.pop() {
            let (consequence, is_hazard) = match self.marks.0.borrow().get(&Self::key(&field)) {
                Some(Mark::Opened) => {
                    fields.extend(field.children().into_iter().rev());
                    continue;
                }
                Some(Mark::Settled) => continue,
                None if says_nothing(&field) => continue,
                None => (None, false),
                Some(&Mark::Ignored(consequence)) => (consequence, false),
                Some(&Mark::Hazard(consequence)) => (Some(consequence), true),
            };
            omissions.push(Omission {
                object: object.into(),
                location: field.location(),
                consequence,
                is_hazard,
            });
        }
    }

    /// Nothing, if the key is missing or empty, as Kubernetes takes those alike.
    pub(super) fn get(&self, key: &str) -> Result<Option<Self>, Error> {
        let is_blank =
            |field: &Field| matches!(field.value(), Value::Text(text) if text.is_empty());
        Ok(self.find(key)?.filter(|it| !is_blank(&it.field)))
    }

    /// The same, but for empty text.
    pub(super) fn find(&self, key: &str) -> Result<Option<Self>, Error> {
        let found = self.field.last(key)?.filter(|it| !matches!(it.value(), Value::Null));
        Ok(found.map(|field| Self::new(field, self.marks)))
    }

    pub(super) fn need(&self, key: &'static str) -> Result<Self, Error> {
        self.get(key)?.ok_or_else(|| self.field.error(Problem::MissingKey(key)))
    }

    /// A map, which is empty if it is missing.
    pub(super) fn section(&self, key: &str) -> Result<Self, Error> {
        Ok(self
            .get(key)?
            .unwrap_or_else(|| Self { field: self.field.lacking(key), marks: self.marks }))
    }

    pub(super) fn list(&self, key: &str) -> Result<Vec<Self>, Error> {
        let Some(list) = self.get(key)? else { return Ok(Vec::new()) };
        if !matches!(list.field.value(), Value::List(_)) {
            return Err(list.field.not("a list"));
        }
        Ok(list.field.items().into_iter().map(|item| Self::new(item, self.marks)).collect())
    }

    /// A map of the user's own keys. Of two that are equal, the last counts.
    pub(super) fn map(&self, key: &str) -> Result<Vec<(&'a str, Self)>, Error> {
        let entries = self.section(key)?.field.entries()?;
        let last: HashMap<_, _> = entries.iter().enumerate().map(|(at, it)| (it.0, at)).collect();
        let kept = entries.into_iter().enumerate().filter(|(at, it)| last[it.0] == *at);
        Ok(kept.map(|(_, (key, field))| (key, Self::new(field, self.marks))).collect())
    }

    /// A missing value is empty text.
    pub(super) fn text(&self) -> Result<String, Error> {
        if matches!(self.field.value(), Value::Null) {
            Ok(String::new())
        } else {
            self.field.text()
        }
    }

    pub(super) fn text_of(&self, key: &str) -> Result<Option<String>, Error> {
        self.get(key)?.map(|it| it.text()).transpose()
    }

    pub(super) fn texts(&self, key: &str) -> Result<Vec<String>, Error> {
        self.list(key)?.iter().map(Self::text).collect()
    }

    pub(super) fn text_map(&self, key: &str) -> Result<BTreeMap<String, String>, Error> {
        self.map(key)?.iter().map(|(key, it)| Ok((key.to_string(), it.text()?))).collect()
    }

    pub(super) fn boolean(&self, key: &str) -> Result<Option<bool>, Error> {
        self.get(key)?.map(|it| it.field.boolean()).transpose()
    }

    pub(super) fn is(&self, key: &str) -> Result<bool, Error> {
        Ok(self.boolean(key)?.unwrap_or(false))
    }

    pub(super) fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&'static str, T)],
    ) -> Result<Option<T>, Error> {
        self.get(key)?.map(|it| it.field.choice(choices)).transpose()
    }

    /// Accepts a key with a value that is so here anyway, and ignores it with any other.
    pub(super) fn only(&self, key: &str, values: &[&str]) -> Result<bool, Error> {
        let Some(part) = self.get(key)? else { return Ok(true) };
        let is_so =
            part.text().is_ok_and(|text| values.iter().any(|it| it.eq_ignore_ascii_case(&text)));
        if !is_so {
            part.ignore();
        }
        Ok(is_so)
    }

    /// As Kubernetes reads YAML, where a leading 0 makes a number octal.
    pub(super) fn integer<T: TryFrom<i64>>(&self) -> Result<T, Error> {
        self.field.parse(|text| {
            let number = match text.trim().as_bytes() {
                [b'0', b'x', ..] => i64::from_str_radix(&text.trim()[2..], 16),
                [b'0', _, ..] => i64::from_str_radix(text.trim().trim_start_matches("0o"), 8),
                _ => text.trim().trim_end_matches(".0").parse(),
            };
            let number = number.map_err(|_| ParseError::Malformed {
                text: text.into(),
                expected: "a whole number",
            })?;
            let beyond = if number < 0 { ParseError::Negative } else { ParseError::Overflow };
            number.try_into().map_err(|_| beyond(text.into()))
        })
    }

    pub(super) fn number(&self, key: &str) -> Result<Option<u32>, Error> {
        self.get(key)?.map(|it| it.integer()).transpose()
    }

    pub(super) fn draft(&self) -> Draft {
        Draft::new(self.field.position())
    }

    /// A value that is made from it.
    pub(super) fn as_text(&self, text: impl ToString) -> Node {
        Node::text(self.field.position(), text)
    }

    pub(super) fn node(&self) -> Result<Node, Error> {
        Ok(self.as_text(self.text()?))
    }

    /// A key's text, as it is.
    pub(super) fn copy(&self, key: &str) -> Result<Option<Node>, Error> {
        self.get(key)?.map(|it| it.node()).transpose()
    }

    pub(super) fn copies(&self, key: &str) -> Result<Vec<Node>, Error> {
        self.list(key)?.iter().map(Self::node).collect()
    }

    /// A key's number, unless it is 0.
    pub(super) fn positive(&self, key: &str) -> Result<Option<(u64, Self)>, Error> {
        let Some(part) = self.get(key)? else { return Ok(None) };
        Ok(Some((part.integer()?, part)).filter(|it| it.0 > 0))
    }

    /// A key's seconds as a duration, unless they are 0.
    pub(super) fn seconds(&self, key: &str) -> Result<Option<Node>, Error> {
        let spell = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
        let short = |seconds| {
            if seconds < 86_400 { spell(seconds).replace(' ', "") } else { format!("{seconds}s") }
        };
        Ok(self.positive(key)?.map(|(seconds, part)| part.as_text(short(seconds))))
    }
}

fn says_nothing(field: &Field) -> bool {
    match field.value() {
        Value::Text(text) => text.is_empty(),
        _ => field.children().iter().all(says_nothing),
    }
}
