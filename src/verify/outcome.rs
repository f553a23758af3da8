//! What one run of the tests amounts to.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::report::{self, Failure, Report};
use super::runners::Reading;
use super::{Counts, Extent, Results, TestOutcome, TestResult, TestStatus, failure_text};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::policy::Redactor;
use crate::sandbox::{Denial, Finished, Status};

const SHELL_CANNOT_RUN: [i32; 2] = [126, 127];
/// The bytes that explain the failure of one test, and of more than one.
const ROOM_FOR_A_TEST: usize = 1600;
const ROOM_FOR_MORE: usize = 4000;

#[derive(Clone)]
pub struct Outcome {
    pub command: String,
    /// Nothing failed, and a test passed.
    pub passed: bool,
    /// Such as "2 failed, 5 passed".
    pub status: String,
    pub exit_code: Option<i32>,
    pub output: String,
    pub results: Results,
    /// For people. It also has the counts and failures of a runner that gives no results per test.
    pub report: Report,
    pub duration: Duration,
    pub denial: Option<Denial>,
    missing_program: Option<MissingProgram>,
}

#[derive(Clone)]
struct MissingProgram {
    command: String,
    /// The shell's own words.
    complaint: String,
    /// The tests before it in the script ran, and passed.
    is_after_a_pass: bool,
}

impl Outcome {
    /// One suite's run. `line` and `finished` are redacted already.
    pub(super) fn of(
        line: &str,
        finished: Finished,
        reading: Reading,
        redactor: &Redactor,
    ) -> Self {
        let printed = report::parse(&finished.output);
        let names_tests = !reading.results.is_empty();
        let counts = if names_tests { Some(reading.counts) } else { printed.counts };
        let Counts { passed, failed, .. } = counts.unwrap_or_default();
        let found_no_tests = passed == 0
            && failed == 0
            && !reading.broke_off
            && match finished.status {
                Status::Exited(0) if names_tests || printed.found_no_tests => true,
                Status::Exited(0) => {
                    reading.is_complete && !report::has_a_package_with_tests(&finished.output)
                }
                Status::Exited(code) => report::fails_for_lack_of_tests(code, &finished.output),
                Status::Signalled(_) | Status::TimedOut | Status::Cancelled => false,
            };

        let settle = |result: TestResult| {
            let room = if result.extent == Extent::Test { ROOM_FOR_A_TEST } else { ROOM_FOR_MORE };
            TestResult {
                id: redactor.redact(&result.id).into_owned(),
                name: redactor.redact(&result.name).into_owned(),
                detail: failure_text::cut(&redactor.redact(&result.detail), room),
                suite: line.to_owned(),
                ..result
            }
        };
        let mut results: Results = reading.results.into_iter().map(settle).collect();
        let is_orderly = matches!(finished.status, Status::Exited(_)) && !reading.broke_off;
        let has_failed =
            !found_no_tests && (!finished.status.success() || !is_orderly || failed > 0);
        let is_unexplained = has_failed && (!is_orderly || results.failures().next().is_none());
        let failures =
            if names_tests { results.failures().map(failure).collect() } else { printed.failures };
        let missing_program =
            missing_program(&finished).filter(|_| is_unexplained).map(|complaint| MissingProgram {
                command: line.to_owned(),
                complaint,
                is_after_a_pass: passed > 0 && failed == 0,
            });
        if is_unexplained {
            let ran_nothing = passed == 0 && failed == 0 && reading.expects_tests;
            let is_unbuilt = ran_nothing && finished.status != Status::TimedOut;
            let status = if is_unbuilt { TestStatus::Broken } else { TestStatus::Failed };
            results.add(whole_suite(line, status, &finished));
        } else if !names_tests && !found_no_tests {
            results.add(whole_suite(line, TestStatus::Passed, &finished));
        }

        let exit_code = match finished.status {
            // A runner that was told to go on after a failure may forget it.
            Status::Exited(0) if has_failed => Some(1),
            Status::Exited(code) => Some(code),
            Status::Signalled(_) | Status::TimedOut | Status::Cancelled => None,
        };
        let report = Report { counts, failures, found_no_tests };
        let passed = !has_failed && !found_no_tests;
        Self {
            command: line.to_owned(),
            passed,
            status: broken_off(&finished).unwrap_or_else(|| summary(passed, exit_code, &report)),
            exit_code,
            output: finished.output,
            results,
            report,
            duration: finished.duration,
            denial: finished.denial,
            missing_program,
        }
    }

