//! RSpec, through its JSON report.

use serde_json::Value;

use super::script::word;
use super::{Reading, Run, Runner, Setup};
use crate::verify::{TestResult, TestStatus};

pub fn add_flags(setup: &mut Setup) {
    if !setup.line.may_hide_a_runner() {
        set_variables(setup);
    }
    let names_files = setup.line.arguments().iter().any(|word| !word.starts_with('-'));
    let files = setup.wanted(Runner::Rspec).and_then(|it| it.files(setup.root, &setup.line.folder));
    for file in files.filter(|_| !names_files).unwrap_or_default() {
        setup.line.append(&word(&file));
    }
}

pub fn set_variables(setup: &mut Setup) {
    let report = r#"--format json --out \"$SNAPCONTEXT_REPORTS/rspec.json\""#;
    setup.extend_variable("SPEC_OPTS", &format!("--no-fail-fast --format progress {report}"));
}

pub fn read(run: &Run, reading: &mut Reading) {
    let Some(report) = run.reports("rspec").next() else { return };
    let Ok(report) = serde_json::from_str::<Value>(&report.text) else {
        reading.broke_off = true;
        return;
    };
    reading.is_complete = true;
    reading.broke_off |= report["summary"]["errors_outside_of_examples_count"].as_u64() > Some(0);
    for example in report["examples"].as_array().into_iter().flatten() {
        reading.add(result(run, example));
    }
}

fn result(run: &Run, example: &Value) -> TestResult {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    // The id has the file that ran it, and `file_path` that of a shared example.
    let id = text(&example["id"]);
    let place = run.place(id.rsplit_once('[').map_or(&id, |(file, _position)| file));
    let status = match example["status"].as_str() {
        Some("passed") => TestStatus::Passed,
        Some("failed") => TestStatus::Failed,
        _ => TestStatus::Skipped,
    };
    let error = &example["exception"];
    let frames = error["backtrace"].as_array().into_iter().flatten().map(text);
    let lines: Vec<_> =
        [text(&error["class"]), text(&error["message"])].into_iter().chain(frames).collect();
    // One with no description is named after its line, unless it passes.
    let name = text(&example["description"]);
    let title = text(&example["full_description"]);
    let title = title.split(" example at ./").next().unwrap_or_default();
    let test = Runner::Rspec.test(&place.shown, title, status);
    TestResult { name, file: place.file, detail: lines.join("\n"), ..test }
}
