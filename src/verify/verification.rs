//! Decides whether the tests say "done". The test loop, plans and best-of all ask here.

use std::sync::Arc;

use super::{Outcome, Selection, TestEvent, TestResult, TestSummary, Tests, feedback};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;

/// The test runs of one piece of work. `summary` is kept up to date, also when one fails.
pub struct Verification<'a> {
    pub tests: Tests,
    pub summary: &'a mut TestSummary,
    pub report: Arc<dyn Fn(TestEvent) + Send + Sync>,
}

impl Verification<'_> {
    /// Runs the tests for their own sake, with no work to judge.
    pub async fn run_once(&mut self) -> Result<Outcome, Problem> {
        self.announce(self.tests.command());
        let (outcome, verdict) = self.tests.verify().await?;
        self.summary.verdict = Some(verdict);
        self.summary.count_after = outcome.tests_run();
        self.publish(&outcome);
        Ok(outcome)
    }

    /// Judges the tree as it is, once the work is over.
    pub async fn judge_final_tree(&mut self) -> Result<(), Problem> {
        self.summary.attempts = 1;
        let outcome = self.whole_suite().await?;
        if outcome.passed {
            return self.confirm_pass().await;
        }
        let message = format!("the tests do not pass on the final tree: {}", outcome.status);
        let next_step = "mend that with `snapcontext fix \"TASK\"`";
        Err(Problem::new(outcome.stop(), message).hint(self.tests.session.or_revert(next_step)))
    }

    /// A pass counts only if it is about the tree as it is now, and no test has gone missing.
    pub(super) async fn confirm_pass(&mut self) -> Result<(), Problem> {
        // A first run may rewrite a lock file or a snapshot; a second then settles it.
        if self.summary.verdict.as_ref().is_some_and(|it| !it.changed_during_tests.is_empty()) {
            self.whole_suite().await?;
        }
        self.require_valid_pass()?;
        match self.summary.count_before.zip(self.summary.count_after) {
            Some((before, after)) if after < before => {
                let message = format!(
                    "the tests pass, but the number of tests run dropped from {before} to {after}"
                );
                let next_step = "keep the change if those tests were meant to go";
                let hint = self.tests.session.or_revert(next_step);
                Err(Problem::new(Stop::TestsMissing, message).hint(hint))
            }
            _ => Ok(()),
        }
    }

    pub fn require_valid_pass(&self) -> Result<(), Problem> {
        let verdict = self.summary.verdict.as_ref();
        if verdict.is_some_and(|it| it.is_valid_pass()) {
            return Ok(());
        }
        let reason = verdict.map_or("", |verdict| &verdict.reason);
        let message = format!("the tests passed, but the pass is not valid: {reason}");
        Err(Problem::new(Stop::Unverified, message)
            .hint("put that right, then run `snapcontext work verify`"))
    }

    pub(super) async fn whole_suite(&mut self) -> Result<Outcome, Problem> {
        let outcome = self.run_once().await?;
        self.unless_blocked(outcome)
    }

    /// Stores no verdict.
    pub(super) async fn some_tests(&mut self, tests: &[&TestResult]) -> Result<Outcome, Problem> {
        self.announce(self.tests.command());
        let outcome = self.tests.run_selection(Selection::Tests(tests)).await?;
        self.publish(&outcome);
        self.unless_blocked(outcome)
    }

    fn unless_blocked(&self, outcome: Outcome) -> Result<Outcome, Problem> {
        outcome.obstacle(self.summary.attempts == 0).map_or(Ok(outcome), Err)
    }

    fn announce(&self, command: String) {
        (self.report)(TestEvent::Started { command, attempt: self.summary.attempts });
    }

    fn publish(&mut self, outcome: &Outcome) {
        let run = self.summary.last_run.insert(feedback::for_people(outcome));
        (self.report)(TestEvent::Finished(run.clone()));
    }
}
