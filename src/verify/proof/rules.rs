//! What the user asked for and allowed, and so whether a proof means "done".

use globset::{Glob, GlobMatcher};

use super::{Level, Proof};
use crate::config::RunSettings;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::verify::results::TestResult;

/// A task of only these words names no symptom.
const GENERAL: &str = "a again all an and any are broken bug bugs build can code do error errors \
    every everything fail failing fails failure failures find fix get go green in is issue issues \
    it make mend my our pass passes passing please problem problems project red remaining repair \
    repo run so that the them these they this to until unit what whatever work you be currently \
    does don ensure must needed not now of should some something still sure t there turn without \
    working wrong arregla \
    corrige el en errores fallan fallo fallos haz la las los pasen que todas todos";
const TESTS: &str = "test tests suite ci pytest specs pruebas";
/// With one of these, a task that names a test wants it to pass as it is.
const MUST_PASS: &str = "pass passes passing fail fails failing failed failure fix broken green red \
    arregla corrige falla pase pasen";
const MAY_CHANGE: &str = "adapt adjust change delete disable drop incorrect obsolete outdated remove \
    rename replace retire rewrite skip stale update actualiza borra cambia elimina";
/// After a negation, as in "do not touch the tests", these ask for nothing.
const EDITS: &str = "change changing edit editing modify modifying touch touching";
const NEGATIONS: &str = "not no never without don t sin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// "Make the tests pass"
    PassingTests,
    /// "Fix the bug". The failing tests are all that tells which.
    NoSymptom,
    Change,
    /// It says that behaviour must not change, so no test can show it.
    Refactoring,
    /// There is no task: somebody else's change is judged.
    Judgement,
}

impl Ask {
    fn of(task: &str) -> Self {
        let words = words(task);
        let is_general = |(at, word): (usize, &String)| {
            let is_forbidden = at > 0 && lists(NEGATIONS, &words[at - 1]) && lists(EDITS, word);
            lists(GENERAL, word) || lists(TESTS, word) || is_forbidden
        };
        if words.join(" ").contains("without changing behavio") {
            Self::Refactoring
        } else if !words.iter().enumerate().all(is_general) {
            Self::Change
        } else if words.iter().any(|word| lists(TESTS, word)) {
            Self::PassingTests
        } else {
            Self::NoSymptom
        }
    }

    pub fn owns_old_failures(self) -> bool {
        matches!(self, Self::PassingTests | Self::NoSymptom)
    }
}

#[derive(Clone)]
pub struct Rules {
    pub ask: Ask,
    /// The task, unless it wants the tests that it names left as they are.
    naming_tests: String,
    patterns: Vec<GlobMatcher>,
    require_proof: bool,
    allow_old_failures: bool,
}

impl Rules {
    pub fn new(task: Option<&str>, settings: &RunSettings) -> Result<Self, Problem> {
        let compile = |pattern: &String| {
            let glob = Glob::new(pattern).map_err(|error| {
                Problem::usage(format!("--may-change-tests {pattern:?}: {}", error.kind()))
            })?;
            Ok::<_, Problem>(glob.compile_matcher())
        };
        Ok(Self {
            ask: task.map_or(Ask::Judgement, Ask::of),
            naming_tests: task.filter(|task| lets_tests_change(task)).unwrap_or_default().into(),
            patterns: settings.may_change_tests.iter().map(compile).collect::<Result<_, _>>()?,
            require_proof: settings.require_proof,
            allow_old_failures: settings.allow_old_failures,
        })
    }

    /// Whether a person has given leave to retire or rewrite it. `files` may hold it.
    pub fn may_change(&self, test: &TestResult, files: &[String]) -> bool {
        let file_names = files.iter().filter_map(|file| file.rsplit('/').next());
        let mut names = vec![test.id.as_str(), &test.name];
        names.extend(files.iter().map(String::as_str).chain(file_names));
        let matches = |pattern: &GlobMatcher, name: &str| {
            let written = pattern.glob().glob();
            let folder = format!("{}/", written.trim_end_matches('/'));
            pattern.is_match(name) || written == name || name.starts_with(&folder)
        };
        // A name such as "adds" is in many a task by chance.
        let is_telling = |name: &str| !name.chars().all(char::is_lowercase);
        names.iter().any(|name| {
            self.patterns.iter().any(|pattern| matches(pattern, name))
                || is_telling(name) && super::test_source::holds_word(&self.naming_tests, name)
        })
    }

    pub fn stop(&self, proof: &Proof) -> Stop {
        match proof.level {
            Level::Refuted => Stop::Refuted,
            Level::Proven if proof.preexisting.is_empty() => Stop::Done,
            Level::Proven if self.ask.owns_old_failures() => Stop::TestsFailed,
            Level::Proven if self.allow_old_failures => Stop::Done,
            Level::Proven => Stop::OldFailures,
            Level::Unproven | Level::None if proof.has_failing_tests() => Stop::TestsFailed,
            Level::Unproven if proof.unchecked.is_some() => Stop::Unverified,
            Level::Unproven if self.require_proof => Stop::Unproven,
            Level::Unproven => Stop::Done,
            Level::None if proof.changed_files == 0 && self.ask == Ask::Judgement => Stop::Done,
            Level::None if proof.tests_passed == 0 => Stop::NoTests,
            Level::None if self.ask == Ask::PassingTests => Stop::Done,
            Level::None => Stop::NoChange,
        }
    }
}

/// "test_sum is obsolete" does. "Make test_sum pass" and "do not change test_sum" do not.
fn lets_tests_change(task: &str) -> bool {
    let words = words(task);
    let asks_for_it = |at: &usize| lists(MAY_CHANGE, &words[*at]);
    let is_negated =
        |at: usize| words[at.saturating_sub(3)..at].iter().any(|word| lists(NEGATIONS, word));
    let verbs: Vec<usize> = (0..words.len()).filter(asks_for_it).collect();
    if verbs.is_empty() {
        return !words.iter().any(|word| lists(MUST_PASS, word) || lists(NEGATIONS, word));
    }
    !verbs.into_iter().any(is_negated)
}

fn words(task: &str) -> Vec<String> {
    let words = task.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_task_of_general_words_has_no_symptom() {
        for (task, ask) in [
            ("fix the bug", Ask::NoSymptom),
            ("Fix it.", Ask::NoSymptom),
            ("make the tests pass", Ask::PassingTests),
            ("Fix all failing tests, please!", Ask::PassingTests),
            ("Make sure the tests pass. Don't modify the tests.", Ask::PassingTests),
            ("There is a bug; find and fix it", Ask::NoSymptom),
            ("modify the tests", Ask::Change),
            ("get CI green", Ask::PassingTests),
            ("haz que pasen las pruebas", Ask::PassingTests),
            ("fix the bug in add", Ask::Change),
            ("make test_sum pass", Ask::Change),
            ("add tests", Ask::Change),
            ("split parse() without changing behaviour", Ask::Refactoring),
        ] {
            assert_eq!(Ask::of(task), ask, "{task}");
        }
    }

    #[test]
    fn naming_a_test_gives_leave_unless_it_is_to_pass() {
        for (task, expected) in [
            ("test_sum is obsolete", true),
            ("drop halve and test_halve", true),
            ("test_sum fails because it is outdated: update it", true),
            ("tidy up tests/test_calc.py", true),
            ("make test_sum pass", false),
            ("test_sum fails", false),
            ("fix add, but don't change test_sum", false),
            ("fix add without any change to test_calc.py", false),
        ] {
            assert_eq!(lets_tests_change(task), expected, "{task}");
        }
    }
}
