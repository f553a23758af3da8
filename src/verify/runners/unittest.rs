//! unittest and Django's runner, through what they print when verbose.

use std::sync::LazyLock;

use regex::Regex;

use super::script::word;
use super::{Reading, Run, Runner, Setup, pattern};
use crate::verify::{Extent, TestResult, TestStatus};

const FIXTURES: [&str; 4] = ["setUpClass", "tearDownClass", "setUpModule", "tearDownModule"];

/// The test's name and its dotted path. With a docstring, the dots are on the next line.
static START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([\w.]+) \(([\w.<>]+)\)(?: \.\.\.(?: |$)|$)"));
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\w.]+) \(([\w.<>]+)\)"));
/// What a test prints can come before it on the line.
static ENDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|\.\.\. )(ok|FAIL|ERROR)$|(expected failure|unexpected success|skipped ['"].*)$"#,
    )
});
static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Ran \d+ tests? in "));

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["-f", "--failfast", "-q", "--quiet"]);
    setup.line.add(if setup.line.has_word("manage.py") { "-v 2" } else { "-v" });
    let wanted = setup.wanted(Runner::Unittest).filter(|_| !setup.line.has_flag(&["-k"]));
    for test in wanted.iter().flat_map(|wanted| wanted.tests()) {
        let part = match test.extent {
            Extent::Test => format!("*{}.*{}", test.group, test.name),
            Extent::Group | Extent::Suite => format!("{}.", test.group),
        };
        setup.line.add(&format!("-k {}", word(&part)));
    }
}

pub fn is_listed_pass(line: &str) -> bool {
    line.ends_with(") ... ok") && START.is_match(line)
}

pub fn read(run: &Run, reading: &mut Reading) {
    let is_direct = run.line.runner == Runner::Unittest;
    if !is_direct && !run.printed().lines().any(|line| TOTAL.is_match(line)) {
        return;
    }
    // The tests of the run that is being read, each with how it ended.
    let mut started: Vec<(TestResult, Option<TestStatus>)> = Vec::new();
    let mut failures: Vec<TestResult> = Vec::new();
    let mut previous = "";
    for line in run.printed().lines() {
        let heading = HEADING.captures(line).filter(|_| previous.starts_with("======"));
        previous = line;
        if TOTAL.is_match(line) {
            conclude(std::mem::take(&mut started), std::mem::take(&mut failures), reading);
        } else if let Some(found) = heading {
            failures.push(result(run, &found[1], &found[2], TestStatus::Failed));
        } else if let Some(failure) = failures.last_mut() {
            failure.detail.extend([line, "\n"]);
        } else {
            if let Some(found) = START.captures(line) {
                started.push((result(run, &found[1], &found[2], TestStatus::Passed), None));
            }
            // An indented line is about a subtest.
            if let Some((_, ending @ None)) = started.last_mut().filter(|_| !line.starts_with(' '))
            {
                *ending = status_in(line);
            }
        }
    }
    // The process died before its total.
    reading.broke_off |= !started.is_empty();
    for (test, ending) in started.into_iter().filter(|(test, _)| test.extent == Extent::Test) {
        if let Some(status) = ending {
            reading.add(TestResult { status, ..test });
        }
    }
}

fn conclude(
    started: Vec<(TestResult, Option<TestStatus>)>,
    failures: Vec<TestResult>,
    reading: &mut Reading,
) {
    // A run that is not verbose names only its failures.
    if started.is_empty() {
        return;
    }
    for (test, ending) in started {
        let is_explained = failures.iter().any(|failure| failure.id == test.id);
        if test.extent == Extent::Test && !is_explained {
            reading.add(TestResult { status: ending.unwrap_or(TestStatus::Passed), ..test });
        }
    }
    for failure in failures {
        reading.add(failure);
    }
}

fn status_in(line: &str) -> Option<TestStatus> {
    let found = ENDING.captures(line)?;
    Some(match found.get(1).or(found.get(2))?.as_str() {
        "ok" => TestStatus::Passed,
        "FAIL" | "ERROR" | "unexpected success" => TestStatus::Failed,
        _ => TestStatus::Skipped,
    })
}

/// `path` is `module.Class`, which newer Pythons follow with the name.
fn result(run: &Run, name: &str, path: &str, status: TestStatus) -> TestResult {
    let holder = path.strip_suffix(&format!(".{name}")).unwrap_or(path);
    let outside_class = holder.rsplit_once('.').map_or(holder, |(module, _)| module);
    let result = if path.starts_with("unittest.loader.") {
        Runner::Unittest.group(name, TestStatus::Broken, "")
    } else if FIXTURES.contains(&name) {
        let module = if name.ends_with("Module") { holder } else { outside_class };
        TestResult { id: format!("{holder}.{name}"), ..Runner::Unittest.group(module, status, "") }
    } else {
        let test = Runner::Unittest.test(outside_class, name, status);
        TestResult { id: format!("{holder}.{name}"), ..test }
    };
    TestResult { file: file_of(run, &result.group), ..result }
}

fn file_of(run: &Run, module: &str) -> Option<String> {
    let arguments = run.line.arguments();
    let start = arguments.iter().skip_while(|word| *word != "-s").nth(1);
    let path = module.replace('.', "/");
    let mut folders = start.map(String::as_str).into_iter().chain([".", "tests", "test"]);
    folders.find_map(|folder| run.place(&format!("{folder}/{path}.py")).file)
}
