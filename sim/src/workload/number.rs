//! Numbers as spreadsheets write them: `1234.5`, `1234,5`, `1,234.5`, `1.234,5` or `1 234,5`.

/// Marks that only ever set off thousands.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// What a cell says, as far as the cell alone can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    /// A finite number, and the decimal mark that its spelling proves, if any.
    Sure(f64, Option<char>),
    /// Such as `1,234`, whose `mark` may start a fraction or set off thousands.
    Either { mark: char, fraction: f64, thousands: f64 },
}

pub(super) fn read(text: &str) -> Option<Reading> {
    let (point, comma) = (spelt_with(text, '.', ','), spelt_with(text, ',', '.'));
    match (point, comma) {
        (Some(point), Some(comma)) if point == comma => Some(Reading::Sure(point, None)),
        (Some(point), Some(comma)) => Some(match text.contains('.') {
            true => Reading::Either { mark: '.', fraction: point, thousands: comma },
            false => Reading::Either { mark: ',', fraction: comma, thousands: point },
        }),
        (Some(value), None) => Some(Reading::Sure(value, Some('.'))),
        (None, Some(value)) => Some(Reading::Sure(value, Some(','))),
        (None, None) => None,
    }
}

fn spelt_with(text: &str, decimal: char, group: char) -> Option<f64> {
    let is_group = |c| c == group || SPACERS.contains(&c);
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    if fraction.contains(is_group) || (whole.contains(is_group) && !in_threes(whole, is_group)) {
        return None;
    }
    let plain = text.replace(is_group, "").replace(decimal, ".");
    plain.parse().ok().filter(|value: &f64| value.is_finite())
}

fn in_threes(whole: &str, is_group: impl Fn(char) -> bool) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.trim_start_matches(['-', '+']).split(is_group);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && digits(group))
}
