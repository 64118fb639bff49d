//! An experiment file: what to run, under which settings, and what to plot.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use omega_jobfile::{
    Problem,
    outline::{self, Item, Value},
};

use super::{figures, grid::Grid, results::Measure, settings::Assignment};
use crate::{Error, Input, workload::Preset};

const KEYS: [&str; 8] =
    ["title", "description", "input", "preset", "seeds", "settings", "grid", "plots"];

pub(super) struct Experiment {
    pub(super) path: PathBuf,
    pub(super) text: String,
    pub(super) title: String,
    pub(super) description: String,
    pub(super) source: Source,
    pub(super) grid: Grid,
    /// What to plot beside the figures that every report has.
    pub(super) plots: Vec<Measure>,
}

pub(super) enum Source {
    Preset(Preset),
    /// As written, so from the experiment's folder.
    Files(Vec<PathBuf>),
}

impl Experiment {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let not_one = || {
            let name = path.display();
            Error::Invalid(format!("{name} must hold one experiment; see `omega sim sweep --help`"))
        };
        let outline = outline::read(path).map_err(|error| match error {
            omega_jobfile::Error::Invalid { problem, .. }
                if matches!(*problem, Problem::NoKind) =>
            {
                not_one()
            }
            error => Error::invalid(error),
        })?;
        let [root] = outline.documents.as_slice() else { return Err(not_one()) };
        let entries = entries(root)?;
        for (key, item) in entries.iter().filter(|(key, _)| !KEYS.contains(&key.as_str())) {
            if Assignment::is_setting(key) {
                return Err(refuse(item, "this is a setting; put it under `settings` or `grid`"));
            } else if !key.starts_with("x-") {
                return Err(unknown(item, "key", key, &KEYS));
            }
        }
        let get = |key| entries.iter().find(|(name, _)| name == key).map(|(_, item)| item);
        let prose = |key| get(key).map(|item| text(item).map(String::from)).transpose();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();

        let mut base = get("settings").map(Assignment::read_all).transpose()?.unwrap_or_default();
        base.extend(get("seeds").map(|seeds| Assignment::read("seeds", seeds)).transpose()?);
        let grid = get("grid").ok_or_else(|| {
            refuse(root, "there is no `grid`; add one such as `grid: {load: [1, 2, 4]}`")
        })?;
        let plots = get("plots").map(items).unwrap_or_default();
        Ok(Self {
            path: path.to_owned(),
            title: prose("title")?.unwrap_or(name.into()),
            description: prose("description")?.unwrap_or_default(),
            source: source(root, get("preset"), get("input"))?,
            grid: Grid::read(base, grid)?,
            plots: plots.iter().map(figures::measure).collect::<Result<_, _>>()?,
            text: outline.text,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub(super) fn input(&self) -> Result<Input, Error> {
        match &self.source {
            Source::Preset(preset) => Ok(Input::preset(*preset)),
            Source::Files(files) => {
                Input::read(&files.iter().map(|file| self.folder().join(file)).collect::<Vec<_>>())
            }
        }
    }
}

fn source(root: &Item, preset: Option<&Item>, input: Option<&Item>) -> Result<Source, Error> {
    match (preset, input.map(items)) {
        (Some(item), None) => {
            let name = text(item)?;
            Preset::from_str(name, true).map(Source::Preset).map_err(|_| {
                let known: Vec<_> =
                    Preset::value_variants().iter().map(Preset::to_string).collect();
                refuse(item, format!("`{name}` is not a preset; use one of {}", known.join(", ")))
            })
        }
        (None, Some(files @ [_, ..])) => {
            let files = files.iter().map(|file| text(file).map(PathBuf::from));
            files.collect::<Result<_, _>>().map(Source::Files)
        }
        (Some(item), Some(_)) => Err(refuse(item, "there is an `input` too; remove one")),
        (None, _) => Err(refuse(root, "there are no jobs; add `preset: paper` or `input: FILE`")),
    }
}

pub(super) fn refuse(item: &Item, cause: impl fmt::Display) -> Error {
    Error::Invalid(format!("{}: {cause}", item.location))
}

/// The error for a name that is none of the `known`.
pub(super) fn unknown(item: &Item, what: &str, name: &str, known: &[&str]) -> Error {
    match outline::nearest(name, known) {
        Some(nearest) => refuse(item, format!("unknown {what}; did you mean `{nearest}`?")),
        None => refuse(item, format!("unknown {what}; use one of {}", known.join(", "))),
    }
}

pub(super) fn text(item: &Item) -> Result<&str, Error> {
    match &item.value {
        Value::Text(text) => Ok(text.trim()),
        Value::Null => Err(refuse(item, "there is no value; give one or remove this")),
        _ => Err(refuse(item, "expected a single value; only `grid` takes several")),
    }
}

pub(super) fn entries(item: &Item) -> Result<&[(String, Item)], Error> {
    match &item.value {
        Value::Map(entries) => Ok(entries),
        Value::Null => Ok(&[]),
        _ => Err(refuse(item, "expected a map such as `{key: value}`")),
    }
}

/// A single value stands for a list of one.
pub(super) fn items(item: &Item) -> &[Item] {
    match &item.value {
        Value::List(items) => items,
        Value::Null => &[],
        _ => std::slice::from_ref(item),
    }
}
