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
    let singular = |known: &&&str| {
        kind.strip_prefix(**known).is_some_and(|end| ["", "s", "es"].contains(&end))
    };
    match kinds.iter().find(singular) {
        Some(known) => Ok((&kind[..known.len()], name)),
        None if name.parse::<u32>().is_ok() => Err(Exit::Usage.because(format_args!(
            "this takes a whole job, and not one of its tasks; give {kind} alone"
        ))),
        None => Err(Exit::Usage.because(format_args!(
            "{kind:?} is not a kind that this takes; give one job's name, or one of {} and a name",
            kinds.join(", ")
        ))),
    }
}

#[test]
fn every_kind_is_taken_in_the_singular_and_the_plural() {
    for (word, kind) in
        [("alias/a", "alias"), ("aliases/a", "alias"), ("jobs/a", "job"), ("a", "job")]
    {
        assert_eq!(kind_and_name(&[word.into()], &["job", "alias"]).unwrap(), (kind, "a"));
    }
}
