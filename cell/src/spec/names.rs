//! What names may look like.

use omega_proto::v1::Error;

use super::require;

/// The namespace that an empty one stands for.
pub fn namespace_or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

fn is_label(text: &str) -> bool {
    let allowed = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-';
    (1..=63).contains(&text.len())
        && text.bytes().all(allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// A DNS label, as namespaces and ports have.
pub fn check_label(field: &str, text: &str) -> Result<(), Error> {
    require!(
        is_label(text),
        field,
        "{text:?} is not a valid name: use 1 to 63 lower-case letters, digits and '-', with no '-' at either end"
    );
    Ok(())
}

/// A DNS name, as jobs, nodes, schedulers and tokens have.
pub(crate) fn check_name(field: &str, text: &str) -> Result<(), Error> {
    require!(!text.is_empty(), field, "a name is needed");
    require!(
        text.len() <= 253 && text.split('.').all(is_label),
        field,
        "{text:?} is not a valid name: use lower-case letters, digits, '-' and '.', with a letter or digit at \
         each end, at most 63 between dots and 253 in all"
    );
    Ok(())
}

/// The name of a label, a taint or a custom resource, such as `zone` or `example.com/fpga`.
pub(super) fn check_key(field: &str, text: &str) -> Result<(), Error> {
    require!(
        !text.is_empty() && is_plain(text),
        field,
        "{text:?} is not a valid key: use 1 to 317 letters, digits, '-', '_', '.' and '/'"
    );
    Ok(())
}

/// The value of a label or a taint. It may be empty.
pub(super) fn check_value(field: &str, text: &str) -> Result<(), Error> {
    require!(
        is_plain(text),
        field,
        "{text:?} is not a valid value: use up to 317 letters, digits, '-', '_', '.' and '/'"
    );
    Ok(())
}

/// As long as Kubernetes allows: a DNS name, a slash and a label.
fn is_plain(text: &str) -> bool {
    text.len() <= 317 && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_./".contains(&c))
}

/// The name or the number of a Unix user.
pub(crate) fn check_unix_user(field: &str, text: &str) -> Result<(), Error> {
    let allowed = |c: u8| c.is_ascii_alphanumeric() || b"-_.@".contains(&c);
    require!(
        text.len() <= 64 && text.bytes().all(allowed) && !text.starts_with(['-', '.']),
        field,
        "{text:?} is not a Unix user: use up to 64 letters, digits, '-', '_', '.' and '@', with no '-' or '.' first"
    );
    Ok(())
}
