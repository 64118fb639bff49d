//! A map whose keys are fixed by the format, as opposed to one of the user's data.

use super::{Reader, keys};
use crate::{Error, Problem, parse::ParseError, yaml::Field};

const IGNORED_PREFIX: &str = "x-";

impl Reader<'_> {
    /// The entries of a map, apart from its `x-` keys, which are noted as ignored.
    pub(super) fn settings<'a>(&self, map: &Field<'a>) -> Result<Vec<(&'a str, Field<'a>)>, Error> {
        let (ignored, entries): (Vec<_>, _) =
            map.entries()?.into_iter().partition(|(key, _)| key.starts_with(IGNORED_PREFIX));
        self.ignored.borrow_mut().extend(ignored.iter().map(|(_, field)| field.path().to_owned()));
        Ok(entries)
    }

    /// The [`settings`](Self::settings) of a map that may have only the `known` keys.
    pub(super) fn record<'a>(
        &self,
        map: &Field<'a>,
        known: &[&'static str],
    ) -> Result<Record<'a>, Error> {
        let record = Record { map: map.clone(), entries: self.settings(map)? };
        record.check_keys(|key| match known.contains(&key) {
            true => Ok(()),
            false => Err(match keys::nearest(key, known) {
                Some(nearest) => Problem::MisspeltKey { nearest },
                None => Problem::UnknownKey { known: known.to_vec() },
            }),
        })?;
        Ok(record)
    }
}

/// A map whose keys are all known.
pub(super) struct Record<'a> {
    map: Field<'a>,
    entries: Vec<(&'a str, Field<'a>)>,
}

impl<'a> Record<'a> {
    pub(super) fn check_keys(
        &self,
        check: impl Fn(&str) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        self.entries
            .iter()
            .try_for_each(|(key, field)| check(key).map_err(|problem| field.error(problem)))
    }

    pub(super) fn error(&self, problem: Problem) -> Error {
        self.map.error(problem)
    }

    /// Reads a key, if it is there.
    pub(super) fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.entries.iter().find(|(name, _)| *name == key).map(|(_, field)| read(field)).transpose()
    }

    /// Reads a key, or gives the zero value by which the API says "left out".
    pub(super) fn get<T: Default>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }

    /// The one of `keys` that is there, and its value.
    pub(super) fn one_of(
        &self,
        keys: &[&'static str],
    ) -> Result<(&'static str, &Field<'a>), Error> {
        let mut given = (self.entries.iter())
            .filter_map(|(name, field)| Some((*keys.iter().find(|key| *key == name)?, field)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((_, second))) => Err(second.error(Problem::Excludes(first))),
            (None, _) => Err(self.error(Problem::NoneOf(keys.to_vec()))),
        }
    }

    /// Reads a key that must be there.
    pub(super) fn required<T>(
        &self,
        key: &'static str,
        read: impl FnOnce(&Field<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.optional(key, read)?.ok_or_else(|| self.error(Problem::MissingKey(key)))
    }
}

/// The API leaves out a message that says nothing.
pub(super) fn unless_empty<T: Default + PartialEq>(message: T) -> Option<T> {
    (message != T::default()).then_some(message)
}

/// Reads a field with a parser of text.
pub(super) fn parsed<T>(
    parse: fn(&str) -> Result<T, ParseError>,
) -> impl Fn(&Field) -> Result<T, Error> {
    move |field| field.parse(parse)
}

/// The same for a field where the API would take 0 as left out, and silently use the default.
pub(super) fn positive<T: Copy + Into<u64>>(
    parse: fn(&str) -> Result<T, ParseError>,
) -> impl Fn(&Field) -> Result<T, Error> {
    move |field| {
        let number = field.parse(parse)?;
        if number.into() == 0 { Err(field.error(Problem::Zero)) } else { Ok(number) }
    }
}
