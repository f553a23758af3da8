//! Finds the keys that people write out among a server's arguments.

use serde_json::Value;

use crate::policy::REDACTION_MARKER;

/// How the name of an option, variable or header ends when its value is a key. `--key-file` and
/// `--auth-mode` are followed by none.
const ENDINGS: [&str; 7] =
    ["token", "key", "secret", "password", "passwd", "auth", "authorization"];

/// The key that is the end of `word`, which comes after `before`.
fn key_in<'a>(before: &str, word: &'a str) -> Option<&'a str> {
    let names_a_key = |name: &str| {
        let name = name.to_ascii_lowercase();
        ENDINGS.iter().any(|end| name.ends_with(end))
    };
    let is_option = before.starts_with('-') && !before.contains('=') && names_a_key(before);
    let value = match is_option && !word.starts_with("--") {
        true => word,
        false => {
            let mut marks = word.match_indices(['=', ':']);
            &word[marks.find(|(at, _)| names_a_key(&word[..*at]))?.0 + 1..]
        }
    };
    Some(value.trim_start().trim_start_matches("Bearer ")).filter(|value| !value.is_empty())
}

/// Each argument with the key that it ends in.
pub(super) fn with_keys(words: &[String]) -> impl Iterator<Item = (&str, Option<&str>)> {
    let befores = std::iter::once("").chain(words.iter().map(String::as_str));
    befores.zip(words).map(|(before, word)| (word.as_str(), key_in(before, word)))
}

pub(super) fn shown(words: &[String]) -> String {
    with_keys(words).map(|(word, key)| hide(word, key)).collect::<Vec<_>>().join(" ")
}

/// An entry of `.mcp.json`, for people.
pub fn without_keys(entry: &Value) -> Value {
    let mut entry = entry.clone();
    let mut before = String::new();
    for word in entry.get_mut("args").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::String(word) = word {
            let hidden = hide(word, key_in(&before, word));
            before = std::mem::replace(word, hidden);
        }
    }
    for part in ["env", "headers"] {
        for (name, value) in
            entry.get_mut(part).and_then(Value::as_object_mut).into_iter().flatten()
        {
            if let Value::String(value) = value {
                *value = hide(value, key_in(&format!("--{name}"), value));
            }
        }
    }
    entry
}

/// A variable's name is no secret, so it stays.
fn hide(word: &str, key: Option<&str>) -> String {
    match key {
        Some(key) if !key.starts_with("${") || key.contains(":-") => {
            format!("{}{REDACTION_MARKER}", &word[..word.len() - key.len()])
        }
        _ => word.to_owned(),
    }
}
