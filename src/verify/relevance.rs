//! Decides which of the failures that predate a run are the task's business.
//!
//! In doubt a failure counts, because leaving a wanted fix undone is the worse mistake.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::report::Failure;
use crate::index::words::{Term, parts, whole};

/// Words that say nothing about which code is meant, in English and Spanish.
const GENERIC: &str = "a again all an and any are assert be broken bug by can code def do does \
    error everything expected fail failure fix for from function get green has in is issue it \
    make me my no not now of on or pass please problem project py red repair repo repository \
    resolve return rs run self should so solve src suite test that the them there this to up we what \
    when why with work wrong you arregla arreglar corrige corregir de el en errores fallan \
    fallo fallos haz la las lo los pasen por favor prueba pruebas que un una y";

const MOST_WORDS: usize = 2000;

pub struct Relevance {
    before: Vec<Failure>,
    /// Names of the earlier failures that the task points at.
    named: BTreeSet<String>,
}

impl Relevance {
    pub fn new(task: &str, before: Vec<Failure>) -> Self {
        let named = named_by(task, &before).map(|failure| failure.name.clone()).collect();
        Self { before, named }
    }

    /// `changed` holds the stems of the files changed so far.
    pub fn concerns(&self, failure: &Failure, changed: &[String]) -> bool {
        let Some(earlier) = self.before.iter().find(|earlier| earlier.name == failure.name) else {
            return true;
        };
        let mentions_a_change = || {
            let own = words(&format!("{} {}", failure.name, failure.detail));
            changed.is_empty() || changed.iter().any(|stem| !words(stem).is_disjoint(&own))
        };
        self.named.contains(&failure.name)
            || steady(&earlier.detail) != steady(&failure.detail)
            || (self.named.is_empty() && mentions_a_change())
    }

    /// Before any change: whether the task points at other failures, and not at this one.
    pub fn passes_over(&self, failure: &Failure) -> bool {
        !self.named.is_empty() && !self.named.contains(&failure.name)
    }

    pub fn names_any(&self) -> bool {
        !self.named.is_empty()
    }
}

fn named_by<'a>(task: &str, failures: &'a [Failure]) -> impl Iterator<Item = &'a Failure> {
    let wanted = words(task);
    let lower = task.to_lowercase();
    let wants_all = wanted.is_empty()
        || ["all tests", "all the tests", "the tests pass", "failing tests", "test suite"]
            .iter()
            .any(|phrase| lower.contains(phrase));
    let shared: Vec<BTreeSet<Term>> = failures
        .iter()
        .map(|failure| &words(&format!("{} {}", failure.name, failure.detail)) & &wanted)
        .collect();
    // A word that every failure has, such as their module's name, tells none apart.
    let in_all = shared.iter().cloned().reduce(|a, b| &a & &b).unwrap_or_default();
    let some_stand_out = shared.iter().any(|own| own.len() > in_all.len());
    let least = if some_stand_out { in_all.len() + 1 } else { 1 };
    let pairs = failures.iter().zip(shared);
    pairs.filter(move |(_, own)| wants_all || own.len() >= least).map(|(failure, _)| failure)
}

fn words(text: &str) -> BTreeSet<Term> {
    let generic: BTreeSet<Term> = GENERIC.split_whitespace().map(whole).collect();
    let found = text.split(|c: char| !c.is_alphabetic()).map(singular_acronym).flat_map(parts);
    let terms = found.take(MOST_WORDS).filter(|part| part.len() > 1).map(whole);
    terms.filter(|term| !generic.contains(term)).collect()
}

/// `URLs` would otherwise be parted as `UR` and `Ls`.
fn singular_acronym(word: &str) -> &str {
    word.strip_suffix('s').filter(|rest| rest.ends_with(char::is_uppercase)).unwrap_or(word)
}

/// Without what differs between two equal failures: addresses, ids, times and line numbers.
fn steady(detail: &str) -> String {
    static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"0x[0-9a-fA-F]+|\d+\.\d+|\d+ ?m?s\b|:\d+|line \d+|\(\d+\)|/tmp\S*|note: .*|\s";
        Regex::new(pattern).expect("a fixed pattern is valid")
    });
    UNSTEADY.replace_all(detail, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(name: &str, detail: &str) -> Failure {
        Failure { name: name.into(), detail: detail.into() }
    }

    #[track_caller]
    fn check(task: &str, changed: &str, expected: [bool; 2]) {
        let before = [
            failure("test_calc.py::test_add", "1 != 3"),
            failure("test_calc.py::test_div", "zero"),
        ];
        let relevance = Relevance::new(task, before.to_vec());
        assert_eq!(before.map(|old| relevance.concerns(&old, &[changed.into()])), expected);
    }

    #[test]
    fn the_task_picks_among_old_failures() {
        check("fix the bug", "other", [true, true]);
        check("arregla el bug", "other", [true, true]);
        check("calc is broken", "other", [true, true]);
        check("add in calc gives the wrong sum", "calc", [true, false]);
        check("la suma da mal", "calc", [true, true]);
        check("print a banner", "banner", [false, false]);
    }

    #[test]
    fn an_acronym_is_a_word() {
        assert_eq!(words("HTTPServer URLs"), words("test_http_server_url"));
    }

    #[test]
    fn a_new_or_altered_failure_always_counts() {
        let relevance = Relevance::new("print a banner", vec![failure("old", "a.py:3 got 1")]);
        let changed = ["banner".to_owned()];
        assert!(relevance.concerns(&failure("new", ""), &changed));
        assert!(relevance.concerns(&failure("old", "a.py:3 got 2"), &changed));
        assert!(!relevance.concerns(&failure("old", "a.py:9 got 1"), &changed));
    }
}
