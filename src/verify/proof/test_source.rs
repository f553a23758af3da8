//! Finds a test in the changed files, and says what the change did to its text.
//!
//! The runs decide what a change is worth. The text only tells apart what they cannot, such as
//! which test of a package that no longer builds is the changed one.

use std::collections::HashSet;

use similar::{ChangeTag, TextDiff};

use super::sides::{Change, SplitFile};
use crate::platform::text::Cut;
use crate::verify::results::{Extent, TestResult};

const MOST_LINES_QUOTED: usize = 6;
const WIDEST_QUOTE: usize = 200;
/// How lines start that keep a test from checking anything.
const SWITCHES_OFF: &[&str] = &[
    "return",
    "pass",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "@skip",
    "pytest.skip",
    "pytestmark",
    "self.skipTest",
    "t.Skip",
    "this.skip",
    "#[ignore",
    "#[should_panic",
    "@Disabled",
    "@Ignore",
    "addopts",
];
const IMPORTS: &[&str] = &["import ", "from ", "use ", "using ", "require ", "#include "];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Unchanged,
    Rewritten,
    /// It lost lines or gained a way out, and checks nothing new.
    Emptied,
}

impl Change {
    /// The changed files whose test side may hold the test.
    pub fn files_of<'a>(&'a self, test: &'a TestResult) -> impl Iterator<Item = &'a SplitFile> {
        self.test_side().filter(move |file| match &test.file {
            _ if test.extent == Extent::Suite => true,
            Some(path) => *path == file.path(),
            None => file.tests.iter().any(|text| holds_word(text, &test.name)),
        })
    }

    pub fn edit_of(&self, test: &TestResult) -> Edit {
        let (removed, added) = self.changed_lines(test, &test.name);
        let is_idle = |line: &String| switches_off(line) || is_comment(line);
        if removed.is_empty() && added.is_empty() {
            Edit::Unchanged
        } else if added.iter().all(is_idle) {
            Edit::Emptied
        } else {
            Edit::Rewritten
        }
    }

    /// Whether the file changed outside these tests too, where it can affect any other.
    pub fn changes_more_than(&self, file: &SplitFile, tests: &[&TestResult]) -> bool {
        let mut inside = HashSet::new();
        for test in tests {
            let (removed, added) = self.changed_lines(test, &test.name);
            inside.extend(removed.into_iter().chain(added));
        }
        let (removed, added) = differences(&file.tests[0], &file.tests[1]);
        let mut lines = removed.iter().chain(&added);
        lines.any(|line| !inside.contains(line) && matters(line))
    }

    /// The lines that went and came: in the test, else in its file, else in any older file of the
    /// test side. `old_name` is for a test that was renamed.
    pub fn quote(
        &self,
        test: &TestResult,
        old_name: &str,
        is_shown: impl Fn(&SplitFile) -> bool,
    ) -> [String; 2] {
        let of_file = |file: &SplitFile| differences(&file.tests[0], &file.tests[1]);
        let files = self.files_of(test).chain(self.test_side());
        let files = files.filter(|file| !file.tests[0].is_empty() && is_shown(file));
        let mut places = [self.changed_lines(test, old_name)].into_iter().chain(files.map(of_file));
        let (old, new) =
            places.find(|(old, new)| !old.is_empty() || !new.is_empty()).unwrap_or_default();
        [old, new].map(|lines| {
            let shown = lines.iter().take(MOST_LINES_QUOTED);
            let mut shown: Vec<_> = shown.map(|it| it.abridged_to_chars(WIDEST_QUOTE)).collect();
            shown.extend((lines.len() > MOST_LINES_QUOTED).then(|| "…".to_owned()));
            shown.join("\n")
        })
    }

    fn changed_lines(&self, test: &TestResult, old_name: &str) -> (Vec<String>, Vec<String>) {
        let text = |side: usize, name: &str| -> String {
            let texts = self.files_of(test).map(|file| &file.tests[side]);
            match test.extent {
                Extent::Test => texts.map(|text| definitions(text, name)).collect(),
                Extent::Group | Extent::Suite => texts.cloned().collect(),
            }
        };
        differences(&text(0, old_name), &text(1, &test.name))
    }
}

/// Whether `after` lacks something of `before`, or switches something off.
pub fn takes_away(before: &str, after: &str) -> bool {
    let (removed, added) = differences(before, after);
    // A new helper may well return a value.
    let is_way_out = |line: &String| switches_off(line) && !line.starts_with("return ");
    removed.iter().any(|line| matters(line)) || added.iter().any(is_way_out)
}

fn matters(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
        && !is_comment(line)
        && !IMPORTS.iter().any(|start| line.starts_with(start))
        && !line.contains("= require(")
}

pub fn holds_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |(at, _): (usize, &str)| {
        !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
    };
    !word.is_empty() && text.match_indices(word).any(stands_alone)
}

/// Each block that starts on a line with the name, with the decorators above it.
fn definitions(text: &str, name: &str) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut found = String::new();
    let mut at = 0;
    while at < lines.len() {
        let head = lines[at];
        at += 1;
        if !holds_word(head, name) || is_comment(head.trim()) {
            continue;
        }
        let is_decorator = |line: &&&str| ["@", "#["].iter().any(|it| line.trim().starts_with(it));
        let is_inside = |line: &&&str| {
            depth(line) > depth(head)
                || depth(line) == depth(head) && line.trim().starts_with([')', '{', '}', ']'])
        };
        let first = at - 1 - lines[..at - 1].iter().rev().take_while(is_decorator).count();
        at += lines[at..].iter().take_while(is_inside).count();
        found.extend(lines[first..at].iter().flat_map(|line| [line, "\n"]));
    }
    found
}

/// The lines that went and those that came, whatever their indentation and line ends.
fn differences(before: &str, after: &str) -> (Vec<String>, Vec<String>) {
    let [before, after] = [before, after].map(|text| {
        text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>()
    });
    let diff = TextDiff::from_slices(&before, &after);
    let lines = |tag| {
        let changes = diff.iter_all_changes().filter(|change| change.tag() == tag);
        changes.map(|change| change.value().to_owned()).collect()
    };
    (lines(ChangeTag::Delete), lines(ChangeTag::Insert))
}

fn switches_off(line: &str) -> bool {
    SWITCHES_OFF.iter().any(|start| match line.strip_prefix(start) {
        Some(rest) if start.chars().all(char::is_alphabetic) => {
            !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        }
        rest => rest.is_some(),
    })
}

pub fn is_comment(line: &str) -> bool {
    ["# ", "//", "/*", "* "].iter().any(|start| line.starts_with(start))
}
