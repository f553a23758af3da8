//! The model's side of the test loop: work, have the attempt judged, and work again.

use super::{Agent, verification};
use crate::platform::problem::Problem;
use crate::verify::{Judgement, TestLoop, TestSummary, Tests};

impl Agent<'_> {
    /// `answer` and `summary` are kept up to date, also when the loop fails.
    pub async fn until_tests_pass(
        &mut self,
        tests: Tests,
        answer: &mut String,
        summary: &mut TestSummary,
    ) -> Result<(), Problem> {
        let job = self.job;
        let verification = verification(tests, summary, &job.events);
        let (mut test_loop, evidence) = TestLoop::begin(verification, &job.task).await?;
        let mut input = self.open(&evidence).await?;
        loop {
            test_loop.start_attempt();
            *answer = self.turn(input).await?;
            // Before the tests, which may well pass on code that nobody was allowed to change.
            job.require_no_refusal()?;
            match test_loop.judge_attempt().await? {
                Judgement::Passed => return job.require_a_change(),
                Judgement::TryAgain(feedback) => input = vec![feedback],
            }
        }
    }
}
