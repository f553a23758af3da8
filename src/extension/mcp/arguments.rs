//! Finds the keys that people write out among a server's arguments.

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

/// For people. A variable's name is no secret, so it stays.
pub(super) fn shown(words: &[String]) -> String {
    let hide = |(word, key): (&str, Option<&str>)| match key {
        Some(key) if !key.starts_with("${") || key.contains(":-") => {
            format!("{}{REDACTION_MARKER}", &word[..word.len() - key.len()])
        }
        _ => word.to_owned(),
    };
    with_keys(words).map(hide).collect::<Vec<_>>().join(" ")
}
