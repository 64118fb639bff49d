//! Settings by name. They are read by the parser of `omega sim run`, so the two cannot differ.

use std::{collections::BTreeMap, error::Error as _, sync::LazyLock};

use clap::{Arg, CommandFactory, Parser};
use omega_jobfile::{
    Location,
    outline::{Item, Value},
};

use super::experiment::{entries, refuse, text, unknown};
use crate::{Error, Settings};

/// The value that leaves a setting as it would be if it were not named.
const DEFAULT: &str = "default";

static FLAGS: LazyLock<Vec<Arg>> =
    LazyLock::new(|| Settings::command().get_arguments().cloned().collect());

/// A setting and a value that it can take.
pub(super) struct Assignment {
    flag: &'static Arg,
    pub(super) value: String,
    pub(super) location: Location,
}

impl Assignment {
    pub(super) fn is_setting(key: &str) -> bool {
        flag(key).is_some()
    }

    pub(super) fn read_all(map: &Item) -> Result<Vec<Self>, Error> {
        entries(map)?.iter().map(|(key, item)| Self::read(key, item)).collect()
    }

    pub(super) fn read(key: &str, item: &Item) -> Result<Self, Error> {
        let flag = flag(key).ok_or_else(|| {
            let known: Vec<_> = FLAGS.iter().map(|flag| flag.get_id().as_str()).collect();
            unknown(item, "setting", key, &known)
        })?;
        let value = match &item.value {
            Value::Map(resources) => {
                let part =
                    |(name, amount): &(String, Item)| Ok(format!("{name}={}", text(amount)?));
                resources.iter().map(part).collect::<Result<Vec<_>, Error>>()?.join(",")
            }
            _ => text(item)?.to_owned(),
        };
        let assignment = Self { flag, value, location: item.location.clone() };
        settings([&assignment]).map_err(|error| refuse(item, assignment.complaint(&error)))?;
        Ok(assignment)
    }

    pub(super) fn name(&self) -> &'static str {
        self.flag.get_id().as_str()
    }

    pub(super) fn is_named_in(&self, message: &str) -> bool {
        message.split(' ').any(|word| word.strip_prefix("--") == self.flag.get_long())
    }

    fn argument(&self) -> Option<String> {
        let long = self.flag.get_long()?;
        match (self.flag.get_action().takes_values(), self.value.as_str()) {
            (_, DEFAULT) | (false, "false") => None,
            (false, "true") => Some(format!("--{long}")),
            (_, value) => Some(format!("--{long}={value}")),
        }
    }

    fn complaint(&self, error: &clap::Error) -> String {
        let choices = self.flag.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
        let advice = match error.source() {
            Some(cause) => cause.to_string(),
            None if !self.flag.get_action().takes_values() => "use true or false".into(),
            None => format!("use one of {}", choices.join(", ")),
        };
        format!("`{}` is not allowed here: {advice}", self.value)
    }
}

fn flag(key: &str) -> Option<&'static Arg> {
    FLAGS.iter().find(|flag| flag.get_id() == key || flag.get_long() == Some(key))
}

/// The defaults, with these assignments. Of two for one setting, the later counts.
pub(super) fn settings<'a>(
    assignments: impl IntoIterator<Item = &'a Assignment>,
) -> Result<Settings, clap::Error> {
    let latest: BTreeMap<_, _> =
        assignments.into_iter().map(|assignment| (assignment.name(), assignment)).collect();
    let arguments = latest.into_values().filter_map(Assignment::argument);
    Settings::try_parse_from(["sim".to_owned()].into_iter().chain(arguments))
}
