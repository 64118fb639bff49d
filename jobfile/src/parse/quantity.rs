//! Quantities as Kubernetes spells them, in exact integer arithmetic.

use super::ParseError;

/// Each suffix, with its powers of 10 and of 1024.
#[rustfmt::skip]
const SUFFIXES: [(&str, i32, u32); 16] = [
    ("n", -9, 0), ("u", -6, 0), ("m", -3, 0), ("", 0, 0),
    ("k", 3, 0), ("M", 6, 0), ("G", 9, 0), ("T", 12, 0), ("P", 15, 0), ("E", 18, 0),
    ("Ki", 0, 1), ("Mi", 0, 2), ("Gi", 0, 3), ("Ti", 0, 4), ("Pi", 0, 5), ("Ei", 0, 6),
];

/// No process runs in less, so a smaller number of bytes is one that has lost its unit.
const MIN_UNITLESS_MEMORY: u64 = 1 << 20;

const SIZE: &str = "a size such as `512Mi`, `4Gi` or `1G`";

const WHOLE: i32 = 0;
const THOUSANDTHS: i32 = 3;

/// Thousandths of a CPU, from `2`, `0.5` or `250m`. Finer parts round up.
pub fn cpu(text: &str) -> Result<u64, ParseError> {
    Quantity::parse(text, "a number of CPUs such as `2`, `0.5` or `250m`")?.rounded_up(THOUSANDTHS)
}

/// Thousandths of a GPU, from `2`, `0.5` or `250m`.
pub fn gpu(text: &str) -> Result<u64, ParseError> {
    Quantity::parse(text, "a number of GPUs such as `1` or `0.5`")?
        .exact(THOUSANDTHS, "thousandths of a GPU")
}

/// Bytes of memory, from `128Mi`, `1.5G` or `134217728`. `512` and `512m` are refused as slips.
pub fn memory(text: &str) -> Result<u64, ParseError> {
    bytes(text, MIN_UNITLESS_MEMORY)
}

/// Bytes of data, from `64Mi` or `4096`. `64m` is refused as a slip.
pub fn size(text: &str) -> Result<u64, ParseError> {
    bytes(text, 0)
}

/// Bytes as Kubernetes reads them, which takes `512m` for one.
pub(crate) fn any_size(text: &str) -> Result<u64, ParseError> {
    Quantity::parse(text, SIZE)?.rounded_up(WHOLE)
}

/// A whole number, from `3`, `2k` or `1e3`.
pub fn count(text: &str) -> Result<u64, ParseError> {
    Quantity::parse(text, "a whole number such as `3`")?.exact(WHOLE, "units")
}

/// A [`count`] of 32 bits, such as a number of tasks.
pub fn small_count(text: &str) -> Result<u32, ParseError> {
    count(text)?.try_into().map_err(|_| ParseError::Overflow(text.to_owned()))
}

/// Kubernetes itself prints `1.2Gi` as `1288490188800m`, so only small amounts in `m` are slips.
fn bytes(text: &str, min_unitless: u64) -> Result<u64, ParseError> {
    let quantity = Quantity::parse(text, SIZE)?;
    let bytes = quantity.rounded_up(WHOLE)?;
    let unit = match quantity.suffix {
        "" if (1..min_unitless).contains(&bytes) => "bytes",
        "m" | "u" | "n" if (1..MIN_UNITLESS_MEMORY).contains(&bytes) => "fractions of a byte",
        _ => return Ok(bytes),
    };
    Err(ParseError::TinySize { text: text.to_owned(), number: quantity.number.to_owned(), unit })
}

/// The value `mantissa` × 10^`exponent`, and the text that it came from.
struct Quantity<'a> {
    text: &'a str,
    number: &'a str,
    suffix: &'a str,
    mantissa: u128,
    exponent: i32,
}

impl<'a> Quantity<'a> {
    fn parse(text: &'a str, expected: &'static str) -> Result<Self, ParseError> {
        let text = text.trim();
        let malformed = || ParseError::malformed(text, expected);
        let overflow = || ParseError::Overflow(text.to_owned());

        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return Err(malformed());
        }
        let (tens, kibis) = powers(suffix).ok_or_else(malformed)?;

        let fraction = fraction.trim_end_matches('0');
        let digits: u128 = format!("0{whole}{fraction}").parse().map_err(|_| overflow())?;
        if digits > 0 && text.starts_with('-') {
            return Err(ParseError::Negative(text.to_owned()));
        }
        let mantissa = digits.checked_mul(1024_u128.pow(kibis)).ok_or_else(overflow)?;
        let exponent = tens.saturating_sub(fraction.len().try_into().map_err(|_| overflow())?);
        Ok(Self { text, number, suffix, mantissa, exponent })
    }

    fn rounded_up(&self, decimals: i32) -> Result<u64, ParseError> {
        let (units, inexact) = self.scaled(decimals);
        units
            .saturating_add(inexact.into())
            .try_into()
            .map_err(|_| ParseError::Overflow(self.text.to_owned()))
    }

    fn exact(&self, decimals: i32, unit: &'static str) -> Result<u64, ParseError> {
        match self.scaled(decimals) {
            (_, true) => Err(ParseError::TooFine { text: self.text.to_owned(), unit }),
            (_, false) => self.rounded_up(decimals),
        }
    }

    /// The whole part of the value × 10^`decimals`, and whether anything is left over. It
    /// saturates far beyond what a `u64` holds.
    fn scaled(&self, decimals: i32) -> (u128, bool) {
        let exponent = self.exponent.saturating_add(decimals);
        let power = 10_u128.saturating_pow(exponent.unsigned_abs());
        if exponent >= 0 {
            (self.mantissa.saturating_mul(power), false)
        } else {
            (self.mantissa / power, !self.mantissa.is_multiple_of(power))
        }
    }
}

fn powers(suffix: &str) -> Option<(i32, u32)> {
    match SUFFIXES.iter().find(|(name, ..)| *name == suffix) {
        Some(&(_, tens, kibis)) => Some((tens, kibis)),
        None => Some((suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0)),
    }
}
