//! `cargo test`, through what it prints, and nextest, through its JUnit report.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::script::word;
use super::{Reading, Run, Runner, Setup, junit, pattern};
use crate::sandbox::Status;
use crate::verify::{TestResult, TestStatus};

pub const FLAGS: &str = "--no-fail-fast";

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let binary = r"Running (?:unittests )?(.+) \(.*[/\\]([^/\\]+)-[0-9a-f]{16}(?:\.exe)?\)";
    pattern(&format!(r"^\s+(?:{binary}|Doc-tests (\S+))$"))
});
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\.(?: (.*))?$")
});
static DOCTEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.+?) - (?:(.+) )?\(line \d+\)$"));

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["-q", "--quiet", FLAGS]);
    setup.line.prepend(FLAGS);
    let Some(names) = setup.wanted(Runner::Cargo).and_then(|wanted| wanted.names()) else { return };
    // More names would widen a filter of the user's, or be taken as exact.
    let arguments = setup.line.arguments();
    if arguments.iter().all(|word| word.starts_with('-') && word != "--exact") {
        if !setup.line.has_word("--") {
            setup.line.append("--");
        }
        for name in names {
            setup.line.append(&word(&name));
        }
    }
}

/// One binary's tests, or one crate's doctests.
#[derive(Default)]
struct Target {
    group: String,
    source: String,
    /// Each test's name as printed, and the rest of its line.
    tests: Vec<(String, String)>,
    accounts: HashMap<String, String>,
    /// The failure whose account is being read.
    explaining: Option<String>,
    listed_failures: Vec<String>,
    other_output: String,
    has_begun: bool,
    is_past_tests: bool,
    has_total: bool,
    has_failed: bool,
}

pub fn read(run: &Run, reading: &mut Reading) {
    let mut target: Option<Target> = None;
    let mut has_failed = false;
    for line in run.printed().lines() {
        let is_quoted = target.as_ref().is_some_and(|it| it.is_past_tests && !it.has_total);
        if let Some(found) = TARGET.captures(line).filter(|_| !is_quoted) {
            let source = found.get(1).map_or(String::new(), |it| it.as_str().replace('\\', "/"));
            let group = match found.get(3) {
                Some(name) => format!("{} (doc)", name.as_str()),
                None => format!("{} ({source})", &found[2]),
            };
            if let Some(ended) = target.replace(Target { group, source, ..Target::default() }) {
                has_failed |= ended.has_failed;
                ended.conclude(run, reading);
            }
        } else if let Some(target) = &mut target {
            target.take(line);
        }
    }
    let Some(last) = target else { return };
    has_failed |= last.has_failed;
    last.conclude(run, reading);
    // Cargo counts the targets that failed only when it went on to the end.
    let went_on =
        [" target failed:", " targets failed:"].iter().any(|it| run.printed().contains(it));
    reading.broke_off |=
        has_failed && !went_on || run.printed().contains("\nerror: could not compile");
}

impl Target {
    fn take(&mut self, line: &str) {
        let heading = line.strip_prefix("---- ").and_then(|it| it.strip_suffix(" stdout ----"));
        if line.starts_with("running ") && (!self.is_past_tests || self.has_total) {
            // Doctests can come in two runs.
            self.has_begun = true;
            self.is_past_tests = false;
            self.has_total = false;
        } else if line.starts_with("test result: ") {
            self.has_total = true;
            self.explaining = None;
        } else if line.starts_with("error: test failed")
            || line.starts_with("error: doctest failed")
        {
            self.has_failed = true;
        } else if line == "failures:" || line == "successes:" {
            self.is_past_tests = true;
            self.explaining = None;
        } else if let Some(name) = heading {
            self.explaining = Some(name.to_owned());
        } else if let Some(name) = &self.explaining {
            self.accounts.entry(name.clone()).or_default().extend([line, "\n"]);
        } else if let Some(found) = TEST.captures(line).filter(|_| !self.is_past_tests) {
            self.tests.push((found[1].into(), found.get(2).map_or("", |it| it.as_str()).into()));
        } else if let Some((_, ending)) = self.tests.last_mut().filter(|_| line == "FAILED") {
            *ending = line.into();
        } else if self.is_past_tests && !self.has_total && line.starts_with("    ") {
            self.listed_failures.push(line.trim().to_owned());
        } else {
            self.other_output.extend([line, "\n"]);
        }
    }

    fn conclude(self, run: &Run, reading: &mut Reading) {
        let mut names_a_failure = false;
        for (printed, ending) in &self.tests {
            let status = if ending.starts_with("ignored") {
                TestStatus::Skipped
            } else if ending.starts_with("ok") {
                TestStatus::Passed
            } else if ending.starts_with("FAILED") || self.listed_failures.contains(printed) {
                TestStatus::Failed
            } else if self.has_total {
                TestStatus::Passed
            } else {
                continue;
            };
            names_a_failure |= status.is_failure();
            let account = self.accounts.get(printed).unwrap_or(&self.other_output);
            let detail = if status.is_failure() { account.clone() } else { String::new() };
            reading.add(TestResult { detail, ..self.result(run, printed, status) });
        }
        if self.has_begun && !self.has_total || self.has_failed && !names_a_failure {
            reading.add(Runner::Cargo.group(&self.group, TestStatus::Failed, &self.other_output));
        } else if !self.has_begun && !self.source.is_empty() && run.status() != Status::TimedOut {
            // A target with its own `main` is one test.
            reading.add(Runner::Cargo.test(&self.group, "main", TestStatus::Passed));
        }
    }

    fn result(&self, run: &Run, printed: &str, status: TestStatus) -> TestResult {
        if let Some(found) = DOCTEST.captures(printed) {
            let item = found.get(2).map_or(&found[1], |it| it.as_str());
            let title = format!("{} - {item}", &found[1]);
            let name = item.rsplit("::").next().unwrap_or(item).to_owned();
            let file = run.place(&found[1]).file;
            return TestResult { name, file, ..Runner::Cargo.test(&self.group, &title, status) };
        }
        let (module, name) = printed.rsplit_once("::").unwrap_or(("", printed));
        // A module's tests may be in any file.
        let file = module.is_empty().then(|| run.place(&self.source).file).flatten();
        TestResult { name: name.into(), file, ..Runner::Cargo.test(&self.group, printed, status) }
    }
}

pub fn add_nextest_flags(setup: &mut Setup) {
    let config = r#""$SNAPCONTEXT_REPORTS/nextest.toml""#;
    let text = r#"'[profile.default.junit]\npath = "%s/nextest.xml"\n' "$SNAPCONTEXT_REPORTS""#;
    setup.run_before(&format!("printf {text} > {config}"));
    setup.line.remove(&["--fail-fast", FLAGS]);
    let has_filter = setup.line.arguments().iter().any(|word| !word.starts_with("--"));
    setup.line.add(&format!("{FLAGS} --tool-config-file snapcontext:{config}"));
    let names = setup.wanted(Runner::Nextest).and_then(|wanted| wanted.names());
    for name in names.filter(|_| !has_filter).unwrap_or_default() {
        setup.line.add(&word(&name));
    }
}

pub fn read_nextest(run: &Run, reading: &mut Reading) {
    for case in run.reports("nextest").flat_map(|report| junit::cases(&report.text)) {
        let name = case.name.rsplit("::").next().unwrap_or_default().to_owned();
        let test = Runner::Nextest.test(&case.class, &case.name, case.status);
        reading.add(TestResult { name, detail: case.detail, ..test });
    }
}
