//! What an edit broke, as far as a parser or a language server can tell.

use std::fmt::Write;
use std::path::Path;

use crate::index::{self, Language};
use crate::lsp::Verdict;
use crate::platform::text::Cut;
use crate::session::Session;

const SHOWN_DIAGNOSTICS: usize = 10;
/// Parsing more than this would hold up the edit's result.
const MAX_CHECKED_BYTES: usize = 2 << 20;

/// Lines to add to an edit's result.
pub(super) fn findings(session: &Session, path: &Path, before: &str, after: &str) -> String {
    let mut report = String::new();
    if after.len() > MAX_CHECKED_BYTES {
        return report;
    }
    if session.project.settings.editor.syntax_check
        && let Some((line, message)) = new_syntax_error(path, before, after)
    {
        let _ = write!(report, "\nWarning: this made a syntax error at line {line}: {message}");
        for (text, number) in after.lines().zip(1..).skip(line.saturating_sub(2)).take(3) {
            let _ = write!(report, "\n{number}\t{}", text.first_bytes(200));
        }
    }
    match session.language_servers().map(|servers| servers.check_edit(path, before, after)) {
        None | Some(Verdict::Unchecked) => {}
        Some(Verdict::Unknown(cause)) => report += &format!("\nDiagnostics: unknown, {cause}."),
        Some(Verdict::NewErrors(errors)) if errors.is_empty() => {
            report += "\nDiagnostics: no new errors."
        }
        Some(Verdict::NewErrors(errors)) => {
            let _ = write!(report, "\nDiagnostics: {} new in this file, by line:", errors.len());
            for error in errors.iter().take(SHOWN_DIAGNOSTICS) {
                let _ = write!(report, "\n{}: {}", error.line, error.message);
            }
        }
    }
    report
}

/// Grammars trail their languages, so only what the old text did not have counts.
fn new_syntax_error(path: &Path, before: &str, after: &str) -> Option<(usize, String)> {
    if path.extension().is_some_and(|extension| extension == "json") {
        // A file that was not strict JSON before may well allow comments.
        let parse = serde_json::from_str::<serde::de::IgnoredAny>;
        let error = parse(before).ok().and(parse(after).err())?;
        return Some((error.line(), error.to_string().split(" at line").next()?.to_owned()));
    }
    let errors = syntax_errors(path, after);
    errors.first()?;
    let old_errors = syntax_errors(path, before);
    let source = |text, line: usize| str::lines(text).nth(line.saturating_sub(1)).map(str::trim);
    let old_lines: Vec<_> = old_errors.iter().map(|(line, _)| source(before, *line)).collect();
    let first_new = errors.iter().find(|(line, _)| !old_lines.contains(&source(after, *line)));
    first_new.or(errors.last()).filter(|_| errors.len() > old_errors.len()).cloned()
}

fn syntax_errors(path: &Path, text: &str) -> Vec<(usize, String)> {
    let parsed =
        index::syntax_errors(path, text).into_iter().map(|error| (error.line, error.message));
    let mut errors: Vec<_> = parsed.collect();
    if errors.is_empty() && Language::of(path, text) == Some(Language::Python) {
        errors.extend(bad_indent(text).map(|(line, message)| (line, message.to_owned())));
    }
    errors
}

/// Python's grammar in tree-sitter accepts the wrong indentation that Python itself rejects.
fn bad_indent(text: &str) -> Option<(usize, &'static str)> {
    let (mut levels, mut opens_block) = (vec![""], false);
    let (mut depth, mut quote, mut continues) = (0_usize, None::<&str>, false);
    for (line, number) in text.lines().zip(1..) {
        let mut rest = line.trim_start_matches([' ', '\t', '\u{c}']);
        if depth == 0 && quote.is_none() && !continues {
            if rest.is_empty() || rest.starts_with('#') {
                continue;
            }
            let (indent, level) =
                (line[..line.len() - rest.len()].trim_start_matches('\u{c}'), *levels.last()?);
            match (indent.len() > level.len(), opens_block) {
                (true, true) => levels.push(indent),
                (true, false) => return Some((number, "unexpected indent")),
                (false, true) => return Some((number, "expected an indented block")),
                (false, false) => match levels.iter().position(|outer| *outer == indent) {
                    Some(outer) => levels.truncate(outer + 1),
                    None => return Some((number, "the indent matches no outer level")),
                },
            }
        }
        continues = false;
        while let Some(next) = rest.chars().next() {
            let mut length = next.len_utf8();
            match (quote, next) {
                (_, '\\') => {
                    continues = rest.len() == 1;
                    length += rest[1..].chars().next().map_or(0, char::len_utf8);
                }
                (Some(closer), _) if rest.starts_with(closer) => {
                    (quote, length) = (None, closer.len())
                }
                (Some(_), _) => {}
                (None, '#') => break,
                (None, '"' | '\'') => {
                    quote = ["\"\"\"", "'''", "\"", "'"]
                        .into_iter()
                        .find(|opener| rest.starts_with(opener));
                    length = quote?.len();
                }
                (None, '(' | '[' | '{') => depth += 1,
                (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
                (None, _) => {}
            }
            opens_block = if next.is_whitespace() { opens_block } else { next == ':' };
            rest = &rest[length..];
        }
        // Only an f-string's field can carry a plain string over a line, and those are not followed.
        if quote.is_some_and(|quote| quote.len() == 1) && !continues {
            return None;
        }
    }
    opens_block.then(|| (text.lines().count(), "expected an indented block"))
}

#[cfg(test)]
mod tests {
    use super::bad_indent;

    #[test]
    fn python_indentation_is_judged_as_python_does() {
        let line = |text| bad_indent(text).map(|(line, _)| line);
        assert_eq!(line("def f():\nreturn 1\n"), Some(2));
        assert_eq!(line("a = 1\n  b = 2\n"), Some(2));
        assert_eq!(line("if a:\n    b\n  c\n"), Some(3));
        assert_eq!(line("if a:\n    b\n\tc\n"), Some(3));
        assert_eq!(
            line("if a: # b\n  '''x:\ny'''\n      # z\n  c = {1:\n2} + \\\n3\nd = '\\':'\n"),
            None
        );
    }
}
