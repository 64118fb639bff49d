//! Reads the arguments that name an object of any kind.

use anyhow::Result;

use crate::exit::Exit;

/// The kind and the name in `NAME`, `KIND NAME` or `KIND/NAME`. A name alone is a job's.
pub(super) fn kind_and_name<'a>(words: &'a [String], kinds: &[&str]) -> Result<(&'a str, &'a str)> {
    let (kind, name) = match words {
        [word] => word.split_once('/').unwrap_or(("job", word)),
        [kind, name] => (kind.as_str(), name.as_str()),
        _ => return Err(Exit::Usage.because("name one object, as NAME or as KIND NAME")),
    };
    match kind.strip_suffix('s').unwrap_or(kind) {
        singular if kinds.contains(&singular) => Ok((singular, name)),
        _ => Err(Exit::Usage.because(format_args!(
            "{kind:?} is not a kind that this takes; give one job's name, or one of {} and a name",
            kinds.join(", ")
        ))),
    }
}
