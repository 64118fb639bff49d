//! One step of a pattern, which matches one name.

use glob::{MatchOptions, Pattern};

use crate::Error;

pub(super) struct Wildcard(Pattern);

impl Wildcard {
    pub(super) fn is_in(step: &str) -> bool {
        step.contains(['*', '?', '['])
    }

    /// `pattern` is the whole of which `step` is a part.
    pub(super) fn new(step: &str, pattern: &str) -> Result<Self, Error> {
        Pattern::new(step)
            .map(Self)
            .map_err(|error| Error::BadPattern { pattern: pattern.into(), reason: error.msg })
    }

    /// Whether it is `**`, which stands for any number of folders.
    pub(super) fn is_recursive(&self) -> bool {
        self.0.as_str() == "**"
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        name == self.0.as_str() || self.0.matches_with(name, options)
    }
}
