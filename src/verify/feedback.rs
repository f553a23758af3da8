//! Tells the model, or a person, what a test run and its proof came to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::failure_text;
use super::proof::{Ask, Level, Proof, holds_word};
use super::results::TestResult;
use super::{Outcome, TestRun};
use crate::platform::text::{Cut, head_and_tail};
use crate::prompts::prompt;
use crate::workspace::test_files::is_test_file;

const MOST_IN_DETAIL: usize = 6;
const MOST_COMMON_LINES: usize = 4;
const MOST_LISTED: usize = 15;
const WIDEST_LINE: usize = 200;
const ROOM_FOR_PEOPLE: usize = 2000;

/// For the first prompt. `room` is in bytes.
pub fn first(before: &Outcome, ask: Ask, task: &str, room: usize) -> String {
    let is_ours = |test: &&TestResult| {
        ask.owns_old_failures() || test.name.contains('_') && holds_word(task, &test.name)
    };
    let (ours, others): (Vec<_>, Vec<_>) = before.results.failures().partition(is_ours);
    let mut parts =
        vec![prompt!(test_loop::opening, command = before.command, status = before.status)];
    if ours.is_empty() && !matches!(ask, Ask::PassingTests | Ask::Refactoring) {
        parts.push(prompt!(test_loop::ask_for_a_test).into());
    }
    parts.extend(explain(&ours, room));
    parts.extend(common_lines(&ours));
    match &others[..] {
        [] => {}
        // Its one line would say nothing of what failed inside.
        [only] if only.extent != super::results::Extent::Test => {
            let lines = head_and_tail(&format!("{}\n{}", only.id, only.detail), room / 2);
            parts.push(prompt!(test_loop::old_failures, lines));
        }
        _ => parts.push(prompt!(test_loop::old_failures, lines = one_line_each(&others))),
    }
    parts.join("\n\n")
}

/// `failing` are the tests that the model is to mend.
pub fn after_attempt(
    after: &Outcome,
    proof: &Proof,
    failing: &[TestResult],
    room: usize,
) -> String {
    let mut parts = vec![not_done(after)];
    if proof.level != Level::Proven && proof.changed_files > 0 {
        parts.push(proof.receipt());
    }
    parts.extend(explain(&Vec::from_iter(failing), room));
    let is_unmended = proof.level == Level::Unproven && proof.witnesses.is_empty();
    if failing.is_empty() && is_unmended && !proof.preexisting.is_empty() {
        let lines = one_line_each(&Vec::from_iter(after.results.failures()));
        parts.push(prompt!(test_loop::old_failures, lines));
    }
    let next = if !proof.tampered.is_empty() {
        prompt!(test_loop::restore_tests)
    } else if !failing.is_empty() {
        prompt!(test_loop::find_the_cause)
    } else if proof.changed_files == 0 {
        prompt!(test_loop::nothing_changed)
    } else if proof.level == Level::None {
        prompt!(test_loop::no_tests)
    } else {
        prompt!(test_loop::add_a_test)
    };
    parts.push(next.into());
    parts.join("\n\n")
}

pub fn still_failing(early: &Outcome, failing: &[TestResult], room: usize) -> String {
    let mut parts = vec![not_done(early)];
    parts.extend(explain(&Vec::from_iter(failing), room));
    parts.push(prompt!(test_loop::find_the_cause).into());
    parts.join("\n\n")
}

/// The errors of the tests that did not fail before.
pub fn new_failures(after: &Outcome, proof: &Proof) -> String {
    let new = after.results.failures().filter(|test| !proof.preexisting.contains(&test.id));
    explain(&Vec::from_iter(new), ROOM_FOR_PEOPLE).join("\n\n")
}

pub fn for_people(outcome: &Outcome) -> TestRun {
    let failures: Vec<&TestResult> = outcome.results.failures().collect();
    let output = match &failures[..] {
        _ if outcome.passed => String::new(),
        [] => head_and_tail(outcome.output.trim(), ROOM_FOR_PEOPLE),
        _ => explain(&failures, ROOM_FOR_PEOPLE).join("\n\n"),
    };
    TestRun {
        command: outcome.command.clone(),
        passed: outcome.passed,
        status: outcome.status.clone(),
        counts: outcome.counts(),
        failures: failures.iter().map(|failure| failure.id.clone()).collect(),
        output,
        seconds: outcome.duration.as_secs_f64(),
    }
}

fn not_done(outcome: &Outcome) -> String {
    prompt!(test_loop::not_done, command = outcome.command, status = outcome.status)
}

/// The first few with their errors, and the rest in a line each.
fn explain(failures: &[&TestResult], room: usize) -> Vec<String> {
    let (detailed, rest) = failures.split_at(failures.len().min(MOST_IN_DETAIL));
    let account = |failure: &&TestResult| {
        let text = format!("FAILED {}\n{}", failure.id, failure.detail.trim_end());
        head_and_tail(&text, room / detailed.len())
    };
    let mut parts: Vec<String> = detailed.iter().map(account).collect();
    if !rest.is_empty() {
        parts.push(prompt!(test_loop::also_failing, lines = one_line_each(rest)));
    }
    parts
}

/// Where most failures meet. The few that are shown in detail need not be like the rest.
fn common_lines(failures: &[&TestResult]) -> Option<String> {
    if failures.len() <= MOST_IN_DETAIL {
        return None;
    }
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for place in failures.iter().flat_map(|failure| failure_text::places(&failure.detail)) {
        *counts.entry(place).or_default() += 1;
    }
    let is_test =
        |path: &str| Path::new(path).file_name().is_some_and(|it| is_test_file(it.as_ref()));
    let mut common = Vec::from_iter(counts);
    common.retain(|&((path, _), count)| count * 3 > failures.len() && !is_test(path));
    common.sort_by_key(|&(_, count)| Reverse(count));
    let show =
        |((path, line), count): &((&str, &str), usize)| format!("{path}:{line} ({count} failures)");
    let lines: Vec<String> = common.iter().take(MOST_COMMON_LINES).map(show).collect();
    (!lines.is_empty()).then(|| prompt!(test_loop::common_lines, lines = lines.join("\n")))
}

fn one_line_each(failures: &[&TestResult]) -> String {
    let line = |failure: &&TestResult| {
        let line = format!("- {}: {}", failure.id, error_line(&failure.detail));
        line.trim_end_matches([':', ' ']).abridged_to_chars(WIDEST_LINE)
    };
    let mut lines: Vec<String> = failures.iter().take(MOST_LISTED).map(line).collect();
    if failures.len() > MOST_LISTED {
        lines.push(format!("- and {} more", failures.len() - MOST_LISTED));
    }
    lines.join("\n")
}

fn error_line(detail: &str) -> &str {
    let lines = || detail.lines().map(str::trim).filter(|line| !line.is_empty());
    let names_an_error = |line: &&str| {
        let head = line.split(':').next().unwrap_or_default();
        head.ends_with("Error") || head.ends_with("Exception") || line.starts_with("assertion")
    };
    let marked = lines().find_map(|line| line.strip_prefix("E ")).map(str::trim);
    marked.or_else(|| lines().find(names_an_error)).or(lines().next()).unwrap_or_default()
}
