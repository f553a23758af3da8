//! pytest, through its JUnit report.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::junit::{self, Case};
use super::reading::Place;
use super::script::word;
use super::{Reading, Run, Runner, Setup, pattern};
use crate::sandbox::Status;
use crate::verify::{TestResult, TestStatus, report};

const SUMMARY: &str = " short test summary info ";
const WHOLE_SUITE: &str = "-o junit_family=xunit1 --maxfail=0 --continue-on-collection-errors";
/// Passed, failed, and found no tests.
const ORDERLY_EXITS: [i32; 3] = [0, 1, 5];

static LISTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(PASSED|FAILED|ERROR) (\S+\.py)(?:::([^\[ ]+(?:\[.*?\])?))?(?: - .*)?$")
});

pub fn add_flags(setup: &mut Setup) {
    let names_files = setup.line.arguments().iter().any(|word| !word.starts_with('-'));
    setup.line.add(&format!(r#"--junitxml="$SNAPCONTEXT_REPORTS/pytest.xml" {WHOLE_SUITE}"#));
    let Some(wanted) = setup.wanted(Runner::Pytest) else { return };
    // One node id that does not exist would stop the run, so files and names select instead.
    let is_keyword = |name: &String| name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let names = wanted.names().filter(|names| names.iter().all(is_keyword));
    if let Some(names) = names.filter(|_| !setup.line.has_flag(&["-k"])) {
        setup.line.add(&format!("-k {}", word(&names.join(" or "))));
    }
    if let Some(files) = wanted.files(setup.root, &setup.line.folder).filter(|_| !names_files) {
        for file in files {
            setup.line.append(&word(&file));
        }
    }
}

/// Nothing is narrowed here: in `pytest a && pytest b`, a run with no test would stop the next.
pub fn set_variables(setup: &mut Setup) {
    let report = r#"\"--junitxml=$SNAPCONTEXT_REPORTS/pytest.xml\""#;
    setup.extend_variable("PYTEST_ADDOPTS", &format!("{report} {WHOLE_SUITE} -rfEp"));
    let passed_on = "testenv.pass_env+=PYTEST_ADDOPTS";
    setup.run_before(&format!(
        r#"export TOX_OVERRIDE="${{TOX_OVERRIDE:+$TOX_OVERRIDE;}}{passed_on}""#
    ));
}

pub fn is_listed_pass(line: &str) -> bool {
    line.starts_with("PASSED ") && LISTED.is_match(line)
}

pub fn read(run: &Run, reading: &mut Reading) {
    let Some(report) = run.reports("pytest").next() else { return };
    let is_direct = run.line.runner == Runner::Pytest;
    let summaries = run.printed().matches(SUMMARY).count();
    // A pytest that printed nothing was started by a test of another runner.
    let has_printed = summaries > 0 || report::parse(run.printed()).counts.is_some();
    if !is_direct && !has_printed {
        return;
    }
    reading.is_complete = true;
    reading.broke_off |=
        is_direct && !ORDERLY_EXITS.iter().any(|code| run.status() == Status::Exited(*code));
    let mut ids = HashSet::new();
    // An interrupted run leaves a case with no name.
    for case in junit::cases(&report.text).into_iter().filter(|case| !case.name.is_empty()) {
        let result = result(run, case);
        ids.insert(result.id.clone());
        reading.add(result);
    }
    // Each run in a script overwrites the report of the one before.
    if summaries > 1 && run.line.may_hide_a_runner() {
        for result in listed(run).into_iter().filter(|result| !ids.contains(&result.id)) {
            reading.add(result);
        }
    }
}

fn result(run: &Run, case: Case) -> TestResult {
    if case.message.starts_with("collection ") {
        let place = run.place(if case.file.is_empty() { &case.name } else { &case.file });
        let status = if case.status.is_failure() { TestStatus::Broken } else { case.status };
        let group = Runner::Pytest.group(&place.shown, status, &case.detail);
        return TestResult { file: place.file, ..group };
    }
    let (place, classes) = module_of(run, &case);
    let title = classes.into_iter().chain([case.name.as_str()]).collect::<Vec<_>>().join("::");
    TestResult { detail: case.detail.clone(), ..test(place, &title, case.status) }
}

fn test(place: Place, title: &str, status: TestStatus) -> TestResult {
    let name = title.split('[').next().and_then(|path| path.rsplit("::").next()).unwrap_or(title);
    TestResult {
        name: name.to_owned(),
        file: place.file,
        ..Runner::Pytest.test(&place.shown, title, status)
    }
}

/// Splits `tests.test_cart.TestTotals` into its file and its classes. The report's own `file` is
/// where the function is written, which for an inherited or decorated test is elsewhere.
fn module_of<'a>(run: &Run, case: &'a Case) -> (Place, Vec<&'a str>) {
    let parts: Vec<&str> = case.class.split('.').collect();
    let dotted = case.file.trim_end_matches(".py").replace(['/', '\\'], ".");
    let own: Vec<&str> = dotted.split('.').collect();
    if parts.starts_with(&own) {
        return (run.place(&case.file), parts[own.len()..].to_vec());
    }
    let at = |length: usize| {
        (run.place(&format!("{}.py", parts[..length].join("/"))), parts[length..].to_vec())
    };
    let existing = (1..=parts.len()).rev().map(at).find(|(place, _)| place.file.is_some());
    existing.unwrap_or_else(|| {
        let first_class = parts.iter().position(|part| part.starts_with(char::is_uppercase));
        at(first_class.unwrap_or(parts.len()).max(1))
    })
}

fn listed(run: &Run) -> Vec<TestResult> {
    let failures = report::parse(run.printed()).failures;
    let result = |found: regex::Captures| {
        let place = run.place(&found[2]);
        let id =
            found.get(3).map_or(found[2].into(), |it| format!("{}::{}", &found[2], it.as_str()));
        let detail = failures.iter().find(|it| it.name == id).map_or("", |it| &it.detail);
        let Some(title) = found.get(3) else {
            let group = Runner::Pytest.group(&place.shown, TestStatus::Broken, detail);
            return TestResult { file: place.file, ..group };
        };
        let status = if &found[1] == "PASSED" { TestStatus::Passed } else { TestStatus::Failed };
        TestResult { detail: detail.into(), ..test(place, title.as_str(), status) }
    };
    run.printed().lines().filter_map(|line| LISTED.captures(line)).map(result).collect()
}
