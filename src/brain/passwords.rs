//! Hides the passwords that source code spells out, as in `password = "…"`.
//!
//! Only the brain does this. It is a guess, and the agent could not edit a line that was hidden
//! from it; the brain's clients may have no other way to the files, and edit nothing through it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::policy::REDACTION_MARKER;

const SHORTEST_TOKEN: usize = 8;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(?i-u:(pass(?:word|wd|phrase)|secret|token|(?:api|secret|access|private)[_-]?key))";
    // A space before a lone colon makes it the end of `shown ? "password" : "text"`.
    let sign = r#"["']?\]?(?::|(?::[ \t]*[A-Za-z&' ]{1,16})?[ \t]*(?::=|=>|={1,3}))[ \t]*"#;
    let literal = r#"[bru]?(?:"([^" \t\r\n]{4,})"|'([^' \t\r\n]{4,})')"#;
    Regex::new(&format!("{name}{sign}{literal}")).expect("the pattern is valid")
});

/// The number of lines never changes.
pub fn hide(text: &str) -> Cow<'_, str> {
    ASSIGNMENT.replace_all(text, |found: &Captures| {
        let whole = &found[0];
        match found.get(2).or(found.get(3)).filter(|it| is_secret(&found[1], it.as_str())) {
            Some(value) => {
                let (before, quote) = whole.split_at(whole.len() - 1);
                format!("{}{REDACTION_MARKER}{quote}", &before[..before.len() - value.len()])
            }
            None => whole.to_owned(),
        }
    })
}

pub fn hide_within(value: &mut Value) {
    match value {
        Value::String(text) => *text = hide(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(hide_within),
        Value::Object(fields) => fields.values_mut().for_each(hide_within),
        _ => {}
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_template = value.starts_with(['{', '<']) || value.contains("${");
    let is_variable =
        value.contains('_') && value.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    // A parser's tokens are words.
    let is_word = name.eq_ignore_ascii_case("token")
        && (value.len() < SHORTEST_TOKEN || !value.bytes().any(|it| it.is_ascii_digit()));
    !(is_template || is_variable || is_word || value.eq_ignore_ascii_case(name))
}
