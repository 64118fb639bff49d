//! Writes a document as YAML that reads back as the same tree.

use std::fmt::Write;

use super::{Node, Value};

/// A list or a map that is longer than this gets a line for each item.
const WIDTH: usize = 72;
const INDENT: &str = "  ";

pub(crate) fn print(root: &Node) -> String {
    block(&root.value).into_iter().map(|line| line + "\n").collect()
}

fn block(value: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    match value {
        Value::Map(entries) => {
            for entry in entries.iter() {
                let (key, (head, body)) = (scalar(&entry.key), nested(&entry.node.value));
                lines.push(format!("{key}: {head}").trim_end().into());
                lines.extend(indented(body));
            }
        }
        Value::List(items) => {
            for (head, mut body) in items.iter().map(|item| nested(&item.value)) {
                lines.push(format!("- {}", if head.is_empty() { body.remove(0) } else { head }));
                lines.extend(indented(body));
            }
        }
        Value::Null | Value::Text(_) => lines.push(flow(value)),
    }
    lines
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| if line.is_empty() { line } else { format!("{INDENT}{line}") })
}

/// What follows a key or a dash on its own line, and the lines beneath.
fn nested(value: &Value) -> (String, Vec<String>) {
    match value {
        Value::Text(text) if is_lines(text) => {
            let head = if text.ends_with('\n') { "|" } else { "|-" };
            (head.into(), text.lines().map(Into::into).collect())
        }
        Value::List(_) | Value::Map(_) if flow(value).len() > WIDTH => {
            (String::new(), block(value))
        }
        _ => (flow(value), Vec::new()),
    }
}

fn is_lines(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.contains('\n')
        && !body.starts_with(char::is_whitespace)
        && !body.ends_with(char::is_whitespace)
        && body.chars().all(|c| c == '\n' || is_printable(c))
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn flow(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Text(text) => scalar(text),
        Value::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| flow(&it.value))).join(", "))
        }
        Value::Map(entries) => {
            let pairs =
                entries.iter().map(|it| format!("{}: {}", scalar(&it.key), flow(&it.node.value)));
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@%+".contains(c))
        && text
            .trim_start_matches('-')
            .starts_with(|c: char| c.is_ascii_alphanumeric() || "/_".contains(c))
        && !text.starts_with("---")
        && !text.ends_with(':')
        && !text.eq_ignore_ascii_case("null");
    if is_plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => quoted.extend(c.escape_default()),
            _ if is_printable(c) => quoted.push(c),
            _ => _ = write!(quoted, "\\u{:04x}", u32::from(c)),
        }
    }
    quoted + "\""
}
