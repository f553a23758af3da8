//! Reads the findings in a reviewer's reply.

use std::sync::LazyLock;

use regex::Regex;

use crate::agent::ReviewFinding;

/// `path:line: text`, also as a list item, in bold or in code, and with a range or a column.
static FINDING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:[-*#]+\s+|\d+[.)]\s+)?[*`]*([^*`]+?):(\d+)(?:[-–:]\d+)?[*`:\s—–-]*(.*)$")
        .expect("the pattern is valid")
});

/// The lines after a finding's first belong to it, up to a blank one.
pub fn in_reply(reply: &str, is_a_file: &dyn Fn(&str) -> bool) -> Vec<ReviewFinding> {
    let mut findings: Vec<ReviewFinding> = Vec::new();
    let mut is_open = false;
    for line in reply.lines() {
        if let Some(finding) = start_of(line).filter(|it| is_a_file(&it.path)) {
            findings.push(finding);
            is_open = true;
        } else if let Some(last) = findings.last_mut().filter(|_| is_open) {
            is_open = !line.trim().is_empty() || last.text.is_empty();
            last.text = format!("{} {}", last.text, line.trim()).trim().to_owned();
        }
    }
    findings
}

fn start_of(line: &str) -> Option<ReviewFinding> {
    let parts = FINDING.captures(line)?;
    let start = parts.get(3)?.start();
    // A backtick that opens the text is the text's own.
    let opens_code = line[..start].matches('`').count() % 2 == 1;
    Some(ReviewFinding {
        path: parts[1].trim_start_matches("./").to_owned(),
        line: parts[2].parse().ok()?,
        text: format!("{}{}", if opens_code { "`" } else { "" }, parts[3].trim()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_read_as_models_write_them() {
        let reply = "Two things at 10:30.\n\n1. **src/a b.py:12-14** — `halve` rounds\n   down.\n\n\
            - `./a.py:3`: unused\n\nnowhere.py:1: invented\n";
        let found = in_reply(reply, &|path| ["src/a b.py", "a.py"].contains(&path));
        let found: Vec<_> = found.iter().map(|it| (&*it.path, it.line, &*it.text)).collect();
        assert_eq!(found, [("src/a b.py", 12, "`halve` rounds down."), ("a.py", 3, "unused")]);
    }
}
