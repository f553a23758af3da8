//! Shows a plan: as a tree, a step at a time, and as a Markdown summary.

use std::fmt::Write;

use super::style::Tone;
use super::summary::tokens;
use crate::agent::{StepReport, StepState, Summary};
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

pub fn markdown(task: &str, summary: &Summary) -> String {
    let outcome = if summary.ok { "done" } else { "not done" };
    let mut page = format!("## SnapContext: {outcome}\n\n{}\n\n", literal(task));
    if !summary.steps.is_empty() {
        page += "| Step | Task | State | Attempts | Commit | Note |\n|---|---|---|---|---|---|\n";
    }
    for step in &summary.steps {
        let cells = [
            literal(&step.id),
            literal(&format!("{:.200}", step.task)),
            step.state.word().to_owned(),
            step.attempts.to_string(),
            step.commit.as_ref().map(|commit| format!("`{commit:.7}`")).unwrap_or_default(),
            literal(step.reason.as_deref().unwrap_or_default()),
        ];
        page += &format!("| {} |\n", cells.join(" | "));
    }
    let tested =
        summary.tests.as_ref().and_then(|it| it.last_run.as_ref().zip(it.verdict.as_ref()));
    let verdict = match tested {
        Some((run, verdict)) => format!(
            "{}, {}: {} on tree `{:.12}`",
            verdict.validity,
            literal(&run.command),
            literal(&run.status),
            verdict.tree_sha.as_deref().unwrap_or("unknown")
        ),
        None => format!("none. {}", literal(&summary.answer)),
    };
    let cost = summary.cost.map_or("unknown".into(), |cost| format!("${cost:.4}"));
    let (requests, spent, seconds) = (summary.requests, tokens(&summary.usage), summary.seconds);
    page += &format!("\n- **Verdict:** {verdict}\n");
    page += &format!("- **Cost:** {cost}; {requests} request(s), {spent}, {seconds:.1} s\n");
    page.extend(summary.error.iter().map(|error| format!("- **Error:** {}\n", literal(error))));
    page.extend(summary.refusals.iter().map(|it| format!("- **Refused:** {}\n", literal(it))));
    let outputs = summary
        .steps
        .iter()
        .filter_map(|it| Some((format!("Step {}", it.id), it.output.as_ref()?)));
    let failing =
        tested.filter(|(run, _)| !run.passed).map(|(run, _)| ("Tests".into(), &run.output));
    for (title, output) in outputs.chain(failing) {
        let output = super::inert(output).replace('\n', "\n    ");
        page += &format!("\n### {}\n\n    {output}\n", literal(&title));
    }
    page
}

/// Text that cannot become markup.
pub fn literal(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|#&~$@".contains(c).then_some('\\').into_iter().chain([c]);
    super::inert(&single_spaced(text)).chars().flat_map(escape).collect()
}