    /// Several suites as one. A suite without tests is no failure beside one that passes.
    pub(super) fn together(command: String, mut suites: Vec<Self>) -> Self {
        if suites.len() == 1 {
            return Self { command, ..suites.remove(0) };
        }
        let has_failed = |suite: &&Self| !suite.passed && !suite.report.found_no_tests;
        let worst = suites.iter().filter(has_failed).min_by_key(|suite| suite.exit_code.is_some());
        let has_a_pass = suites.iter().any(|suite| suite.passed);
        let passed = has_a_pass && worst.is_none();
        let exit_code = worst.map_or(Some(0), |suite| suite.exit_code);
        let report = Report {
            counts: suites.iter().filter_map(|suite| suite.report.counts).reduce(sum),
            failures: suites.iter().flat_map(|suite| suite.report.failures.clone()).collect(),
            found_no_tests: suites.iter().all(|suite| suite.report.found_no_tests),
        };
        let status = match worst
            .filter(|_| report.counts.is_none_or(|it| it.failed == 0) || exit_code.is_none())
        {
            Some(suite) => format!("`{}` {}", suite.command, suite.status),
            None => summary(passed, exit_code, &report),
        };
        // One language's missing tools do not stop the work in another.
        let has_results = suites
            .iter()
            .any(|it| it.passed || it.missing_program.is_none() && it.tests_run() > Some(0));
        let missing_program = suites.iter().find_map(|suite| suite.missing_program.clone());
        let titled = |suite: &Self| format!("$ {}\n{}", suite.command, suite.output.trim_end());
        Self {
            command,
            passed,
            status,
            exit_code,
            output: suites.iter().map(titled).collect::<Vec<_>>().join("\n\n"),
            results: suites.iter().flat_map(|suite| suite.results.iter().cloned()).collect(),
            report,
            duration: suites.iter().map(|suite| suite.duration).sum(),
            denial: suites.iter().find_map(|suite| suite.denial.clone()),
            missing_program: missing_program.filter(|_| !has_results),
        }
    }

    /// Adds a run of the lint command `line`, which counts by its exit code alone.
    pub(super) fn with_lint(mut self, line: &str, lint: Finished) -> Self {
        let has_run_tests = !self.command.is_empty();
        let status = if lint.status.success() { TestStatus::Passed } else { TestStatus::Failed };
        let result = TestResult {
            id: format!("lint: {line}"),
            name: "lint".to_owned(),
            ..whole_suite(line, status, &lint)
        };
        self.command =
            if has_run_tests { format!("{} && {line}", self.command) } else { line.into() };
        self.duration += lint.duration;
        if !has_run_tests {
            self.passed = true;
            self.status = "passed".to_owned();
            self.report.found_no_tests = false;
        }
        if status == TestStatus::Passed {
            self.results.extend((!self.report.found_no_tests).then_some(result));
            return self;
        }
        let joint = if self.passed { "but" } else { "and" };
        let fails = format!("`{line}` fails");
        self.status =
            if has_run_tests { format!("{}, {joint} {fails}", self.status) } else { fails };
        if self.passed {
            self.exit_code = if let Status::Exited(code) = lint.status { Some(code) } else { None };
            self.output.clear();
        }
        self.passed = false;
        self.output += &lint.output;
        self.report.failures.push(Failure { name: line.to_owned(), detail: result.detail.clone() });
        self.results.add(result);
        let complaint = missing_program(&lint);
        let missing = complaint.map(|complaint| MissingProgram {
            command: line.to_owned(),
            complaint,
            is_after_a_pass: false,
        });
        self.missing_program = self.missing_program.or(missing);
        self.denial = self.denial.or(lint.denial);
        self
    }

    pub(super) fn for_verdict(&self) -> TestOutcome {
        TestOutcome {
            command: self.command.clone(),
            exit_code: self.exit_code,
            passed: self.passed,
            counts: self.counts(),
            duration: self.duration,
        }
    }

    pub fn counts(&self) -> Option<Counts> {
        self.report.counts
    }

    /// Why work that ends with this failed run is not done.
    pub fn stop(&self) -> Stop {
        if self.report.found_no_tests { Stop::NoTests } else { Stop::TestsFailed }
    }

    pub fn tests_run(&self) -> Option<u32> {
        let counted = self.counts().map(|counts| counts.passed.saturating_add(counts.failed));
        counted.or(self.report.found_no_tests.then_some(0))
    }

