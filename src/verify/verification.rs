//! Decides whether work is done. The test loop, plans and best-of all ask here.

use std::sync::Arc;

use super::proof::{Baseline, Change, Level, Proof, Prover, Rules};
use super::results::{Selection, TestResult, TestStatus};
use super::{Outcome, TestEvent, TestSummary, Tests, feedback};
use crate::platform::off_thread;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::policy::Mode;
use crate::session::{Answer, Detail, Question};
use crate::workspace::file_change::FileChange;

/// The test runs of one piece of work. `summary` is kept up to date, also when one fails.
pub struct Verification<'a> {
    pub tests: Tests,
    pub summary: &'a mut TestSummary,
    pub report: Arc<dyn Fn(TestEvent) + Send + Sync>,
}

impl Verification<'_> {
    /// Runs the tests for their own sake, with no work to judge.
    pub async fn run_once(&mut self) -> Result<Outcome, Problem> {
        self.tests.cover_the_tree();
        self.run_suites().await
    }

    async fn run_suites(&mut self) -> Result<Outcome, Problem> {
        self.announce(self.tests.command());
        let (outcome, verdict) = self.tests.verify().await?;
        self.summary.verdict = Some(verdict);
        self.summary.count_after = outcome.tests_run();
        self.publish(&outcome);
        Ok(outcome)
    }

    /// Runs a command that may be only a part of the suite, so it stores no verdict.
    pub async fn run_part(&mut self, line: &str) -> Result<Outcome, Problem> {
        self.announce(line.into());
        let outcome = self.tests.run(line).await?;
        self.publish(&outcome);
        Ok(outcome)
    }

    /// Judges finished work. What the baseline lacks is run on a copy of the starting tree.
    pub async fn judge(
        &mut self,
        task: &str,
        mut baseline: Baseline,
        files: Vec<FileChange>,
    ) -> Result<(), Problem> {
        let rules = Rules::new(Some(task), &self.tests.session.project.settings.run)?;
        let change = Change::new(files, &self.tests.command());
        self.summary.attempts = 1;
        let (proof, after) = self.prove(&mut baseline, &change, &rules).await?;
        self.conclude(proof, &after, &rules, "mend that with `snapcontext fix \"TASK\"`").await
    }

    pub(super) async fn prove(
        &mut self,
        baseline: &mut Baseline,
        change: &Change,
        rules: &Rules,
    ) -> Result<(Proof, Outcome), Problem> {
        self.tests.cover(&change.paths());
        let mut after = self.whole_suite().await?;
        // A first run may rewrite a lock file or a snapshot; a second then settles it.
        let verdict = self.summary.verdict.as_ref();
        let is_disturbed = verdict.is_some_and(|it| !it.changed_during_tests.is_empty());
        let flaky = self.passing_alone(baseline, &after).await?;
        if is_disturbed || !flaky.is_empty() {
            after = self.whole_suite().await?;
        }
        let mut proof = self.prove_outcome(baseline, change, rules, &after).await?;
        proof.note_flaky(&flaky, &after.results);
        Ok((proof, after))
    }

    pub(super) async fn prove_outcome(
        &mut self,
        baseline: &mut Baseline,
        change: &Change,
        rules: &Rules,
        after: &Outcome,
    ) -> Result<Proof, Problem> {
        let mut prover = Prover::new(&self.tests, change, rules, &*self.report);
        let proof = Box::pin(prover.prove(baseline, after)).await;
        prover.close().await;
        proof
    }

    /// The regressions, if all of them pass when they are run again.
    async fn passing_alone(
        &self,
        baseline: &Baseline,
        after: &Outcome,
    ) -> Result<Vec<TestResult>, Problem> {
        let suspects = baseline.suspects(&after.results);
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        (self.report)(TestEvent::Proving("the new failures once more"));
        let again = self.tests.run_selection(Selection::Tests(&suspects)).await?.results;
        let pass = suspects.iter().all(|test| again.status_of(test) == Some(TestStatus::Passed));
        Ok(suspects.into_iter().filter(|_| pass).cloned().collect())
    }

    /// Stores the proof, and says what it means. `next_step` is the hint for failing tests.
    pub(super) async fn conclude(
        &mut self,
        proof: Proof,
        after: &Outcome,
        rules: &Rules,
        next_step: &str,
    ) -> Result<(), Problem> {
        let proof = self.offer_to_accept(proof).await;
        let session = self.tests.session.clone();
        self.summary.unrelated_failures.clone_from(&proof.preexisting);
        self.summary.proof = Some(proof.clone());
        if let Some(verdict) = self.summary.verdict.take() {
            let data = session.project.home.project_data(&session.project.root);
            let proof = proof.clone();
            self.summary.verdict =
                Some(off_thread(move || verdict.store_proof(proof, &data)).await??);
        }
        let stop = rules.stop(&proof);
        if after.passed || stop == Stop::OldFailures {
            self.require_a_valid_verdict()?;
        }
        let problem = |message: String| Problem::new(stop, message);
        let failing = format!("the tests do not pass: {}", after.status);
        Err(match stop {
            Stop::Done => return Ok(()),
            Stop::OldFailures => problem(failing),
            Stop::Refuted if !proof.tampered.is_empty() => {
                let leave = "if that was meant, allow it with --may-change-tests PATTERN";
                problem(proof.headline()).hint(session.or_revert(leave))
            }
            Stop::Refuted => {
                problem(format!("{failing}; {}", proof.reason)).hint(session.or_revert(next_step))
            }
            Stop::TestsFailed if proof.changed_files == 0 => problem(failing)
                .hint("nothing was changed: say more about the task, or try another model"),
            Stop::TestsFailed if proof.level == Level::Proven => problem(failing).hint(next_step),
            Stop::TestsFailed
                if proof.new_failures.is_empty() && !rules.ask.owns_old_failures() =>
            {
                problem(format!("{failing}, as before, and no test shows the change"))
                    .hint("read the change, or ask for a test that fails without it")
            }
            Stop::TestsFailed => problem(failing).hint(session.or_revert(next_step)),
            Stop::NoTests => problem(failing).hint("name the command with --test-command CMD"),
            Stop::NoChange => problem("the task asks for a change, and nothing was changed".into())
                .hint("say more about the task, or try another model"),
            _ => problem(proof.headline()),
        })
    }

    /// Only a person can retire a test. One who approves each edit is asked.
    async fn offer_to_accept(&self, proof: Proof) -> Proof {
        let session = &self.tests.session;
        let accepted = proof.clone().with_tampering_accepted();
        let would_help = proof.level == Level::Refuted && accepted.level != Level::Refuted;
        if !would_help || session.mode() != Mode::ConfirmEdits {
            return proof;
        }
        let question = Question {
            title: "Accept these changes to the tests?".into(),
            detail: Detail::Text(proof.receipt()),
            notes: Vec::new(),
            always: None,
        };
        match session.ask(question).await {
            Some(Answer::Once | Answer::Always) => accepted,
            Some(Answer::No(_) | Answer::Hunks(_)) | None => proof,
        }
    }

    /// A run counts only if it is about the tree as it is now.
    pub fn require_a_valid_verdict(&self) -> Result<(), Problem> {
        let verdict = self.summary.verdict.as_ref();
        if verdict.is_some_and(|it| it.validity == super::Validity::Valid) {
            return Ok(());
        }
        let reason = verdict.map_or("", |verdict| &verdict.reason);
        let message = format!("the tests passed, but the pass is not valid: {reason}");
        Err(Problem::new(Stop::Unverified, message)
            .hint("put that right, then run `snapcontext work verify`"))
    }

    pub(super) async fn whole_suite(&mut self) -> Result<Outcome, Problem> {
        let outcome = self.run_suites().await?;
        self.unless_blocked(outcome)
    }

    /// Stores no verdict.
    pub(super) async fn some_tests(&mut self, tests: &[&TestResult]) -> Result<Outcome, Problem> {
        self.announce(format!("{} (the {} failing first)", self.tests.command(), tests.len()));
        let outcome = self.tests.run_selection(Selection::Tests(tests)).await?;
        self.publish(&outcome);
        self.unless_blocked(outcome)
    }

    fn unless_blocked(&self, outcome: Outcome) -> Result<Outcome, Problem> {
        if let Some(obstacle) = outcome.obstacle_to_a_proof(self.summary.attempts == 0) {
            return Err(obstacle);
        }
        if let Some(denial) = &outcome.denial {
            let message = format!("some tests may fail only in the sandbox: {denial}");
            self.tests.session.notify_once(message);
        }
        Ok(outcome)
    }

    fn announce(&self, command: String) {
        (self.report)(TestEvent::Started { command, attempt: self.summary.attempts });
    }

    fn publish(&mut self, outcome: &Outcome) {
        let run = self.summary.last_run.insert(feedback::for_people(outcome));
        (self.report)(TestEvent::Finished(run.clone()));
    }
}
