//! Unified diffs as numbered rows. The sign is always written, so nothing rests on colour.

use super::text::{BAD, BOLD, DIM, Flow, GOOD, PLAIN, Row, span};
use crate::workspace::diff::Hunk;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Shown,
    /// The line above the diff names its one file.
    Hidden,
}

pub fn render(diff: &str, names: Names) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut left = Hunk::default();
    let mut is_first_hunk = true;
    for line in diff.lines() {
        let is_in_hunk = !left.old.is_empty() || !left.new.is_empty();
        let (number, style) = match line.bytes().next() {
            Some(b'+') if is_in_hunk => (left.new.next(), GOOD),
            Some(b'-') if is_in_hunk => (left.old.next(), BAD),
            Some(b' ') | None if is_in_hunk => (left.old.next().and(left.new.next()), PLAIN),
            _ => {
                if let Some(hunk) = Hunk::of_header(line) {
                    left = hunk;
                    rows.extend((!is_first_hunk).then(|| Row::words("    ⋮", DIM)));
                    is_first_hunk = false;
                } else if let Some(name) = line.strip_prefix("+++ b/") {
                    is_first_hunk = true;
                    if names == Names::Shown {
                        rows.extend((!rows.is_empty()).then(Row::default));
                        rows.push(Row::words(name, BOLD));
                    }
                } else if !line.starts_with("--- a/") {
                    rows.push(Row::words(line, DIM).after(span("      ", DIM)));
                }
                continue;
            }
        };
        let (sign, text) = line.split_at(line.len().min(1));
        let number = number.map(|index| (index + 1).to_string()).unwrap_or_default();
        let row = Row::new(Flow::Exact, vec![span(text, style)]);
        rows.push(
            row.after(span(format!("{sign:2}"), style)).after(span(format!("{number:>5} "), DIM)),
        );
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::diff::unified;

    #[test]
    fn content_that_looks_like_a_header_is_still_shown_with_its_sign() {
        let diff = unified("q.sql", "keep\n-- a/old\n", "keep\n++ b/new\n");
        let rows = render(&diff, Names::Shown);
        let shown: Vec<_> = rows.iter().map(|row| row.unbroken().to_string()).collect();
        assert_eq!(shown, ["q.sql", "    1   keep", "    2 - -- a/old", "    2 + ++ b/new"]);
    }
}
