//! The values that are written as text, alike in flags, experiment files and reports.

use std::{fmt, str::FromStr, time::Duration};

use omega_cell::Resources;
use omega_jobfile::parse;
use serde::{Deserialize, Serialize};

use crate::{limits::LONGEST_RUN_US, workload::SECOND};

/// A length of virtual time, such as `5ms` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(u64);

impl Span {
    /// At most a hundred years.
    pub fn from_micros(micros: u64) -> Self {
        Self(micros.min(LONGEST_RUN_US))
    }

    /// Its microseconds.
    pub fn micros(self) -> u64 {
        self.0
    }

    /// Its seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / SECOND as f64
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = if text == "0" { Ok(Duration::ZERO) } else { parse::duration(text) };
        let duration = duration.map_err(|error| error.to_string())?;
        match u64::try_from(duration.as_micros()) {
            Ok(micros @ ..=LONGEST_RUN_US) if Duration::from_micros(micros) == duration => {
                Ok(Self(micros))
            }
            _ => Err(format!("`{text}` is not a whole number of microseconds below 100 years")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(3600 * SECOND, "h"), (SECOND, "s"), (1000, "ms")];
        match units.into_iter().find(|&(size, _)| self.0.is_multiple_of(size)) {
            _ if self.0 == 0 => f.write_str("0s"),
            Some((size, unit)) => write!(f, "{}{unit}", self.0 / size),
            None => write!(f, "{}us", self.0),
        }
    }
}

/// What one node has, such as `cpu=4,memory=16Gi`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Capacity(pub Resources);

impl FromStr for Capacity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let resources = parse::resources(text).map_err(|error| error.to_string())?;
        match Resources::from(&resources) {
            none if none.iter().next().is_none() => {
                Err("a node needs some resources, as in `cpu=4,memory=16Gi`".into())
            }
            resources => Ok(Self(resources)),
        }
    }
}

/// Exactly, so that a report's settings can be run again.
impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (short, bytes) = (self.0.to_string(), self.0.memory_bytes);
        if short.parse().as_ref() == Ok(self) {
            return f.write_str(&short);
        }
        let rounded = format!("memory={}", omega_cell::show_bytes(bytes));
        f.write_str(&short.replace(&rounded, &format!("memory={bytes}")))
    }
}

macro_rules! as_text {
    ($($name:ident),+) => {$(
        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )+};
}

as_text!(Span, Capacity);
