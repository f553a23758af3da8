//! The lines that end a run.

use super::output::{error, hint, warn, write_stderr};
use super::plain::some_of;
use super::style::{Tone, paint};
use crate::agent::Summary;
use crate::provider::Usage;
use crate::undo::{Change, ChangeKind};

pub(super) fn show(summary: &Summary) {
    summary.steps.iter().map(super::plan::state).for_each(|(tone, text)| line(tone, &text));
    if !summary.changes.is_empty() {
        line(Tone::Bold, &format!("changed: {}", some_of(described(&summary.changes))));
    }
    cautions(summary).iter().chain(&summary.refusals).for_each(|text| warn(text));
    verified(summary).iter().for_each(|text| line(Tone::Green, text));
    if summary.requests > 0 {
        let cost = summary.cost.map_or("cost unknown".into(), |cost| format!("${cost:.4}"));
        let (requests, seconds) = (summary.requests, summary.seconds);
        let spent = tokens(&summary.usage);
        line(Tone::Dim, &format!("{requests} request(s), {spent}, {cost}, {seconds:.1} s"));
    }
    summary.error.iter().for_each(|message| error(message));
    summary.hint.iter().for_each(|text| hint(text));
}

/// What casts doubt on a pass.
pub fn cautions(summary: &Summary) -> Vec<String> {
    let mut cautions = Vec::new();
    if !summary.changed_tests.is_empty() {
        let names = described(&summary.changed_tests).join(", ");
        cautions.push(format!("this run changed tests or test configuration: {names}"));
    }
    let Some(tests) = &summary.tests else { return cautions };
    if !tests.unrelated_failures.is_empty() {
        let names = some_of(tests.unrelated_failures.clone());
        cautions
            .push(format!("already failing before this run, and unrelated to the task: {names}"));
    }
    cautions
}

pub fn verified(summary: &Summary) -> Option<String> {
    if let Some(server) = summary.server.as_ref().filter(|_| summary.ok) {
        return Some(format!("checked: {}", server.status));
    }
    let tests = summary.tests.as_ref().filter(|_| summary.ok)?;
    let (run, verdict) = tests.last_run.as_ref().zip(tests.verdict.as_ref())?;
    let tree: String = verdict.tree_sha.iter().flat_map(|sha| sha.chars()).take(12).collect();
    Some(format!("verified: {} on tree {tree}", run.status))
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
