//! What one run of a test command amounts to.

use std::time::Duration;

use super::report::{self, Failure, Report};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::sandbox::{Denial, Finished, Status};

const SHELL_CANNOT_RUN: [i32; 2] = [126, 127];

pub struct Outcome {
    pub command: String,
    pub passed: bool,
    /// Such as "2 failed, 5 passed".
    pub status: String,
    pub exit_code: Option<i32>,
    pub output: String,
    pub report: Report,
    pub duration: Duration,
    pub denial: Option<Denial>,
}

impl Outcome {
    pub(crate) fn of(command: &str, finished: Finished) -> Self {
        let report = report::parse(&finished.output);
        let status = match (finished.status, report.counts) {
            (Status::TimedOut, _) => format!("timed out after {} s", finished.duration.as_secs()),
            (Status::Signalled(signal), _) => format!("ended by signal {signal}"),
            (Status::Cancelled, _) => "interrupted".to_owned(),
            _ if report.found_no_tests => "no tests were found".to_owned(),
            (Status::Exited(0), Some(counts)) => format!("{} passed", counts.passed),
            (Status::Exited(0), None) => "passed".to_owned(),
            (_, Some(counts)) if counts.failed > 0 => {
                format!("{} failed, {} passed", counts.failed, counts.passed)
            }
            (Status::Exited(code), _) => format!("failed with exit code {code}"),
        };
        let exit_code = if let Status::Exited(code) = finished.status { Some(code) } else { None };
        Self {
            command: command.to_owned(),
            passed: exit_code == Some(0) && !report.found_no_tests,
            status,
            exit_code,
            report,
            output: finished.output,
            duration: finished.duration,
            denial: finished.denial,
        }
    }

    /// Passing tests, followed by the lint command.
    pub(crate) fn with_lint(self, lint: Self) -> Self {
        let command = format!("{} && {}", self.command, lint.command);
        let duration = self.duration + lint.duration;
        if lint.exit_code == Some(0) {
            return Self { command, duration, ..self };
        }
        let failure = Failure { name: lint.command.clone(), detail: lint.output.clone() };
        Self {
            status: format!("{}, but `{}` fails", self.status, lint.command),
            report: Report { failures: vec![failure], ..self.report },
            passed: false,
            command,
            duration,
            ..lint
        }
    }

    /// Why work that ends with this failed run is not done.
    pub fn stop(&self) -> Stop {
        if self.report.found_no_tests { Stop::NoTests } else { Stop::TestsFailed }
    }

    pub fn tests_run(&self) -> Option<u32> {
        let counted = self.report.counts.map(|counts| counts.passed.saturating_add(counts.failed));
        counted.or(self.report.found_no_tests.then_some(0))
    }

    /// False when the run broke off, or failed in more ways than were recognised.
    pub(crate) fn names_every_failure(&self) -> bool {
        let named = self.report.failures.len();
        self.exit_code.is_some()
            && !self.output.contains("[build failed]")
            && self.report.counts.is_none_or(|counts| counts.failed as usize <= named)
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
        let last_line = self.output.trim_end().lines().next_back().unwrap_or_default();
        let lacks_runner = self.exit_code.is_some_and(|code| SHELL_CANNOT_RUN.contains(&code))
            || last_line.contains(": No module named ") && !last_line.contains("Error");
        (is_first_run && lacks_runner).then(|| {
            Problem::usage(format!("the test command `{}` cannot start: {last_line}", self.command))
                .hint("install what it needs, or name another with --test-command CMD")
        })
    }
}
