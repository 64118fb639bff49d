//! CSV with a header, however a spreadsheet saved it.

use std::{cell::OnceCell, fmt};

use csv::StringRecord;
use omega_cell::limits::MAX_QUANTITY;
use omega_jobfile::outline::nearest;

use super::{
    SECOND,
    notes::Notes,
    number::{self, Reading},
    text::{Text, trim},
};
use crate::{
    Error,
    limits::{HEAD_BYTES, HEAD_LINES, MAX_INPUT_SECONDS, SHOWN_COLUMNS},
};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A line that names this many of a kind's columns is its header.
const COLUMNS_TO_RECOGNISE: usize = 3;

/// How a spreadsheet labels a row of sums, which would otherwise pass for one huge node or pod.
const TOTALS: [&str; 5] = ["total", "totals", "subtotal", "grand total", "sum"];

/// The columns of a kind of table. Others are skipped, with a note.
#[derive(PartialEq)]
pub(super) struct Schema {
    pub(super) name: &'static str,
    pub(super) required: &'static [&'static str],
    pub(super) optional: &'static [&'static str],
    /// Those that the format has and a run has no use for. They need no note.
    pub(super) unused: &'static [&'static str],
}

impl Schema {
    fn column(&self, heading: &str) -> Option<&'static str> {
        let heading = letters(heading);
        self.required.iter().chain(self.optional).copied().find(|name| letters(name) == heading)
    }

    /// A column with no name is not meant to be read, so it is not unknown.
    fn is_unknown(&self, heading: &str) -> bool {
        let bare = letters(heading);
        !bare.is_empty()
            && self.column(heading).is_none()
            && self.unused.iter().all(|name| letters(name) != bare)
    }
}

