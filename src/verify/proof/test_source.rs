//! Finds a test in the changed files, and says what the change did to its text.
//!
//! The runs decide what a change is worth. The text only tells apart what they cannot, such as
//! which test of a package that no longer builds is the changed one.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::sides::{Change, SplitFile, Tree};
use crate::platform::text::Cut;
use crate::verify::results::{Extent, TestResult};
use crate::workspace::file_change::Version;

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
/// Parts of the lines that check something, in lower case.
const CHECKS: &[&str] = &[
    "assert", "check", "expect", "must", "panic!", "raise", "require.", "should", "throw",
    "verify", ".fail", "t.error", "t.fatal",
];
const IMPORTS: &[&str] = &["import ", "from ", "use ", "using ", "require ", "#include "];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Unchanged,
    Rewritten,
    /// It only lost lines, such as a row of a table or an argument, and none of them is a check.
    Shortened,
    /// It lost a check or gained a way out, and checks nothing new.
    Emptied,
}

pub enum Reach {
    Nothing,
    File,
    /// It patches something, or alters a helper's check, which other files may share.
    Suite,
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
        let (mut removed, mut added) = self.changed_lines(test, &test.name);
        // What a Go example expects is a comment.
        if !test.name.starts_with("Example") {
            removed.retain(|line| !is_comment(line));
            added.retain(|line| !is_comment(line));
        }
        if removed.is_empty() && added.is_empty() {
            Edit::Unchanged
        } else if !added.iter().all(|line| switches_off(line)) {
            Edit::Rewritten
        } else if added.is_empty() && !removed.iter().any(|line| is_check(line)) {
            Edit::Shortened
        } else {
            Edit::Emptied
        }
    }

    /// The files of `tree`, which has the starting tests, with this one test in its final form.
    pub fn with_only(&self, test: &TestResult, tree: Tree) -> Vec<(PathBuf, Version)> {
        let swapped = |file: &SplitFile| {
            let version = file.in_tree(tree)?;
            let mut text = str::from_utf8(&version.bytes).ok()?.replace('\r', "");
            let sides = file.tests.each_ref().map(|text| text.replace('\r', ""));
            let [old, new] = sides.each_ref().map(|text| definitions(text, &test.name));
            if old == new || old.len() != new.len() {
                return None;
            }
            for (old, new) in old.into_iter().zip(new) {
                text = text.replacen(old.trim_end(), new.trim_end(), 1);
            }
            Some((file.whole.file(), Version { bytes: text.into_bytes(), kind: version.kind }))
        };
        self.files_of(test).filter_map(swapped).collect()
    }

    /// Whether `failure` is only for want of a name that is new to both the code and the tests, as
    /// when the code calls one more method of a fake.
    pub fn supplies_what_is_missed(&self, failure: &TestResult) -> bool {
        static MISSED: LazyLock<Regex> = LazyLock::new(|| {
            let python = r"(?:has no attribute|KeyError:|unexpected keyword argument) '(\w+)'";
            Regex::new(&format!(r"{python}|(\w+) is not a function"))
                .expect("a fixed pattern is valid")
        });
        let Some(found) = MISSED.captures(&failure.detail) else { return false };
        let (_, [name]) = found.extract();
        let gains_it = |file: &SplitFile| {
            let [old, new] = file.texts();
            differences(&old, &new).1.iter().any(|line| holds_word(line, name))
        };
        let (removed, _) = self.changed_lines(failure, &failure.name);
        !holds_word(&self.text_of(failure, &failure.name, 0), name)
            && !removed.iter().any(|line| is_check(line))
            && self.code_side().any(gains_it)
            && self.test_side().any(gains_it)
    }

    /// How far the file's changes outside these tests can reach.
    pub fn reach_beyond(&self, file: &SplitFile, tests: &[&TestResult]) -> Reach {
        static PATCH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[\w.()'\x22:/]+\.\w+ *=[^=]|^setattr\(|^func (TestMain|init)\(")
                .expect("a fixed pattern is valid")
        });
        let mut inside = HashSet::new();
        for test in tests {
            let (removed, added) = self.changed_lines(test, &test.name);
            inside.extend(removed.into_iter().chain(added));
        }
        let (mut removed, mut added) = differences(&file.tests[0], &file.tests[1]);
        for lines in [&mut removed, &mut added] {
            lines.retain(|line| !inside.contains(line) && matters(line));
        }
        let is_a_patch = |line: &String| {
            PATCH.is_match(line) && !line.starts_with("self.") && !line.starts_with("this.")
        };
        if added.iter().any(is_a_patch) || removed.iter().any(|line| is_check(line)) {
            Reach::Suite
        } else if removed.is_empty() && added.is_empty() {
            Reach::Nothing
        } else {
            Reach::File
        }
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
        differences(&self.text_of(test, old_name, 0), &self.text_of(test, &test.name, 1))
    }

    /// `side` is 0 for the start, and 1 for the end.
    pub fn text_of(&self, test: &TestResult, name: &str, side: usize) -> String {
        let texts = self.files_of(test).map(|file| &file.tests[side]);
        match test.extent {
            Extent::Test => {
                texts.flat_map(|it| definitions(it, name)).collect::<Vec<_>>().join("\n")
            }
            Extent::Group | Extent::Suite => texts.cloned().collect(),
        }
    }
}

pub fn is_check(line: &str) -> bool {
    let line = line.to_lowercase();
    CHECKS.iter().any(|word| line.contains(word))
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
fn definitions<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let mut lines = Vec::new();
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() {
            lines.push(line);
            starts.push(offset);
        }
        offset += line.len();
    }
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut found = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let head = lines[at];
        at += 1;
        if !holds_word(head, name) || is_comment(head.trim()) {
            continue;
        }
        let is_inside = |line: &&&str| {
            depth(line) > depth(head)
                || depth(line) == depth(head) && line.trim().starts_with([')', '{', '}', ']'])
        };
        let mut first = at - 1;
        // A decorator may take several lines.
        while let Some(above) = lines[..first].iter().rposition(|line| !is_inside(&line))
            && ["@", "#["].iter().any(|it| lines[above].trim().starts_with(it))
            && !lines[above].trim_end().ends_with(['{', '}'])
        {
            first = above;
        }
        at += lines[at..].iter().take_while(is_inside).count();
        found.push(&text[starts[first]..starts[at - 1] + lines[at - 1].len()]);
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
