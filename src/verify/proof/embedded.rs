//! Tests that stand in the middle of the code: doctests, and Rust's nested test modules.
//!
//! They cannot be moved to the end of a file, so their edits change sides in place. An edit that
//! also touches code stays with the code.

use std::path::Path;

use similar::{DiffTag, TextDiff};

use super::sides::rust_test_items;

pub struct Embedded {
    /// The old code with the new tests.
    pub without: String,
    /// The new code with the old tests.
    pub originals: String,
    /// The tests' text, before and after.
    pub tests: [String; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Code,
    /// Blank, or the prose around an example.
    Neutral,
    Test,
}

/// `None` when no such test was edited.
pub fn split(path: &Path, old: &str, new: &str) -> Option<Embedded> {
    let kinds_of = match path.extension()?.to_str()? {
        "py" => python_lines,
        "rs" => rust_lines,
        _ => return None,
    };
    let kinds = [old, new].map(kinds_of);
    if !kinds.iter().any(|side| side.contains(&Kind::Test)) {
        return None;
    }
    let lines = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let trimmed = lines.each_ref().map(|side| Vec::from_iter(side.iter().map(|it| it.trim_end())));
    let mut without = String::new();
    let mut originals = String::new();
    let mut is_edited = false;
    for op in TextDiff::from_slices(&trimmed[0], &trimmed[1]).ops() {
        let touched = [&kinds[0][op.old_range()], &kinds[1][op.new_range()]].concat();
        let is_test = op.tag() != DiffTag::Equal
            && touched.contains(&Kind::Test)
            && !touched.contains(&Kind::Code);
        let went = &lines[0][op.old_range()];
        let came = &lines[1][op.new_range()];
        without += &if is_test { came } else { went }.concat();
        originals += &if is_test { went } else { came }.concat();
        is_edited |= is_test;
    }
    let tests = [0, 1].map(|side| {
        let tests = trimmed[side].iter().zip(&kinds[side]).filter(|it| *it.1 == Kind::Test);
        tests.flat_map(|(line, _)| [rust_doc(line).unwrap_or(*line), "\n"]).collect()
    });
    is_edited.then_some(Embedded { without, originals, tests })
}

fn python_lines(text: &str) -> Vec<Kind> {
    let mut is_example = false;
    let kind = |line: &str| {
        let line = line.trim();
        let may_end_it = line.is_empty() || line.contains("\"\"\"") || line.contains("'''");
        is_example = !may_end_it && (is_example || line.starts_with(">>> "));
        if is_example {
            Kind::Test
        } else if line.is_empty() {
            Kind::Neutral
        } else {
            Kind::Code
        }
    };
    text.lines().map(kind).collect()
}

fn rust_lines(text: &str) -> Vec<Kind> {
    let items = rust_test_items(text, usize::MAX).unwrap_or_default();
    let mut is_example = false;
    let kind = |(number, line): (usize, &str)| {
        let doc = rust_doc(line);
        let is_fence = doc.is_some_and(|it| it.trim_start().starts_with("```"));
        is_example = doc.is_some() && is_example != is_fence;
        if is_fence || is_example || items.iter().any(|item| item.contains(&number)) {
            Kind::Test
        } else if doc.is_some() || line.trim().is_empty() {
            Kind::Neutral
        } else {
            Kind::Code
        }
    };
    text.lines().enumerate().map(kind).collect()
}

fn rust_doc(line: &str) -> Option<&str> {
    ["///", "//!"].iter().find_map(|start| line.trim_start().strip_prefix(start))
}
