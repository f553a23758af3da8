//! Unified diffs.

use std::time::Duration;

use similar::TextDiff;

/// Past this, the diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// The change in git's layout, with three lines of context. Empty when there is none.
pub fn unified(path: &str, before: &str, after: &str) -> String {
    let path = path.trim_start_matches('/');
    TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(before, after)
        .unified_diff()
        .header(&format!("a/{path}"), &format!("b/{path}"))
        .to_string()
}

/// How many lines a diff made by [`unified`] adds and removes.
pub fn count_changes(diff: &str) -> (usize, usize) {
    let count = |sign| diff.lines().skip(2).filter(|line| line.starts_with(sign)).count();
    (count('+'), count('-'))
}
