//! The single values that job files and the command line share.
//!
//! Each function fits `clap`'s `value_parser`.

mod duration;
mod priority;
mod quantity;
mod resources;
mod selector;

pub use duration::duration;
pub(crate) use duration::duration_ms;
pub(crate) use priority::BANDS;
pub use priority::{max_priority, priority};
pub(crate) use quantity::any_size;
pub use quantity::{count, cpu, gpu, memory, size, small_count};
pub use resources::resources;
pub(crate) use resources::set_resource;
pub use selector::selector;

/// Why a text is not the value that was asked for. Each case holds that text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ParseError {
    #[error("`{text}` is not {expected}")]
    Malformed { text: String, expected: &'static str },
    #[error("`{0}` is negative; give 0 or more")]
    Negative(String),
    #[error("`{0}` is too large or has too many digits; give a smaller value")]
    Overflow(String),
    #[error("`{text}` is not a whole number of {unit}; round it")]
    TooFine { text: String, unit: &'static str },
    #[error("`{text}` counts {unit}; did you mean `{number}Mi` or `{number}Gi`?")]
    TinySize { text: String, number: String, unit: &'static str },
    #[error("`{0}` has no unit; write `{0}s` for seconds, `{0}m` for minutes or `{0}h` for hours")]
    BareDuration(String),
    #[error("`{name}` would be a custom resource; did you mean `{nearest}`?")]
    MisspeltResource { name: String, nearest: &'static str },
    #[error("`{0}` is given twice; remove one")]
    RepeatedResource(String),
}

impl ParseError {
    fn malformed(text: &str, expected: &'static str) -> Self {
        Self::Malformed { text: text.to_owned(), expected }
    }
}
