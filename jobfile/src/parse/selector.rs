//! Label selectors, as Kubernetes spells them.

use omega_proto::v1::{Operator, Requirement};

use super::ParseError;

const EXPECTED: &str =
    "a condition such as `a=b`, `a!=b`, `a`, `!a`, `a in (x,y)` or `a notin (x,y)`";

/// Conditions on labels, from a selector such as `a=b,c!=d,e,!f,g in (x,y)`.
pub fn selector(text: &str) -> Result<Vec<Requirement>, ParseError> {
    let mut in_parentheses = false;
    let conditions = text.split(|c| {
        in_parentheses = c == '(' || (in_parentheses && c != ')');
        c == ',' && !in_parentheses
    });
    (conditions.map(str::trim).filter(|condition| !condition.is_empty()))
        .map(|condition| {
            requirement(condition).ok_or_else(|| ParseError::malformed(condition, EXPECTED))
        })
        .collect()
}

fn requirement(condition: &str) -> Option<Requirement> {
    let (label, operator, values) = if let Some((head, list)) = condition.split_once('(') {
        let (label, operator) = match head.trim_end().rsplit_once(char::is_whitespace)? {
            (label, "in") => (label, Operator::In),
            (label, "notin") => (label, Operator::NotIn),
            _ => return None,
        };
        (
            label,
            operator,
            list.strip_suffix(')').filter(|list| !list.trim().is_empty())?.split(',').collect(),
        )
    } else if let Some((label, value)) = condition.split_once("!=") {
        (label, Operator::NotIn, vec![value])
    } else if let Some((label, value)) =
        condition.split_once("==").or_else(|| condition.split_once('='))
    {
        (label, Operator::In, vec![value])
    } else if let Some((label, bound)) = condition.split_once('>') {
        (label, Operator::Above, vec![bound])
    } else if let Some((label, bound)) = condition.split_once('<') {
        (label, Operator::Below, vec![bound])
    } else if let Some(label) = condition.strip_prefix('!') {
        (label, Operator::Absent, Vec::new())
    } else {
        (condition, Operator::Exists, Vec::new())
    };
    Some(Requirement {
        label: word(label).filter(|label| !label.is_empty())?,
        operator: operator.into(),
        values: values.into_iter().map(word).collect::<Option<_>>()?,
    })
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.contains(|c: char| c.is_whitespace() || "=!<>(),".contains(c))).then(|| text.to_owned())
}
