//! Trims a test run to what explains its failures.

use super::{Failure, Outcome, Relevance, TestRun};
use crate::platform::text::{Cut, head_and_tail};
use crate::prompts::prompt;

const MOST_IN_DETAIL: usize = 6;
const MOST_BY_NAME: usize = 15;
const ROOM_FOR_PEOPLE: usize = 2000;

/// Lines that report progress or success, or that tell a person how to see more.
const NOISE_AT_START: &[&str] = &[
    "Compiling ",
    "Download",
    "Finished ",
    "Locking ",
    "Updating ",
    "[INFO]",
    "ok ",
    "PASS ",
    "✓",
    "note: run with `RUST_BACKTRACE",
    "note: Some details are omitted",
];
const NOISE_AT_END: &[&str] = &["... ok", "%]", " PASSED"];
/// Where a frame of a stack trace is in the language's runtime.
const RUNTIME_FRAMES: &[&str] = &["at /rustc/", "at node:", "(node:"];

/// For the first prompt. `room` is in bytes.
pub fn first(outcome: &Outcome, relevance: &Relevance, room: usize) -> String {
    let lead = prompt!(test_loop::opening, command = outcome.command, status = outcome.status);
    if outcome.passed {
        return lead;
    }
    let failures = outcome.report.failures.iter();
    let (others, ours): (Vec<_>, Vec<_>) = failures.partition(|it| relevance.passes_over(it));
    let explanation = explain(outcome, &ours, &others, room);
    if relevance.names_any() || ours.is_empty() {
        return format!("{lead}\n\n{explanation}");
    }
    format!("{lead} {}\n\n{explanation}", prompt!(test_loop::leave_others))
}

pub fn after_attempt(
    outcome: &Outcome,
    ours: &[&Failure],
    others: &[&Failure],
    room: usize,
) -> String {
    let next = match outcome.report.found_no_tests {
        true => prompt!(test_loop::no_tests),
        false => prompt!(test_loop::find_the_cause),
    };
    let explanation = explain(outcome, ours, others, room);
    prompt!(
        test_loop::not_done,
        command = outcome.command,
        status = outcome.status,
        explanation,
        next
    )
}

pub fn for_people(outcome: &Outcome) -> TestRun {
    let failures: Vec<&Failure> = outcome.report.failures.iter().collect();
    TestRun {
        command: outcome.command.clone(),
        passed: outcome.passed,
        status: outcome.status.clone(),
        counts: outcome.report.counts,
        failures: failures.iter().map(|failure| failure.name.clone()).collect(),
        output: match outcome.passed {
            true => String::new(),
            false => explain(outcome, &failures, &[], ROOM_FOR_PEOPLE),
        },
        seconds: outcome.duration.as_secs_f64(),
    }
}

fn explain(outcome: &Outcome, ours: &[&Failure], others: &[&Failure], room: usize) -> String {
    let (detailed, rest) = ours.split_at(ours.len().min(MOST_IN_DETAIL));
    let is_explained = detailed.iter().any(|failure| !failure.detail.trim().is_empty())
        && outcome.names_every_failure();
    let mut parts: Vec<String> = if is_explained {
        let account = |failure: &&Failure| {
            let text = format!("FAILED {}\n{}", failure.name, without_noise(&failure.detail));
            head_and_tail(&text, room / detailed.len())
        };
        detailed.iter().map(account).collect()
    } else {
        vec![head_and_tail(&without_noise(&outcome.output), room)]
    };
    parts.extend(list(prompt!(test_loop::also_failing), rest));
    parts.extend(list(prompt!(test_loop::unrelated), others));
    parts.join("\n\n")
}

fn list(title: &str, failures: &[&Failure]) -> Option<String> {
    let shown = failures.iter().take(MOST_BY_NAME).map(|failure| failure.name.as_str());
    let mut names = shown.map(|name| name.first_bytes(120)).collect::<Vec<_>>();
    let more = format!("and {} more", failures.len() - names.len());
    names.extend((failures.len() > MOST_BY_NAME).then_some(more.as_str()));
    (!names.is_empty()).then(|| format!("{title}: {}", names.join(", ")))
}

fn without_noise(text: &str) -> String {
    let is_noise = |line: &str| {
        line.is_empty()
            || NOISE_AT_START.iter().any(|start| line.starts_with(start))
            || NOISE_AT_END.iter().any(|end| line.ends_with(end))
    };
    let mut kept: Vec<&str> = Vec::new();
    for line in text.lines().filter(|line| !is_noise(line.trim())) {
        let is_frame = line.trim_start().starts_with("at ");
        if is_frame && RUNTIME_FRAMES.iter().any(|mark| line.contains(mark)) {
            // Rust numbers and names a frame on the line before its place.
            kept.pop_if(|before| {
                let number = before.trim_start().split_once(": ").map_or("", |it| it.0);
                line.contains("/rustc/") && number.parse::<u32>().is_ok()
            });
        } else {
            kept.push(line);
        }
    }
    kept.join("\n")
}
