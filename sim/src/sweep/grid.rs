//! The combinations of settings that an experiment tries.

use std::collections::{HashMap, HashSet};

use omega_jobfile::{
    Location,
    outline::{Item, Value},
};

use super::{
    experiment::{entries, items, refuse},
    settings::{Assignment, settings},
    tables,
};
use crate::{Error, Input, Lab, Settings, limits::MAX_SWEEP_RUNS, settings::Span};

/// Enough for a confidence interval that says something.
const DEFAULT_SEEDS: u32 = 5;

pub(super) struct Grid {
    location: Location,
    base: Vec<Assignment>,
    /// At least one. The first is the x axis of the plots.
    pub(super) axes: Vec<Axis>,
}

/// The values of one setting, or named cases that each set several.
pub(super) struct Axis {
    pub(super) name: String,
    /// At least one.
    pub(super) levels: Vec<Level>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Numbers,
    Durations,
    Names,
}

pub(super) struct Level {
    pub(super) label: String,
    /// Durations are in seconds.
    pub(super) number: Option<f64>,
    assignments: Vec<Assignment>,
}

/// One combination.
pub(super) struct Point {
    /// The index of its level on each axis.
    pub(super) place: Vec<usize>,
    /// As they are in force.
    pub(super) settings: Settings,
}

impl Grid {
    pub(super) fn read(base: Vec<Assignment>, grid: &Item) -> Result<Self, Error> {
        let axes = entries(grid)?.iter().map(|(key, item)| Axis::read(key, item));
        let axes = axes.collect::<Result<Vec<_>, _>>()?;
        if axes.is_empty() {
            return Err(refuse(grid, "the grid is empty; add a line such as `load: [1, 2, 4]`"));
        }
        let grid = Self { location: grid.location.clone(), base, axes };
        grid.check_overlaps()?;
        Ok(grid)
    }

    /// A level may override the base, but two axes may not contend for one setting.
    fn check_overlaps(&self) -> Result<(), Error> {
        let refuse =
            |at: &Assignment, cause| Err(Error::Invalid(format!("{}: {cause}", at.location)));
        let mut named = HashSet::new();
        if let Some(again) = self.base.iter().find(|assignment| !named.insert(assignment.name())) {
            return refuse(again, "this is set twice; remove one".into());
        }
        let mut owners = HashMap::new();
        for (index, axis) in self.axes.iter().enumerate() {
            for assignment in axis.levels.iter().flat_map(|level| &level.assignments) {
                let owner = *owners.entry(assignment.name()).or_insert(index);
                if matches!(assignment.name(), "seeds" | "first_seed") {
                    return refuse(
                        assignment,
                        "all points share their seeds; set `seeds: N`".into(),
                    );
                } else if owner != index {
                    let owner = &self.axes[owner].name;
                    return refuse(assignment, format!("`{owner}` varies this too; remove one"));
                }
            }
        }
        Ok(())
    }

    /// Every combination, checked against the input. The last axis changes fastest.
    pub(super) fn points(&self, lab: &Lab, input: &Input) -> Result<Vec<Point>, Error> {
        let seeds = self.settings(&[])?.seeds.max(1) as usize;
        let runs =
            self.axes.iter().fold(seeds, |runs, axis| runs.saturating_mul(axis.levels.len()));
        if runs > MAX_SWEEP_RUNS {
            return Err(Error::Invalid(format!(
                "{}: that makes over {MAX_SWEEP_RUNS} runs; use fewer values or seeds",
                self.location
            )));
        }
        let point = |place: Vec<usize>| {
            let settings = lab.in_force(input, &self.settings(&place)?);
            let settings = settings.map_err(|error| self.locate(&place, &error.to_string()))?;
            Ok(Point { place, settings })
        };
        places(&self.axes).into_iter().map(point).collect()
    }