/// Headings match whatever their case and punctuation.
fn letters(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

pub(super) struct Table<'a> {
    pub(super) text: &'a Text,
    pub(super) schema: &'static Schema,
    delimiter: u8,
    header: StringRecord,
    header_line: u64,
    /// What follows the header.
    body: &'a str,
    columns: Vec<(&'static str, usize)>,
    decimal_mark: OnceCell<Option<char>>,
}

impl<'a> Table<'a> {
    /// Looks below any titles for the line that best serves as the header of one of the `schemas`.
    pub(super) fn find(text: &'a Text, schemas: &[&'static Schema]) -> Option<Self> {
        let (mut body, mut best) = (text.content.as_str(), None::<Self>);
        for header_line in 1..=HEAD_LINES as u64 {
            let line;
            (line, body) = body.split_once('\n').unwrap_or((body, ""));
            let line = &line[..line.floor_char_boundary(HEAD_BYTES as usize)];
            for delimiter in DELIMITERS {
                let Some(Ok(header)) = reader(line, delimiter).into_records().next() else {
                    continue;
                };
                for &schema in schemas {
                    let known = |(index, heading)| Some((schema.column(heading)?, index));
                    let columns: Vec<_> = header.iter().enumerate().filter_map(known).collect();
                    let to_beat =
                        best.as_ref().map_or(COLUMNS_TO_RECOGNISE - 1, |best| best.columns.len());
                    if columns.len() > to_beat {
                        best = Some(Self {
                            text,
                            schema,
                            delimiter,
                            header: header.clone(),
                            header_line,
                            body,
                            columns,
                            decimal_mark: OnceCell::new(),
                        });
                    }
                }
            }
        }
        best
    }

    pub(super) fn has(&self, column: &str) -> bool {
        self.index(column).is_some()
    }

    fn index(&self, column: &str) -> Option<usize> {
        self.columns.iter().find(|(name, _)| *name == column).map(|&(_, index)| index)
    }

    /// Names the columns that will not be read. Those that look like a misspelling come first.
    pub(super) fn note_unknown_columns(&self, notes: &mut Notes) {
        let absent: Vec<_> =
            self.schema.optional.iter().copied().filter(|column| !self.has(column)).collect();
        let unknown = self.header.iter().map(trim).filter(|it| self.schema.is_unknown(it));
        let mut unknown: Vec<_> = unknown.map(|it| (it, nearest(it, &absent))).collect();
        if unknown.is_empty() {
            return;
        }
        unknown.sort_by_key(|(_, meant)| meant.is_none());
        let shown = unknown.iter().take(SHOWN_COLUMNS).map(|(heading, meant)| match meant {
            Some(meant) => format!("`{heading:.40}` (did you mean `{meant}`?)"),
            None => format!("`{heading:.40}`"),
        });
        let shown = shown.collect::<Vec<_>>().join(", ");
        let reason = format!("columns that a {} does not have: {shown}", self.schema.name);
        notes.skip_all(&self.text.name, self.header_line, unknown.len() as u64, reason);
    }

    /// Visits each row, but not blank ones, `#` comments, or the header when it comes again.
    pub(super) fn each_row(
        &self,
        mut visit: impl FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.check_header()?;
        let mut reader = reader(self.body, self.delimiter);
        let mut cells = StringRecord::new();
        while reader.read_record(&mut cells).map_err(|cause| self.text.error(cause))? {
            let row = Row { table: self, line: self.line_of(&cells), cells: &cells };
            if self.holds_data(&cells) {
                self.check_shape(&row)?;
                visit(&row)?;
            }
        }
        Ok(())
    }

    fn holds_data(&self, cells: &StringRecord) -> bool {
        let is_comment = |first: &str| {
            first.starts_with('#') && filled(cells).count() < self.schema.required.len()
        };
        filled(cells).next().is_some_and(|first| !is_comment(first))
            && !cells.iter().map(trim).eq(self.header.iter().map(trim))
    }

    fn check_shape(&self, row: &Row) -> Result<(), Error> {
        let is_total = |label: &str| TOTALS.iter().any(|it| it.eq_ignore_ascii_case(label));
        let cause = if row.cells.iter().skip(self.header.len()).any(|cell| !trim(cell).is_empty()) {
            "this row has more cells than the header; put quotes around a value that holds the \
             separator"
        } else if row.cells.iter().any(|cell| self.swallows_rows(cell)) {
            "a quote opens here and runs on over other rows; close it"
        } else if filled(row.cells).next().is_some_and(|it| is_total(it.trim_end_matches(':'))) {
            "this is a row of totals; remove it"
        } else {
            return Ok(());
        };
        Err(row.error(cause))
    }

    fn check_header(&self) -> Result<(), Error> {
        let Schema { name, required, .. } = self.schema;
        let refuse = |cause| Err(self.text.error_at(self.header_line, cause));
        if let Some(missing) = required.iter().find(|column| !self.has(column)) {
            let required = required.join(", ");
            return refuse(format!("there is no column `{missing}`; a {name} needs {required}"));
        }
        match self.columns.iter().find(|&&(column, index)| self.index(column) != Some(index)) {
            Some((column, _)) => refuse(format!("two columns are named `{column}`; remove one")),
            None => Ok(()),
        }
    }

    /// A remark may span lines, but none of them has as many separators as a row.
    fn swallows_rows(&self, cell: &str) -> bool {
        let is_row =
            |line: &str| line.matches(char::from(self.delimiter)).count() + 1 >= self.columns.len();
        cell.contains('\n') && cell.lines().any(is_row)
    }

    /// The reader's position is that of the blank lines before a record.
    fn line_of(&self, cells: &StringRecord) -> u64 {
        let (line, byte) = cells.position().map_or((1, 0), |at| (at.line(), at.byte() as usize));
        let blank = self.body.as_bytes().iter().skip(byte).take_while(|&&byte| byte == b'\n');
        self.header_line + line + blank.count() as u64
    }

    /// The mark of the first number whose spelling leaves no doubt.
    fn decimal_mark(&self) -> Option<char> {
        *self.decimal_mark.get_or_init(|| {
            reader(self.body, self.delimiter).into_records().flatten().find_map(|cells| {
                self.columns.iter().find_map(|&(_, index)| {
                    match number::read(trim(cells.get(index)?))? {
                        Reading::Sure(_, mark) => mark,
                        Reading::Either { .. } => None,
                    }
                })
            })
        })
    }
}

