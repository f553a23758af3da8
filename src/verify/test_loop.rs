//! The tests' side of the test loop: it judges each attempt, and says what to do next.

use std::time::Duration;

use super::proof::{Ask, Baseline, Change, Level, Proof, Rules};
use super::results::TestResult;
use super::{Outcome, Verification, feedback};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::undo::Mark;
use crate::workspace::file_change::FileChange;

pub struct TestLoop<'a> {
    verification: Verification<'a>,
    rules: Rules,
    baseline: Baseline,
    start: Mark,
    /// The change as the last attempt left it.
    files: Vec<FileChange>,
    last: Option<Judged>,
    /// The failing tests that the model was last told to mend.
    failing: Vec<TestResult>,
    /// Whether it pays to run some tests before all of them.
    is_slow: bool,
    /// Bytes for the failures in one message.
    room: usize,
}

struct Judged {
    /// `None` before the first attempt.
    proof: Option<Proof>,
    after: Outcome,
    /// While this count stays, no edit was made and no command has run.
    steps_begun: u64,
}

pub enum Judgement {
    Done,
    /// With what the model is told.
    TryAgain(String),
}

impl<'a> TestLoop<'a> {
    /// Runs the tests before any change. Also returns what the model is told of that run.
    pub async fn begin(
        mut verification: Verification<'a>,
        task: &str,
    ) -> Result<(Self, String), Problem> {
        let session = verification.tests.session.clone();
        let settings = &session.project.settings.run;
        let rules = Rules::new(Some(task), settings)?;
        let before = verification.whole_suite().await?;
        // The model must not be set to mend what the sandbox stops.
        if let Some(obstacle) = before.obstacle(true).filter(|_| rules.ask.owns_old_failures()) {
            return Err(obstacle);
        }
        verification.summary.count_before = before.tests_run();
        let room = session.turn.output_limit().min(settings.first_request_tokens.get() as usize);
        let evidence = feedback::first(&before, rules.ask, task, room);
        let failing = before.results.failures().filter(|_| rules.ask.owns_old_failures());
        let recorder = &session.turn.recorder;
        let test_loop = Self {
            baseline: Baseline {
                results: before.results.clone(),
                suites: verification.tests.suites(),
            },
            start: recorder.mark(),
            files: Vec::new(),
            failing: failing.cloned().collect(),
            is_slow: before.duration >= Duration::from_secs(settings.slow_suite_seconds),
            last: Some(Judged { proof: None, after: before, steps_begun: recorder.steps_begun() }),
            verification,
            rules,
            room,
        };
        Ok((test_loop, evidence))
    }

    pub fn start_attempt(&mut self) {
        self.verification.summary.attempts += 1;
    }

    /// Whether the attempt that has just ended takes the place of one that did not work.
    pub fn is_another_try(&self) -> Result<bool, Problem> {
        let proof = self.last.as_ref().and_then(|last| last.proof.as_ref());
        let had_worked = proof.is_some_and(|proof| {
            !proof.witnesses.is_empty() || proof.level == Level::Unproven && self.failing.is_empty()
        });
        Ok(!had_worked && self.changed_files()? != self.files)
    }

    /// An error ends the loop.
    pub async fn judge_attempt(&mut self) -> Result<Judgement, Problem> {
        let session = self.verification.tests.session.clone();
        let attempts = self.verification.summary.attempts;
        let files = self.changed_files()?;
        let is_idle = files == self.files;
        // A model that was shown the evidence and changed nothing has given its answer.
        let is_last = attempts == session.project.settings.run.max_iterations.get()
            || is_idle && attempts > 1;
        self.files.clone_from(&files);
        let change = Change::new(files, &self.verification.tests.command());
        let last = self.last.take();
        let last = last.filter(|last| last.steps_begun == session.turn.recorder.steps_begun());
        let last = last.filter(|_| self.verification.require_a_valid_verdict().is_ok());
        let Self { verification, rules, baseline, .. } = self;
        let (proof, after) = match last {
            Some(Judged { proof: Some(proof), after, .. }) => (proof, after),
            Some(Judged { proof: None, after, .. }) => {
                (verification.prove_outcome(baseline, &change, rules, &after).await?, after)
            }
            None => {
                if !is_last && let Some(told) = self.failing_tests_first().await? {
                    return Ok(Judgement::TryAgain(told));
                }
                self.verification.prove(&mut self.baseline, &change, &self.rules).await?
            }
        };
        let stop = self.rules.stop(&proof);
        let is_settled = matches!(stop, Stop::Done | Stop::OldFailures)
            && (proof.level != Level::Unproven || self.rules.ask == Ask::Refactoring)
            || stop == Stop::Unverified
            || after.passed && self.verification.require_a_valid_verdict().is_err();
        if is_settled || is_last {
            let next_step = if is_idle {
                "the model's reply says why it stopped"
            } else {
                "raise --max-iterations"
            };
            self.verification.conclude(proof, &after, &self.rules, next_step).await?;
            return Ok(Judgement::Done);
        }
        let is_ours = |test: &&TestResult| {
            self.rules.ask.owns_old_failures() || !proof.preexisting.contains(&test.id)
        };
        self.failing = after.results.failures().filter(is_ours).cloned().collect();
        let told = feedback::after_attempt(&after, &proof, &self.failing, self.room);
        (self.verification.report)(super::TestEvent::SentBack(proof.headline()));
        let steps_begun = session.turn.recorder.steps_begun();
        self.last = Some(Judged { proof: Some(proof), after, steps_begun });
        Ok(Judgement::TryAgain(told))
    }

    fn changed_files(&self) -> Result<Vec<FileChange>, Problem> {
        let recorder = &self.verification.tests.session.turn.recorder;
        Ok(recorder.patch_since(self.start)?.files()?)
    }

    /// In a slow suite, what to tell the model if a test that it was to mend still fails.
    async fn failing_tests_first(&mut self) -> Result<Option<String>, Problem> {
        if !self.is_slow || self.failing.is_empty() {
            return Ok(None);
        }
        let early = self.verification.some_tests(&Vec::from_iter(&self.failing)).await?;
        let was_failing = |test: &&TestResult| self.failing.iter().any(|it| it.id == test.id);
        let still: Vec<_> = early.results.failures().filter(was_failing).cloned().collect();
        Ok((!still.is_empty()).then(|| feedback::still_failing(&early, &still, self.room)))
    }
}
