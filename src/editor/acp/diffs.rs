//! Turns unified diffs into the texts before and after, which is what an editor shows.

use std::ops::Range;

use similar::DiffableStr;

use crate::workspace::diff::Hunk;

/// One file's part of a diff.
#[derive(Debug, Default)]
pub struct Patch {
    pub path: String,
    pub hunks: Vec<[Side; 2]>,
}

/// A hunk as it was, or as it will be.
#[derive(Debug)]
pub struct Side {
    /// Counted from 0.
    pub lines: Range<usize>,
    pub text: String,
}

pub fn parse(diff: &str) -> Vec<Patch> {
    let mut patches: Vec<Patch> = Vec::new();
    let mut lines = diff.tokenize_lines().into_iter().peekable();
    while let Some(line) = lines.next() {
        let named = |mark| Some(line.strip_prefix(mark)?.trim_end_matches(['\t', '\n']).to_owned());
        if line.starts_with("--- ") {
            patches.push(Patch { path: named("--- a/").unwrap_or_default(), hunks: Vec::new() });
        }
        let Some(patch) = patches.last_mut() else { continue };
        if let Some(path) = named("+++ b/") {
            patch.path = path;
        }
        let Some(Hunk { old, new }) = Hunk::of_header(line) else { continue };
        // The header's counts end the hunk, since a line in it may look like a header.
        let mut left = [old.len(), new.len()];
        let mut sides = [old, new].map(|lines| Side { lines, text: String::new() });
        while left != [0, 0]
            && let Some(line) = lines.next()
        {
            let mut text = line.get(1..).unwrap_or_default();
            if lines.next_if(|next| next.starts_with('\\')).is_some() {
                text = text.strip_suffix('\n').unwrap_or(text);
            }
            for (side, absent) in [(0, '+'), (1, '-')] {
                if !line.starts_with(absent) {
                    sides[side].text += text;
                    left[side] = left[side].saturating_sub(1);
                }
            }
        }
        patch.hunks.push(sides);
    }
    patches
}

impl Patch {
    /// The whole file after the change. `None` when the patch does not fit `before`.
    pub fn applied_to(&self, before: &str) -> Option<String> {
        self.swap(before, 0, 1)
    }

    /// The whole file before the change.
    pub fn taken_from(&self, after: &str) -> Option<String> {
        self.swap(after, 1, 0)
    }

    fn swap(&self, text: &str, from: usize, to: usize) -> Option<String> {
        let lines = text.tokenize_lines();
        let (mut swapped, mut done) = (String::new(), 0);
        for hunk in &self.hunks {
            let Side { lines: range, text } = &hunk[from];
            // With three lines of context, only an empty file has an empty side.
            if lines.get(range.clone())?.concat() != *text || text.is_empty() != lines.is_empty() {
                return None;
            }
            swapped += &lines.get(done..range.start)?.concat();
            swapped += &hunk[to].text;
            done = range.end;
        }
        Some(swapped + &lines.get(done..)?.concat())
    }
}
