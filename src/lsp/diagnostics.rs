//! The errors that a server reports, and which of them an edit caused.

use serde_json::Value;

use crate::platform::text::Cut;

/// Errors kept for one file.
pub(super) const MAX_ERRORS: usize = 5000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub line: usize,
    pub message: String,
}

impl Diagnostic {
    fn new(line: u64, message: &Value) -> Option<Self> {
        let message = message.as_str()?.lines().next()?.first_chars(200).to_owned();
        Some(Self { line: (line as usize).max(1), message })
    }
}

pub(super) fn errors_among(diagnostics: &Value) -> Vec<Diagnostic> {
    let all = diagnostics.as_array().into_iter().flatten();
    let errors = all.filter(|it| it["severity"].as_u64().is_none_or(|severity| severity == 1));
    let read = |it: &Value| {
        Diagnostic::new(it["range"]["start"]["line"].as_u64()?.saturating_add(1), &it["message"])
    };
    errors.filter_map(read).take(MAX_ERRORS).collect()
}

/// The same from TypeScript's own protocol, whose lines count from 1.
pub(super) fn errors_of_tsserver(diagnostics: &[Value]) -> Vec<Diagnostic> {
    let errors = diagnostics.iter().filter(|it| it["category"] == "error");
    let read = |it: &Value| Diagnostic::new(it["start"]["line"].as_u64()?, &it["text"]);
    errors.filter_map(read).take(MAX_ERRORS).collect()
}

/// An edit moves lines, so an error is known by its message and the text of its line, and
/// failing that by its message alone.
pub(super) fn newly_found(
    before: (&str, Vec<Diagnostic>),
    after: (&str, Vec<Diagnostic>),
) -> Vec<Diagnostic> {
    fn with_lines((text, errors): (&str, Vec<Diagnostic>)) -> Vec<(&str, Diagnostic)> {
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        errors
            .into_iter()
            .map(|error| (lines.get(error.line - 1).copied().unwrap_or_default(), error))
            .collect()
    }
    let (mut old, mut new) = (with_lines(before), with_lines(after));
    for lines_must_agree in [true, false] {
        new.retain(|(line, error)| {
            let is_same = |(old_line, old): &(&str, Diagnostic)| {
                old.message == error.message && (old_line == line || !lines_must_agree)
            };
            old.iter().position(is_same).map(|at| old.swap_remove(at)).is_none()
        });
    }
    new.into_iter().map(|(_, error)| error).collect()
}
