//! Replaces `$(NAME)` with a variable, by Kubernetes' rules.

use std::collections::BTreeMap;

/// `$$` gives `$`. An unknown name stays as it is, and a value is not looked into.
pub(super) fn expand(mut text: &str, variables: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        expanded.push_str(before);
        text = match reference {
            Some((name, rest)) => {
                expanded.push_str(variables.get(name).unwrap_or(&format!("$({name})")));
                rest
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    expanded + text
}

#[test]
fn only_known_references_are_replaced() {
    let variables =
        [("A", "1"), ("B", "$(A)")].map(|(name, value)| (name.into(), value.into())).into();
    for (text, expected) in [
        ("x$(A)y$(A)", "x1y1"),
        ("$(B)", "$(A)"),
        ("$(date) $() $A ${A} $", "$(date) $() $A ${A} $"),
        ("$$(A) $$$(A) $$$$", "$(A) $1 $$"),
        ("$(A $(A)) $(A", "$(A $(A)) $(A"),
    ] {
        assert_eq!(expand(text, &variables), expected, "{text}");
    }
}
