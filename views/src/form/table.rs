//! Lays text out in columns. Every cell is made printable here.

use comfy_table::{Table, presets};
use console::style;

use super::{indented, lines, printable};

const COLUMN_GAP: u16 = 2;

/// Something that is one line of a table.
pub trait Row {
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;
}

pub fn table<T: Row>(rows: &[T]) -> String {
    grid(T::HEADINGS.iter().map(|&heading| heading.into()).collect(), rows.iter().map(T::cells))
}

/// Rows under their headings, or nothing if there are no rows. An empty cell shows as a dash, so
/// that tools such as `awk` can count columns.
pub fn grid(headings: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let or_dash = |cell: String| if cell.is_empty() { "-".into() } else { cell };
    let rows = rows.map(|row| row.into_iter().map(or_dash).collect());
    match columns([headings].into_iter().chain(rows)).split_once('\n') {
        Some((headings, rows)) => format!("{}\n{rows}", style(headings).dim()),
        None => String::new(),
    }
}

/// Names beside their values, without those that have none.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let filled = fields.into_iter().filter(|(_, value)| !value.is_empty());
    columns(filled.map(|(name, value)| vec![format!("{name}:"), value]))
}

/// A titled block that follows an empty line, or nothing if its body is empty.
pub fn section(title: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("\n\n{}\n{}", style(title).bold(), indented("  ", body))
}

fn columns(rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP));
    }
    lines(table.lines().map(|line| line.trim_end().to_owned()))
}
