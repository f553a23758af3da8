//! The tests' side of the test loop: it judges each attempt, and says what to do next.

use std::path::Path;
use std::time::Duration;

use super::{Failure, Outcome, Relevance, TestResult, Verification, feedback};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;

pub struct TestLoop<'a> {
    verification: Verification<'a>,
    relevance: Relevance,
    /// The failing tests that the task concerns.
    failing: Vec<TestResult>,
    /// Whether it pays to run some tests before all of them.
    is_slow: bool,
    /// Bytes for the failures in one message.
    room: usize,
}

pub enum Judgement {
    Passed,
    /// With what the model is told.
    TryAgain(String),
}

impl<'a> TestLoop<'a> {
    /// Runs the tests before any change. Also returns what the model is told of that run.
    pub async fn begin(
        mut verification: Verification<'a>,
        task: &str,
    ) -> Result<(Self, String), Problem> {
        let outcome = verification.whole_suite().await?;
        verification.summary.count_before = outcome.tests_run();
        let session = &verification.tests.session;
        let settings = &session.project.settings.run;
        let is_slow = outcome.duration >= Duration::from_secs(settings.slow_suite_seconds);
        let room = session.turn.output_limit().min(settings.first_request_tokens.get() as usize);
        let relevance = Relevance::new(task, outcome.report.failures.clone());
        let evidence = feedback::first(&outcome, &relevance, room);
        let ours = outcome.report.failures.iter().filter(|it| !relevance.passes_over(it));
        let failing = results_of(&outcome, &ours.collect::<Vec<_>>());
        Ok((Self { verification, relevance, failing, is_slow, room }, evidence))
    }

    pub fn start_attempt(&mut self) {
        self.verification.summary.attempts += 1;
    }

    /// An error ends the loop.
    pub async fn judge_attempt(&mut self) -> Result<Judgement, Problem> {
        let Self { verification, relevance, failing, is_slow, room } = self;
        let session = verification.tests.session.clone();
        let changes = session.turn.recorder.changes();
        for change in &changes {
            verification.tests.cover(Path::new(&change.path));
        }
        let stems: Vec<String> = changes.iter().filter_map(|change| stem(&change.path)).collect();
        let concerns = |failure: &&Failure| relevance.concerns(failure, &stems);
        let attempts = session.project.settings.run.max_iterations.get();
        // The last attempt always ends with the whole suite, for the verdict.
        let is_last = verification.summary.attempts == attempts;
        let early = if *is_slow && !is_last && !failing.is_empty() {
            Some(verification.some_tests(&failing.iter().collect::<Vec<_>>()).await?)
        } else {
            None
        };
        let early = early.filter(|early| early.report.failures.iter().any(|it| concerns(&it)));
        let outcome = match early {
            Some(early) => early,
            None => verification.whole_suite().await?,
        };
        if outcome.passed {
            verification.summary.unrelated_failures.clear();
            return verification.confirm_pass().await.map(|()| Judgement::Passed);
        }
        let (ours, others): (Vec<_>, Vec<_>) = outcome.report.failures.iter().partition(concerns);
        verification.summary.unrelated_failures = others.iter().copied().map(name).collect();
        if ours.is_empty() && !others.is_empty() && outcome.names_every_failure() {
            let message = "the tests still fail, but only as they did before this run";
            return Err(Problem::new(Stop::UnrelatedFailures, message)
                .hint("give those failures a task of their own, or narrow --test-command"));
        }
        if is_last {
            let message =
                format!("the tests do not pass after {attempts} attempt(s): {}", outcome.status);
            let next_step = if changes.is_empty() {
                "the model changed nothing: say more about the task, or try another model"
            } else {
                "raise --max-iterations"
            };
            return Err(Problem::new(outcome.stop(), message).hint(session.or_revert(next_step)));
        }
        let told = feedback::after_attempt(&outcome, &ours, &others, *room);
        *failing = results_of(&outcome, &ours);
        Ok(Judgement::TryAgain(told))
    }
}

fn results_of(outcome: &Outcome, failures: &[&Failure]) -> Vec<TestResult> {
    failures.iter().filter_map(|failure| outcome.results.get(&failure.name).cloned()).collect()
}

fn name(failure: &Failure) -> String {
    failure.name.clone()
}

fn stem(path: &str) -> Option<String> {
    Some(Path::new(path).file_stem()?.to_string_lossy().into_owned())
}
