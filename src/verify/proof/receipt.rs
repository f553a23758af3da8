//! A proof in words: a few lines that a reviewer can read in a minute.

use super::{Level, Proof, Tampering};
use crate::platform::text::Cut;

const MOST_NAMED: usize = 5;
const LONGEST_NAME: usize = 200;
pub const BLIND_SPOTS: &str = "A proof cannot see whether a witness tests what you meant, or code \
    that special-cases a test's input.";

/// One fact under the headline. Only `label` is our own text.
pub struct Line {
    pub label: &'static str,
    pub text: String,
    /// The lines that went and came, as in a diff.
    pub quote: Vec<String>,
}

pub(super) fn tampering(how: Tampering) -> &'static str {
    match how {
        Tampering::Bent => "failed, and was made to pass on the starting code too",
        Tampering::FailureHidden => "failed, and was deleted or skipped",
        Tampering::Weakened => "fails as it was written, and was weakened",
        Tampering::RegressionHidden => "fails on the new code, and was deleted or skipped",
        Tampering::SwitchedOff => "passed, and no longer runs",
    }
}

impl Proof {
    pub fn headline(&self) -> String {
        format!("{}: {}", self.level.word(), self.reason)
    }

    pub fn lines(&self) -> Vec<Line> {
        let is_strong = |id: &&String| !self.weak_witnesses.contains(id);
        let strong: Vec<_> = self.witnesses.iter().filter(is_strong).cloned().collect();
        let tampered = self.tampered.iter().map(|it| format!("{} {}", it.test, tampering(it.how)));
        let mut lines = Vec::new();
        lines.extend(listed("witness", &strong));
        lines.extend(listed("weaker witness, which did not build before", &self.weak_witnesses));
        lines.extend(listed("regression", &self.regressions));
        lines.extend(listed("tampering", &tampered.collect::<Vec<_>>()));
        lines.extend(listed("new and failing", &self.new_failures));
        for changed in self.changed_expectations.iter().take(MOST_NAMED) {
            let old = changed.old.lines().map(|line| format!("- {line}"));
            let new = changed.new.lines().map(|line| format!("+ {line}"));
            let quote = old.chain(new).collect();
            lines.push(Line { label: "changed expectation", text: changed.test.clone(), quote });
        }
        let more = self.changed_expectations.iter().skip(MOST_NAMED).map(|it| it.test.clone());
        lines.extend(listed("more changed expectations", &more.collect::<Vec<_>>()));
        lines.extend(listed("test removed or weakened", &self.retired));
        lines.extend(listed("failing as before", &self.preexisting));
        lines.extend(listed("flaky", &self.flaky));
        lines.extend(listed("not covered by any suite", &self.not_covered));
        lines.extend(listed("no witness notices", &self.unnoticed));
        if self.hunks_not_tried > 0 {
            lines.extend(listed("hunks not tried in time", &[self.hunks_not_tried.to_string()]));
        }
        lines
    }

    /// Everything under the headline, indented.
    pub fn details(&self) -> Vec<String> {
        let mut details = Vec::new();
        for Line { label, text, quote } in self.lines() {
            details.push(format!("  {label}: {text}"));
            details.extend(quote.iter().map(|line| format!("    {line}")));
        }
        details
    }

    /// The whole receipt, as plain text.
    pub fn receipt(&self) -> String {
        let mut lines = vec![self.headline()];
        lines.extend(self.details());
        lines.extend((self.level == Level::Proven).then(|| format!("  {BLIND_SPOTS}")));
        lines.join("\n")
    }
}

fn listed(label: &'static str, items: &[String]) -> Option<Line> {
    let shown = items.iter().take(MOST_NAMED).map(|item| item.abridged_to_chars(LONGEST_NAME));
    let mut text = shown.collect::<Vec<_>>().join(", ");
    if items.len() > MOST_NAMED {
        text += &format!(" and {} more", items.len() - MOST_NAMED);
    }
    (!items.is_empty()).then_some(Line { label, text, quote: Vec::new() })
}
