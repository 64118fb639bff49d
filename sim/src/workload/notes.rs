//! The record of what a reader skipped or repaired.

use std::fmt;

use crate::Error;

/// Records that a reader could not take as they were, all for one reason. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The file that has the first of them.
    pub file: String,
    /// Whether they were left out. If not, they were repaired.
    pub skipped: bool,
    /// What was wrong, and what was done about it.
    pub reason: String,
    /// How many.
    pub count: u64,
    /// Where the first of them is.
    pub first_line: u64,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, reason, count, first_line, .. } = self;
        let action = if self.skipped { "skipped" } else { "repaired" };
        write!(f, "{file}: {action} {count} (first on line {first_line}): {reason}")
    }
}

#[derive(Default)]
pub(super) struct Notes(pub(super) Vec<Note>);

impl Notes {
    pub(super) fn skip(&mut self, file: &str, line: u64, reason: &'static str) {
        self.add(file, line, reason, true);
    }

    pub(super) fn repair(&mut self, file: &str, line: u64, reason: &'static str) {
        self.add(file, line, reason, false);
    }

    /// For things that are all on one line.
    pub(super) fn skip_all(&mut self, file: &str, first_line: u64, count: u64, reason: String) {
        self.0.push(Note { file: file.into(), skipped: true, reason, count, first_line });
    }

    fn add(&mut self, file: &str, first_line: u64, reason: &'static str, skipped: bool) {
        match self.0.iter_mut().find(|note| note.reason == reason) {
            Some(note) => note.count += 1,
            None => {
                let (file, reason) = (file.into(), reason.into());
                self.0.push(Note { file, skipped, reason, count: 1, first_line });
            }
        }
    }

    /// The error for a file that yields none of `what`, with the reasons.
    pub(super) fn nothing_left(&self, file: &str, what: &str) -> Error {
        let skipped = self.0.iter().filter(|note| note.skipped);
        let reasons: String = skipped.map(|note| format!("\n  {note}")).collect();
        Error::Invalid(format!("{file}: there are no {what} in it that can be used{reasons}"))
    }
}
