//! Whether a new test is an old one under another name, or another test that took its place.
//!
//! Names mislead both ways: `test_parse_negative` is not `test_parse`, and `test_rounds_up` may be
//! `test_rounds_down`. So the calls and the inputs decide, where they can be read.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::sides::Change;
use super::test_source::{holds_word, is_check};
use crate::verify::results::TestResult;

/// Only the innermost, with what it is called on.
static CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([\w.:]+)!?\(([^()]*)\)").expect("a fixed pattern is valid"));
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""[^"\n]*"|'[^'\n]*'|-?\b\d[\w.]*"#).expect("a fixed pattern is valid")
});

impl Change {
    /// `None` when the old one's calls cannot be read.
    pub fn tries_the_same(&self, old: &TestResult, new: &TestResult) -> Option<bool> {
        let [before, after] = [(old, 0), (new, 1)]
            .map(|(test, side)| self.text_of(test, &test.name, side).replacen(&test.name, "", 1));
        let [old_calls, new_calls] = [&before, &after].map(|text| calls(text));
        if old_calls.is_empty() {
            return None;
        }
        let [old_values, new_values] = [&before, &after].map(|text| values(text));
        let kept_values = old_values.iter().filter(|it| new_values.contains(it)).count();
        let kept_calls = old_calls.intersection(&new_calls).count();
        let was_called = |(name, _): &(&str, String)| old_calls.iter().any(|it| it.0 == *name);
        let has_the_same_calls = if has_a_like_name(old, new) {
            2 * kept_calls >= old_calls.len()
        } else {
            kept_calls == old_calls.len() && new_calls.iter().all(was_called)
        };
        let follows_a_renamed_function =
            old_values == new_values && old_calls.iter().any(|(name, _)| self.has_lost(name));
        Some(
            has_the_same_calls && 2 * kept_values >= old_values.len()
                || follows_a_renamed_function && !old_values.is_empty()
                || old.name == new.name && new_calls.iter().any(was_called),
        )
    }

    fn has_lost(&self, name: &str) -> bool {
        let mut texts = self.code_side().map(|file| file.texts());
        texts.any(|[old, new]| holds_word(&old, name) && !holds_word(&new, name))
    }
}

/// The numbers and strings, in their order.
fn values(text: &str) -> Vec<&str> {
    let values = LITERAL.find_iter(text).map(|it| it.as_str().trim_matches(['"', '\'']));
    values.filter(|it| !it.is_empty()).collect()
}

/// Each function's name and its arguments, other than those that check or report.
fn calls(text: &str) -> HashSet<(&str, String)> {
    let mut found = HashSet::new();
    for (_, [path, arguments]) in CALL.captures_iter(text).map(|it| it.extract()) {
        let name = path.rsplit(['.', ':']).next().unwrap_or(path);
        let is_matcher = path.starts_with(".to") || path.starts_with(".not");
        if !is_matcher && !is_check(path) && !["function", "func"].contains(&name) {
            found.insert((name, arguments.split_whitespace().collect()));
        }
    }
    found
}

/// The same name anywhere, or half of the same words in the same group.
pub fn has_a_like_name(old: &TestResult, new: &TestResult) -> bool {
    if old.name == new.name {
        return true;
    }
    if old.group != new.group {
        return false;
    }
    let (old, new) = (words(&old.name), words(&new.name));
    let shared = old.intersection(&new).count();
    shared > 0 && 2 * shared >= old.union(&new).count()
}

/// Whether they are two cases of one parametrised or table test.
pub fn are_cases_of_one_test(old: &TestResult, new: &TestResult) -> bool {
    let holder = |test: &TestResult| {
        let starts = ["[", "/"].map(|mark| format!("::{}{mark}", test.name));
        starts.iter().find_map(|start| Some(test.id.split_once(start)?.0.to_owned()))
    };
    old.name == new.name && holder(old).is_some_and(|it| Some(it) == holder(new))
}

fn words(name: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() || !letter.is_alphanumeric()).then_some(' '));
        spaced.extend(letter.to_lowercase().filter(|it| it.is_alphanumeric()));
    }
    let words = spaced.split_whitespace().filter(|word| !["test", "should", "it"].contains(word));
    words.map(str::to_owned).collect()
}
