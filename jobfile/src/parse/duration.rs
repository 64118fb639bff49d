//! Durations with units.

use std::time::Duration;

use super::ParseError;

const EXPECTED: &str = "a duration such as `5ms`, `90s` or `1h30m`";

/// A duration, from `5ms`, `90s` or `1h30m`. A number without a unit is refused.
pub fn duration(text: &str) -> Result<Duration, ParseError> {
    let text = text.trim();
    if text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok() {
        return Err(ParseError::BareDuration(text.to_owned()));
    }
    // `humantime` would read `10M` as ten months.
    if text.contains('M') {
        return Err(ParseError::malformed(text, EXPECTED));
    }
    humantime::parse_duration(text).map_err(|error| match error {
        humantime::DurationError::NumberOverflow => ParseError::Overflow(text.to_owned()),
        _ => ParseError::malformed(text, EXPECTED),
    })
}

/// A [`duration`] in the API's unit.
pub(crate) fn duration_ms(text: &str) -> Result<u64, ParseError> {
    let duration = duration(text)?;
    let millis =
        duration.as_millis().try_into().map_err(|_| ParseError::Overflow(text.to_owned()))?;
    if Duration::from_millis(millis) != duration {
        return Err(ParseError::TooFine { text: text.to_owned(), unit: "milliseconds" });
    }
    Ok(millis)
}
