//! Shows a plan: as a tree, and a step at a time.

use std::fmt::Write;

use super::style::Tone;
use crate::agent::{StepReport, StepState};
use crate::workspace::text::single_spaced;

/// Each step stands under the last one that it depends on.
pub(super) fn tree(steps: &[StepReport]) -> String {
    let mut text = format!("plan: {} step(s)\n", steps.len());
    branch(steps, None, "", &mut text);
    text.trim_end().to_owned()
}

fn branch(steps: &[StepReport], parent: Option<&String>, indent: &str, text: &mut String) {
    let children: Vec<_> = steps.iter().filter(|it| it.depends_on.last() == parent).collect();
    for (at, step) in children.iter().enumerate() {
        let (joint, stem) =
            if at + 1 == children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let done = if step.state == StepState::Done { " [done]" } else { "" };
        let _ = writeln!(text, "{indent}{joint}{}: {}{done}", step.id, single_spaced(&step.task));
        let indent = format!("{indent}{stem}");
        let details = [
            ("after", (step.depends_on.len() > 1).then(|| step.depends_on.join(", "))),
            ("if", step.condition.clone()),
            ("files", (!step.files.is_empty()).then(|| step.files.join(", "))),
            ("runs", step.runs.clone()),
            ("check", step.check.clone()),
        ];
        for (label, value) in details.iter().filter_map(|(label, it)| Some((label, it.as_ref()?))) {
            let _ = writeln!(text, "{indent}  {label}: {}", value.replace('\n', "\\n"));
        }
        branch(steps, Some(&step.id), &indent, text);
    }
}

pub(super) fn state(step: &StepReport) -> (Tone, String) {
    let mut text = format!("step {}: {}", step.id, step.state.word());
    match step.state {
        StepState::Running if step.attempts > 1 => text += &format!(" (attempt {})", step.attempts),
        StepState::Running => text += &format!(": {:.120}", single_spaced(&step.task)),
        _ => text.extend(step.reason.iter().map(|reason| format!(": {}", single_spaced(reason)))),
    }
    text.extend(step.commit.iter().map(|commit| format!(", commit {commit:.7}")));
    text.extend(step.revert.iter().map(|number| format!(" (undo: snapcontext revert {number})")));
    let tone = match step.state {
        StepState::Done => Tone::Green,
        StepState::Failed => Tone::Red,
        StepState::Retrying | StepState::Skipped => Tone::Yellow,
        StepState::Pending | StepState::Running => Tone::Bold,
    };
    (tone, text)
}
