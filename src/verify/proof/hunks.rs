//! The hunks of a change's code side, each with its file as it would be without it.

use std::path::PathBuf;

use similar::{DiffTag, TextDiff};

use super::sides::{Change, SplitFile, test_lines};
use super::test_source::is_comment;
use crate::workspace::file_change::Version;
use crate::workspace::language::Language;

pub struct Hunk {
    pub file: PathBuf,
    /// Such as `src/cart.py:10-12`, by the final file's lines.
    pub place: String,
    pub taken_back: Option<Version>,
}

/// Of source files only, and without those that change nothing but comments.
pub fn of(change: &Change) -> Vec<Hunk> {
    let is_source = |file: &&SplitFile| Language::of_path(&file.whole.file()).is_some();
    change.code_side().filter(is_source).flat_map(of_file).collect()
}

fn of_file(file: &SplitFile) -> Vec<Hunk> {
    fn text(version: &Option<Version>) -> Option<(&Version, &str)> {
        let version = version.as_ref()?;
        Some((version, str::from_utf8(&version.bytes).ok()?))
    }
    let path = file.whole.file();
    let (Some((_, before)), Some((version, after))) =
        (text(&file.whole.before), text(&file.whole.after))
    else {
        return vec![Hunk {
            file: path,
            place: file.path(),
            taken_back: file.whole.before.clone(),
        }];
    };
    let tests = [before, after].map(|text| test_lines(&path, text));
    let lines = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let trimmed = lines.each_ref().map(|side| Vec::from_iter(side.iter().map(|it| it.trim_end())));
    let is_code = |side: usize, number: usize| {
        let line = trimmed[side][number].trim_start();
        !line.is_empty() && !is_comment(line) && !tests[side].iter().any(|it| it.contains(&number))
    };
    let mut hunks = Vec::new();
    for group in TextDiff::from_slices(&trimmed[0], &trimmed[1]).grouped_ops(1) {
        let changed: Vec<_> = group.iter().filter(|op| op.tag() != DiffTag::Equal).collect();
        let (Some(first), Some(last)) = (changed.first(), changed.last()) else { continue };
        let changes_code = changed.iter().any(|op| {
            op.old_range().any(|at| is_code(0, at)) || op.new_range().any(|at| is_code(1, at))
        });
        if !changes_code {
            continue;
        }
        let old = first.old_range().start..last.old_range().end;
        let new = first.new_range().start..last.new_range().end;
        let place = match new.len() {
            0 | 1 => format!("{}:{}", file.path(), new.start + 1),
            _ => format!("{}:{}-{}", file.path(), new.start + 1, new.end),
        };
        let parts = [&lines[1][..new.start], &lines[0][old], &lines[1][new.end..]];
        let taken_back = Version { bytes: parts.concat().concat().into(), kind: version.kind };
        hunks.push(Hunk { file: path.clone(), place, taken_back: Some(taken_back) });
    }
    hunks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::file_change::FileChange;

    #[test]
    fn each_hunk_of_code_is_taken_back_alone() {
        let file = |a, note, b| format!("a = {a}\nx\ny\nz\n# {note}\nu\nv\nw\nb = {b}\n");
        let (before, after) = (file(1, "old", 1), file(2, "new", 2));
        let change = Change::new(
            vec![
                FileChange::of_texts("m.py", Some(&before), Some(&after)),
                FileChange::of_texts("README.md", Some("a"), Some("b")),
            ],
            "",
        );
        let shown = |hunk: Hunk| (hunk.place, hunk.taken_back.unwrap().bytes);
        let expected = [("m.py:1", file(1, "new", 2)), ("m.py:9", file(2, "new", 1))];
        let expected = expected.map(|(place, text)| (place.to_owned(), text.into_bytes()));
        assert_eq!(Vec::from_iter(of(&change).into_iter().map(shown)), expected);
    }
}
