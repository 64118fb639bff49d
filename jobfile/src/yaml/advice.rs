//! Turns a syntax error into something that its author can act on.

use granit_parser::{ErrorKind, ScanError};

use crate::Problem;

/// Finds what was pasted from elsewhere on a line or the one above. The parser takes such text
/// for a plain value, and fails later for a reason that seems unrelated.
pub(super) fn foreign_text(text: &str, line: usize) -> Option<Problem> {
    text.lines().take(line).skip(line.saturating_sub(2)).find_map(|line| {
        let (cause, advice) = if line.contains('\u{a0}') {
            ("there is a no-break space here or just above", "replace it with a plain space")
        } else if line.starts_with("```") {
            ("there is a Markdown fence here or just above", "remove it")
        } else if line.trim_start().starts_with("//") {
            ("there is a `//` comment here or just above", "start comments with `#`")
        } else {
            return None;
        };
        Some(Problem::Syntax { cause: cause.into(), advice })
    })
}

/// What the parser found. Only one kind of error quotes the text, which `discreet` forbids.
pub(super) fn syntax(error: &ScanError, discreet: bool) -> Problem {
    let (cause, advice) = match error.kind() {
        ErrorKind::UnexpectedCharacter { .. } if discreet => {
            ("unexpected character".into(), "put the value in quotes")
        }
        kind => (error.info(), cure(kind)),
    };
    Problem::Syntax { cause, advice }
}

/// The usual cure for each syntax error.
fn cure(kind: &ErrorKind) -> &'static str {
    use ErrorKind::*;
    match kind {
        TabNotAllowed
        | TabInBlockIndentation
        | TabInIndentation
        | TabInPlainScalar
        | TabAtBlockScalarStart => "indent with spaces",
        UnknownAnchor | MissingAnchorOrAliasName => {
            "put a value that starts with `*` or `&` in quotes, or define the anchor earlier in this document"
        }
        UnexpectedCharacter { character: '@' } => "put a value that starts with `@` in quotes",
        MappingValueNotAllowed | InvalidColonPlacement => {
            "check the indentation, and put a value that holds `: ` in quotes"
        }
        ExpectedDocumentStart => "put `---` between documents, or make them one JSON list",
        UnknownQuotedScalarEscape => "double the backslash, or use single quotes",
        InvalidTrailingSingleQuotedScalar | InvalidTrailingDoubleQuotedScalar => {
            "put the whole value in quotes of the other kind"
        }
        _ => "check the indentation, quotes and brackets here and just above",
    }
}