    /// A cause that no edit can mend, and that the model must not be set to "fix".
    pub fn obstacle(&self, is_first_run: bool) -> Option<Problem> {
        if self.passed {
            return None;
        }
        if let Some(denial) = &self.denial {
            let first = match denial {
                Denial::Network => "if dependencies are missing, fetch them yourself first; else, ",
                _ => "",
            };
            let problem = Problem::new(
                Stop::TestsBlocked,
                format!("the sandbox stopped the tests: {denial}"),
            );
            return Some(problem.hint(format!("{first}{}", denial.hint())));
        }
        // Later on, an edit may be the cause. But failing tests can hide a later step until then.
        let MissingProgram { command, complaint, is_after_a_pass } =
            self.missing_program.as_ref().filter(|it| is_first_run || it.is_after_a_pass)?;
        let verb = if *is_after_a_pass { "finish" } else { "start" };
        let problem =
            Problem::usage(format!("the test command `{command}` cannot {verb}: {complaint}"));
        Some(problem.hint("install what it needs, or name another with --test-command CMD"))
    }

    /// The same for a proof. Where other tests pass, one that the sandbox stops is just a failing
    /// test: many a suite has an old one that needs the network.
    pub fn obstacle_to_a_proof(&self, is_first_run: bool) -> Option<Problem> {
        let passes = |it: &TestResult| it.extent == Extent::Test && it.status == TestStatus::Passed;
        let names_what_failed = self.results.failures().all(|it| it.extent != Extent::Suite);
        let goes_on = names_what_failed && self.results.iter().any(passes);
        self.obstacle(is_first_run).filter(|it| it.stop != Stop::TestsBlocked || !goes_on)
    }
}

fn whole_suite(line: &str, status: TestStatus, finished: &Finished) -> TestResult {
    let mut detail = String::new();
    if status.is_failure() {
        detail = failure_text::cut(&finished.output, ROOM_FOR_MORE);
        detail.extend(broken_off(finished).map(|how| format!("\n[{how}]")));
    }
    TestResult {
        id: line.to_owned(),
        name: line.to_owned(),
        group: line.to_owned(),
        suite: line.to_owned(),
        extent: Extent::Suite,
        status,
        detail,
        ..TestResult::default()
    }
}

fn failure(result: &TestResult) -> Failure {
    Failure { name: result.id.clone(), detail: result.detail.clone() }
}

fn sum(a: Counts, b: Counts) -> Counts {
    Counts {
        passed: a.passed.saturating_add(b.passed),
        failed: a.failed.saturating_add(b.failed),
        skipped: a.skipped.saturating_add(b.skipped),
    }
}

fn broken_off(finished: &Finished) -> Option<String> {
    match finished.status {
        Status::TimedOut => Some(format!("timed out after {} s", finished.duration.as_secs())),
        Status::Signalled(signal) => Some(format!("ended by signal {signal}")),
        Status::Cancelled => Some("interrupted".to_owned()),
        Status::Exited(_) => None,
    }
}

fn summary(has_passed: bool, exit_code: Option<i32>, report: &Report) -> String {
    match report.counts {
        _ if report.found_no_tests => "no tests were found".to_owned(),
        Some(Counts { passed: passed @ 1.., .. }) if has_passed => format!("{passed} passed"),
        _ if has_passed => "passed".to_owned(),
        Some(Counts { passed, failed: failed @ 1.., .. }) => {
            format!("{failed} failed, {passed} passed")
        }
        _ => format!("failed with exit code {}", exit_code.unwrap_or(1)),
    }
}

/// The line in which a shell, `make` or Python says that a program is not there.
fn missing_program(finished: &Finished) -> Option<String> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let shell = r"sh: (?:(?:line )?\d+: )?\S+: (?:command )?not found$|command not found: \S+$";
        let make = r"^make(?:\[\d+\])?: [^\s*]+: (?:No such file or directory|Command not found)$";
        let python = r"python[\d.]*(?:\.exe)?: No module named \w+$";
        Regex::new(&format!("{shell}|{make}|{python}")).expect("a fixed pattern is valid")
    });
    let Status::Exited(code) = finished.status else { return None };
    let last_lines = || finished.output.lines().rev().map(str::trim).filter(|it| !it.is_empty());
    // A test may print the same. What ended the script is last, or confirmed by its package manager.
    let confirms =
        |line: &str| ["127", "ELIFECYCLE", "ERR_PNPM"].iter().any(|it| line.contains(it));
    let is_confirmed = SHELL_CANNOT_RUN.contains(&code) || last_lines().take(4).any(confirms);
    let reach = if is_confirmed { 12 } else { 1 };
    let named = last_lines().take(reach).find(|line| COMPLAINT.is_match(line));
    let last = SHELL_CANNOT_RUN.contains(&code).then(|| last_lines().next().unwrap_or_default());
    named.or(last).map(str::to_owned)
}
