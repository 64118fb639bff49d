//! Spells values for people.

use std::{
    collections::BTreeMap,
    fmt::{Debug, Display},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Escapes whatever could move the cursor, restyle the terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}

/// As [`printable`], but line ends and tabs stay.
pub fn printable_lines(text: &str) -> String {
    lines(text.lines().map(|line| joined("\t", line.split('\t').map(printable))))
}

pub fn indented(margin: &str, text: &str) -> String {
    lines(text.lines().map(|line| format!("{margin}{line}").trim_end().to_owned()))
}

pub fn lines(lines: impl IntoIterator<Item: Display>) -> String {
    joined("\n", lines)
}

pub fn joined(separator: &str, items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A map as the command line takes it: `zone=a,disk=ssd`.
pub fn pairs(map: &BTreeMap<String, impl Display>) -> String {
    joined(",", map.iter().map(|(key, value)| format!("{key}={value}")))
}

/// Spells "1 node" and "2 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A variant of one of the API's enums, in `snake_case`.
pub fn word(variant: impl Debug) -> String {
    let mut word = String::new();
    for c in format!("{variant:?}").chars() {
        if c.is_ascii_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(c.to_ascii_lowercase());
    }
    word
}

/// The same, as job files and flags spell it: `stop-first`, `host-mounts`.
pub fn dashed_word(variant: impl Debug) -> String {
    word(variant).replace('_', "-")
}

/// A length of time to about two figures: `340ms`, `2.5s`, `4m10s`, `3d2h`.
pub fn span(millis: u64) -> String {
    let seconds = millis / 1000;
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        0 => format!("{millis}ms"),
        1..10 => format!("{seconds}.{}s", millis % 1000 / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m{}s", seconds % 60),
        3600..86_400 => format!("{hours}h{}m", minutes % 60),
        _ => format!("{}d{}h", hours / 24, hours % 24),
    }
}

/// The present, as one of the API's moments.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// The time between two of the API's moments. An end of 0 is now, and a start of 0 gives nothing.
pub fn elapsed(start_ms: u64, end_ms: u64) -> String {
    match (start_ms, end_ms) {
        (0, _) => String::new(),
        (_, 0) => span(now_ms().saturating_sub(start_ms)),
        _ => span(end_ms.saturating_sub(start_ms)),
    }
}

/// One of the API's moments, in UTC. 0 gives nothing.
pub fn timestamp(at_ms: u64) -> String {
    /// RFC 3339 has no year after 9999.
    const LAST_MS: u64 = 253_402_300_799_999;
    if !(1..=LAST_MS).contains(&at_ms) {
        return String::new();
    }
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(at_ms)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), r"é\u{1b}[2J\n\u{202e}");
        assert_eq!(printable_lines("a\tb\r\nc\x07\n"), "a\tb\nc\\u{7}");
    }

    #[test]
    fn spans_keep_two_figures() {
        let spans = [340, 2_549, 42_000, 250_000, 7_260_000, 266_400_000].map(span);
        assert_eq!(spans, ["340ms", "2.5s", "42s", "4m10s", "2h1m", "3d2h"]);
    }
}
