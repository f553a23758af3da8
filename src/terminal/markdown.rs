//! Writes a run's summary or a proof as Markdown, fit for a pull request.

use super::summary::tokens;
use crate::agent::Summary;
use crate::verify::proof::receipt::{BLIND_SPOTS, Line};
use crate::verify::proof::{Level, Proof};
use crate::workspace::text::single_spaced;

pub fn summary_page(task: &str, summary: &Summary) -> String {
    let outcome = if summary.is_done() { "done" } else { "not done" };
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
            verdict.words(),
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
    page.extend(summary.proof.iter().map(|proof| format!("\n#{}", proof_page(proof))));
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

pub fn proof_page(proof: &Proof) -> String {
    let mut page = format!("## Proof: {}\n\n{}.\n\n", proof.level.word(), literal(&proof.reason));
    for Line { label, text, quote } in proof.lines() {
        page += &format!("- **{label}:** {}\n", literal(&text));
        if !quote.is_empty() {
            // Each line starts with its sign, so none can close the fence.
            let lines =
                quote.iter().map(|line| format!("  {}\n", single_spaced(&super::inert(line))));
            page += &format!("  ```diff\n{}  ```\n", lines.collect::<String>());
        }
    }
    if proof.level == Level::Proven {
        page += &format!("\n{BLIND_SPOTS}\n");
    }
    page
}

/// Text that cannot become markup.
pub fn literal(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|#&~$@".contains(c).then_some('\\').into_iter().chain([c]);
    super::inert(&single_spaced(text)).chars().flat_map(escape).collect()
}
