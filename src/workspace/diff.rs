//! Unified diffs.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, DiffableStr, TextDiff};

use crate::platform::text::Cut;

/// Past this, the diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);
/// A longer line was not written by hand.
const LONG_LINE_BYTES: usize = 2000;
const SHOWN_AROUND_A_CHANGE: usize = 80;

/// The change in git's layout, with three lines of context. Empty when there is none. Of a very
/// long line, what stays the same is left out.
pub fn unified(path: &str, before: &str, after: &str) -> String {
    let path = path.trim_start_matches('/');
    let diff = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(before, after)
        .unified_diff()
        .header(&format!("a/{path}"), &format!("b/{path}"))
        .to_string();
    shortened(&diff)
}

/// A diff without what stays the same in its very long lines.
pub fn shortened(diff: &str) -> String {
    let lines: Vec<&str> = diff.split_inclusive('\n').collect();
    let is_change = |line: &str| line.starts_with(['-', '+', '\\']);
    let runs = lines.chunk_by(|a, b| is_change(a) && is_change(b));
    let shorten = |run: &[&str]| match run {
        _ if run.iter().all(|line| line.len() <= LONG_LINE_BYTES) => run.concat(),
        [context] if !is_change(context) => without_middles(context),
        _ => only_differences(run),
    };
    runs.map(shorten).collect()
}

/// A notebook's very long lines are plots and other outputs.
pub fn without_long_lines(diff: &str) -> String {
    let shorten = |line: &str| {
        if line.len() <= LONG_LINE_BYTES {
            return line.to_owned();
        }
        format!("{}[… {} bytes]\n", line.first_bytes(SHOWN_AROUND_A_CHANGE), line.len())
    };
    diff.split_inclusive('\n').map(shorten).collect()
}

/// Removed and added lines, without the long stretches that they share.
fn only_differences(run: &[&str]) -> String {
    let side = |sign| -> Vec<&str> {
        let lines = run.iter().filter_map(|line| line.strip_prefix(sign));
        lines.flat_map(|line| line.split_inclusive([';', ',', '}', '>', ' '])).collect()
    };
    let [old, new] = ['-', '+'].map(side);
    let deadline = Some(Instant::now() + PATIENCE);
    let mut sides = [String::new(), String::new()];
    for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let texts = [old[change.old_range()].concat(), new[change.new_range()].concat()];
        for (side, text) in sides.iter_mut().zip(texts) {
            *side += &if change.tag() == DiffTag::Equal { without_middles(&text) } else { text };
        }
    }
    let signed = sides.iter().zip(["-", "+"]);
    signed
        .flat_map(|(side, sign)| side.split_inclusive('\n').flat_map(move |it| [sign, it]))
        .collect()
}

fn without_middles(text: &str) -> String {
    let shorten = |line: &str| {
        if line.len() <= 3 * SHOWN_AROUND_A_CHANGE {
            return line.to_owned();
        }
        let head = line.first_bytes(SHOWN_AROUND_A_CHANGE);
        let tail = line.last_bytes(SHOWN_AROUND_A_CHANGE);
        format!("{head}[… {} bytes unchanged …]{tail}", line.len() - head.len() - tail.len())
    };
    text.split_inclusive('\n').map(shorten).collect()
}

/// How many lines a diff made by [`unified`] adds and removes.
pub fn count_changes(diff: &str) -> (usize, usize) {
    let count = |sign| diff.lines().skip(2).filter(|line| line.starts_with(sign)).count();
    (count('+'), count('-'))
}

/// The lines that a hunk covers on each side, counted from 0.
#[derive(Clone, Debug, Default)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Hunk {
    pub fn of_header(line: &str) -> Option<Self> {
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        let range = |side: &str| {
            let (first, count) = side.split_once(',').unwrap_or((side, "1"));
            let (first, count) = (first.parse::<usize>().ok()?, count.parse::<usize>().ok()?);
            let start = if count == 0 { first } else { first.checked_sub(1)? };
            Some(start..start.checked_add(count)?)
        };
        Some(Self { old: range(old)?, new: range(new)? })
    }
}

/// Each hunk of one file's diff, as a diff of its own.
pub fn hunks(diff: &str) -> Vec<&str> {
    let starts: Vec<usize> = diff.match_indices("\n@@ -").map(|(at, _)| at + 1).collect();
    let ends = starts.iter().skip(1).copied().chain([diff.len()]);
    starts.iter().zip(ends).map(|(start, end)| &diff[*start..end]).collect()
}

/// `before` with only the `kept` hunks of its `diff` to `after`. `None` when they do not match.
pub fn with_hunks(before: &str, after: &str, diff: &str, kept: &[bool]) -> Option<String> {
    let hunks: Vec<Hunk> = diff.lines().filter_map(Hunk::of_header).collect();
    let (old, new) = (before.tokenize_lines(), after.tokenize_lines());
    let (mut text, mut done) = (String::new(), 0);
    for (hunk, _) in hunks.iter().zip(kept).filter(|(_, kept)| **kept) {
        text += &old.get(done..hunk.old.start)?.concat();
        text += &new.get(hunk.new.clone())?.concat();
        done = hunk.old.end;
    }
    (hunks.len() == kept.len()).then_some(text + &old.get(done..)?.concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn exactly_the_kept_hunks_are_applied(
            places in prop::collection::vec(("(new\r?\n){0,3}", any::<bool>()), 1..5),
        ) {
            let file = |is_changed: &dyn Fn(bool) -> bool| -> String {
                let part = |(at, (new, kept)): (usize, &(String, bool))| {
                    let between: String = (0..8).map(|line| format!("{at}.{line}\n")).collect();
                    format!("{}{between}", if is_changed(*kept) { new } else { "old\n" })
                };
                places.iter().enumerate().map(part).collect()
            };
            let (before, after) = (file(&|_| false), file(&|_| true));
            let kept: Vec<bool> = places.iter().map(|(_, kept)| *kept).collect();
            let diff = unified("a", &before, &after);
            prop_assert_eq!(with_hunks(&before, &after, &diff, &kept), Some(file(&|kept| kept)));
        }
    }
}