fn filled(cells: &StringRecord) -> impl Iterator<Item = &str> {
    cells.iter().map(trim).filter(|cell| !cell.is_empty())
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// A row, whose errors name the file, the line, the column and the value.
pub(super) struct Row<'a> {
    table: &'a Table<'a>,
    pub(super) line: u64,
    cells: &'a StringRecord,
}

impl Row<'_> {
    pub(super) fn file(&self) -> &str {
        &self.table.text.name
    }

    pub(super) fn error(&self, cause: impl fmt::Display) -> Error {
        self.table.text.error_at(self.line, cause)
    }

    /// The error for a cell that is not the `expected` thing.
    pub(super) fn not(&self, column: &str, expected: impl fmt::Display) -> Error {
        match self.text(column) {
            "" => self.error(format!("`{column}` is empty; give {expected}")),
            text => self.error(format!("`{column}` is `{text:.40}`; give {expected}")),
        }
    }

    /// Empty if there is no such column or cell.
    pub(super) fn text(&self, column: &str) -> &str {
        let cell = self.table.index(column).and_then(|index| self.cells.get(index));
        // The CSV reader leaves the quotes of a cell that starts with a space.
        trim(cell.unwrap_or_default()).trim_matches('"')
    }

    /// Reads a cell unless it is empty.
    pub(super) fn optional<T>(
        &self,
        column: &str,
        read: impl FnOnce(&Self, &str) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        (!self.text(column).is_empty()).then(|| read(self, column)).transpose()
    }

    /// A number from 0 to `max`.
    pub(super) fn number(&self, column: &str, max: f64) -> Result<f64, Error> {
        let text = self.text(column);
        let value = match text.parse() {
            Ok(value) if self.table.delimiter == b',' => Some(value),
            _ => number::read(text).map(|reading| self.settle(column, reading)).transpose()?,
        };
        value
            .filter(|value| (0.0..=max).contains(value))
            .ok_or_else(|| self.not(column, format!("a number from 0 to {}", max.floor())))
    }

    fn settle(&self, column: &str, reading: Reading) -> Result<f64, Error> {
        match reading {
            Reading::Sure(value, _) => Ok(value),
            Reading::Either { mark, fraction, thousands } => match self.table.decimal_mark() {
                Some(decimal) => Ok(if decimal == mark { fraction } else { thousands }),
                None => Err(self.error(format!(
                    "`{column}` is `{}`, which may mean {fraction} or {thousands}; save the file \
                     with commas between cells, decimal points and no thousands separators",
                    self.text(column)
                ))),
            },
        }
    }

    /// A whole number from 0 to `max`.
    pub(super) fn count(&self, column: &str, max: u32) -> Result<u32, Error> {
        let value = self.number(column, max.into())?;
        if value.fract() == 0.0 {
            Ok(value as u32)
        } else {
            Err(self.not(column, "a whole number"))
        }
    }

    /// Seconds, as microseconds.
    pub(super) fn time(&self, column: &str) -> Result<u64, Error> {
        Ok((self.number(column, MAX_INPUT_SECONDS as f64)? * SECOND as f64).round() as u64)
    }

    /// An amount of a resource, where 1 in the file is `unit` in the cell. Only 0 becomes 0.
    pub(super) fn amount(&self, column: &str, unit: u64) -> Result<u64, Error> {
        let value = self.number(column, (MAX_QUANTITY / unit) as f64)?;
        Ok(((value * unit as f64).round() as u64).max((value > 0.0).into()))
    }
}
