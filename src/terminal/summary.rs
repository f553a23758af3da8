//! The lines that end a run.

use super::output::{error, hint, warn, write_stderr};
use super::plain::some_of;
use super::style::{Tone, paint};
use crate::agent::Summary;
use crate::provider::Usage;
use crate::undo::{Change, ChangeKind};
use crate::verify::proof::{Level, Proof};

pub(super) fn show(summary: &Summary) {
    summary.steps.iter().map(super::plan::state).for_each(|(tone, text)| line(tone, &text));
    if !summary.changes.is_empty() {
        line(Tone::Bold, &format!("changed: {}", some_of(described(&summary.changes))));
    }
    cautions(summary).iter().chain(&summary.refusals).for_each(|text| warn(text));
    checked(summary).iter().for_each(|text| line(Tone::Green, text));
    callers(summary).for_each(|text| line(Tone::Dim, &text));
    summary.proof.iter().for_each(show_receipt);
    if summary.requests > 0 || summary.usage.input > 0 {
        let mut cost = summary.cost.map_or("cost unknown".into(), |cost| format!("${cost:.4}"));
        let is_more = |total: &f64| total - summary.cost.unwrap_or(0.0) >= 0.0001;
        if let Some(total) = summary.conversation_cost.filter(is_more) {
            cost += &format!(" (${total:.4} in this conversation)");
        }
        let (requests, seconds) = (summary.requests, summary.seconds);
        let spent = tokens(&summary.usage);
        line(Tone::Dim, &format!("{requests} request(s), {spent}, {cost}, {seconds:.1} s"));
    }
    let headline = summary.proof.as_ref().map(Proof::headline);
    summary.error.iter().filter(|it| Some(*it) != headline.as_ref()).for_each(|it| error(it));
    summary.hint.iter().for_each(|text| hint(text));
}

/// What casts doubt on a run that has no proof to say so.
pub fn cautions(summary: &Summary) -> Vec<String> {
    let mut cautions = Vec::new();
    if !summary.changed_tests.is_empty() && summary.proof.is_none() {
        let names = described(&summary.changed_tests).join(", ");
        cautions.push(format!("this run changed tests or test configuration: {names}"));
    }
    cautions.extend(summary.is_untested().then(|| "not tested: this change has no proof".into()));
    cautions
}

/// The receipt, or what else was checked.
pub fn evidence(summary: &Summary) -> Option<String> {
    let receipt = summary.proof.as_ref().map(Proof::receipt).or_else(|| checked(summary));
    callers(summary).chain(receipt).reduce(|above, below| format!("{above}\n{below}"))
}

fn callers(summary: &Summary) -> impl Iterator<Item = String> {
    summary.review.iter().flat_map(|review| &review.callers).map(|callers| callers.describe())
}

fn checked(summary: &Summary) -> Option<String> {
    if !summary.ok || summary.proof.is_some() {
        return None;
    }
    let tests = summary.tests.as_ref().and_then(|tests| tests.last_run.as_ref());
    Some(format!("checked: {}", summary.server.as_ref().or(tests)?.status))
}

fn show_receipt(proof: &Proof) {
    let tone = match proof.level {
        Level::Proven => Tone::Green,
        Level::Refuted => Tone::Red,
        Level::Unproven | Level::None => Tone::Yellow,
    };
    let receipt = proof.receipt();
    let (headline, details) = receipt.split_once('\n').unwrap_or((&receipt, ""));
    line(tone, headline);
    details.lines().for_each(|text| write_stderr(&format!("{}\n", super::inert(text))));
}

pub(super) fn tokens(usage: &Usage) -> String {
    let about = if usage.estimated { "about " } else { "" };
    format!("{about}{} tokens in ({} cached), {} out", usage.input, usage.cached, usage.output)
}

pub fn described(changes: &[Change]) -> Vec<String> {
    let describe = |change: &Change| match change.kind {
        ChangeKind::Modified => change.path.clone(),
        ChangeKind::Added => format!("{} (new)", change.path),
        ChangeKind::Deleted => format!("{} (deleted)", change.path),
    };
    changes.iter().map(describe).collect()
}

fn line(tone: Tone, text: &str) {
    write_stderr(&format!("{}\n", paint(tone, text)));
}
