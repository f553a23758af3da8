//! The model's side of the test loop: work, have the attempt judged, and work again.

use super::{Agent, verification};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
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
            let reply = self.turn(input).await?;
            // A later reply about a test must not push out the one that explained the fix.
            if answer.is_empty() || test_loop.is_another_try()? {
                *answer = reply;
            } else if !answer.contains(&reply) {
                answer.extend(["\n\n", &reply]);
            }
            // Before the tests, which may well pass on code that nobody was allowed to change.
            job.require_no_refusal()?;
            match test_loop.judge_attempt().await {
                Ok(Judgement::TryAgain(feedback)) => input = vec![feedback],
                Ok(Judgement::Done) => return job.require_a_change(),
                Err(problem) if problem.stop == Stop::NoChange => {
                    return job.require_a_change().and(Err(problem));
                }
                Err(problem) => return Err(problem),
            }
        }
    }
}
