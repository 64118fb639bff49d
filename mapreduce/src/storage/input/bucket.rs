//! Finds the objects that a pattern names in a bucket, as if the slashes in keys made folders.

use object_store::ObjectMeta;

use super::InputFile;
use super::wildcard::Wildcard;
use crate::Error;
use crate::error::Context;
use crate::storage::{Objects, S3Access};

/// `pattern` is the URL of `key` in `bucket`.
pub(super) fn find(
    pattern: &str,
    bucket: &str,
    key: &str,
    s3: &S3Access,
) -> Result<Vec<InputFile>, Error> {
    let action = || format!("list input {pattern}");
    let objects = Objects::of_bucket(bucket, s3)?;
    let file = |object: ObjectMeta| InputFile::in_bucket(bucket, object);

    // A key that exists stands for itself, unless it is empty and so may only mark a folder.
    let exact = if key.is_empty() { None } else { objects.describe(key).cannot(action)? };
    let mut found = Vec::from_iter(exact.map(file));
    if found.iter().any(|file| file.bytes() > 0) {
        return Ok(found);
    }

    let steps: Vec<_> = key.split('/').collect();
    let (folder, rest) = steps.split_at(steps.iter().take_while(|it| !Wildcard::is_in(it)).count());
    let rest: Vec<_> =
        rest.iter().map(|step| Wildcard::new(step, pattern)).collect::<Result<_, _>>()?;
    for entry in objects.list(&folder.join("/")) {
        let (name, object) = entry.cannot(action)?;
        if matches(&rest, &name.split('/').collect::<Vec<_>>()) {
            found.push(file(object));
        }
    }
    Ok(found)
}

/// Whether `steps` lead to the object at `names`, or to a folder in which it is visible.
fn matches(steps: &[Wildcard], names: &[&str]) -> bool {
    let is_visible = |name: &&str| !name.starts_with('.');
    match (steps, names) {
        ([], _) => names.iter().all(is_visible),
        (_, []) => false,
        ([step, rest @ ..], [name, deeper @ ..]) if step.is_recursive() => {
            matches(rest, names) || (is_visible(name) && matches(steps, deeper))
        }
        ([step, rest @ ..], [name, deeper @ ..]) => step.matches(name) && matches(rest, deeper),
    }
}