    /// Points at the setting that a complaint about a whole point names, if it names one.
    fn locate(&self, place: &[usize], complaint: &str) -> Error {
        let named = self.assignments(place).filter(|it| it.is_named_in(complaint)).last();
        let location = named.map_or(&self.location, |assignment| &assignment.location);
        Error::Invalid(format!("{location}: {complaint} (with {})", self.describe(place)))
    }

    fn assignments(&self, place: &[usize]) -> impl Iterator<Item = &Assignment> {
        self.base.iter().chain(self.levels(place).flat_map(|(_, level)| &level.assignments))
    }

    fn settings(&self, place: &[usize]) -> Result<Settings, Error> {
        let mut settings = settings(self.assignments(place))
            .map_err(|error| Error::Invalid(format!("{}: {}", self.location, error.kind())))?;
        if !self.base.iter().any(|assignment| assignment.name() == "seeds") {
            settings.seeds = DEFAULT_SEEDS;
        }
        Ok(settings)
    }

    pub(super) fn levels(&self, place: &[usize]) -> impl Iterator<Item = (&Axis, &Level)> {
        self.axes.iter().zip(place).map(|(axis, &index)| (axis, &axis.levels[index]))
    }

    /// Such as `load 2, commit atomic`.
    pub(super) fn describe(&self, place: &[usize]) -> String {
        let parts =
            self.levels(place).map(|(axis, level)| format!("{} {}", axis.name, level.label));
        parts.collect::<Vec<_>>().join(", ")
    }
}

/// Each way to take one level of every axis.
pub(super) fn places(axes: &[Axis]) -> Vec<Vec<usize>> {
    axes.iter().fold(vec![Vec::new()], |places, axis| {
        let extended = |place: Vec<usize>| {
            (0..axis.levels.len()).map(move |index| [place.as_slice(), &[index]].concat())
        };
        places.into_iter().flat_map(extended).collect()
    })
}

impl Axis {
    fn read(key: &str, item: &Item) -> Result<Self, Error> {
        let name = key.replace('-', "_");
        let level = |label, assignments| Level { label, number: None, assignments };
        let mut levels = Vec::new();
        match &item.value {
            Value::Map(_) if tables::COLUMNS.contains(&key) => {
                return Err(refuse(item, "the results have a column of this name; choose another"));
            }
            Value::Map(cases) if !Assignment::is_setting(key) => {
                for (label, case) in cases {
                    levels.push(level(label.clone(), Assignment::read_all(case)?));
                }
            }
            _ => {
                for value in items(item) {
                    let assignment = Assignment::read(key, value)?;
                    levels.push(level(assignment.value.clone(), vec![assignment]));
                }
            }
        }
        if levels.is_empty() {
            return Err(refuse(item, "there are no values; list some, as in `[1, 2, 4]`"));
        }
        let kind = number_levels(&mut levels);
        let axis = Self { name, levels, kind };
        let mut seen = HashSet::new();
        match axis.levels.iter().find(|level| !seen.insert(level.cell())) {
            Some(level) => {
                Err(refuse(item, format!("`{}` is there twice; remove one", level.label)))
            }
            None => Ok(axis),
        }
    }

    /// Its heading in CSV.
    pub(super) fn column(&self) -> String {
        if self.kind == Kind::Durations { format!("{}_s", self.name) } else { self.name.clone() }
    }
}

impl Level {
    /// Its value in CSV.
    pub(super) fn cell(&self) -> String {
        self.number.map_or_else(|| self.label.clone(), |number| number.to_string())
    }
}

/// Gives the levels their numbers, if all have one.
fn number_levels(levels: &mut [Level]) -> Kind {
    let number = |kind, label: &str| match kind {
        Kind::Durations => label.parse().ok().map(Span::seconds),
        _ => label.parse().ok().filter(|number: &f64| number.is_finite()),
    };
    for kind in [Kind::Numbers, Kind::Durations] {
        if levels.iter().all(|level| number(kind, &level.label).is_some()) {
            levels.iter_mut().for_each(|level| level.number = number(kind, &level.label));
            return kind;
        }
    }
    Kind::Names
}
