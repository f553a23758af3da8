//! What the tests say of a chat's changes, whatever the model says.

use std::time::Duration;

use super::{Chat, Update};
use crate::agent::{self, Event, Summary};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::prompts::prompt;
use crate::tools::off_thread;
use crate::undo::Mark;
use crate::verify::proof::{Baseline, Level, Proof, prove_working_tree};
use crate::verify::{TestCommand, TestEvent, TestSummary, Verdict};

/// The proof runs a suite several times, so a slower one would hold the chat up for minutes.
const QUICK_SUITE: Duration = Duration::from_secs(20);
const LOOK_FOR_A_LINE: Duration = Duration::from_millis(50);

/// When a message's changes are tested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Testing {
    WhenAsked,
    /// After the turn, if the suite is quick or was never timed.
    WhenQuick,
    /// Each message goes through the test loop.
    InALoop,
}

impl Chat {
    pub fn set_testing(&mut self, testing: Testing) {
        self.testing = testing;
    }

    /// Adds a proof to the summary of a turn. The turn's own ending stays.
    pub(super) async fn prove_turn(&mut self, task: &str, summary: &mut Summary) {
        if self.testing == Testing::WhenAsked || !summary.is_done() || !summary.is_untested() {
            return;
        }
        let Ok(command) = TestCommand::find(self.project(), task) else { return };
        let mut tested = TestSummary::default();
        let outcome = self.judge_turn(task, command, &mut tested).await;
        match (tested.proof.clone(), outcome) {
            (Some(proof), _) => {
                self.tell_of(&proof);
                summary.proof = Some(proof);
                summary.tests = Some(tested);
            }
            (None, Err(problem)) if problem.stop != Stop::Interrupted => {
                self.report.note(format!("No proof: {}", problem.message));
            }
            (None, _) => {}
        }
    }

    /// Gives way as soon as the user sends a line.
    async fn judge_turn(
        &self,
        task: &str,
        command: TestCommand,
        tested: &mut TestSummary,
    ) -> Result<(), Problem> {
        let session = self.session().clone();
        let (last, files) = off_thread(move || {
            let root = &session.project.root;
            let last = Verdict::last(root, &session.project.home.project_data(root));
            let files = session.turn.recorder.patch_since(Mark::default())?.files()?;
            Ok((last.ok().flatten(), files))
        })
        .await?;
        let took = Duration::from_millis(last.map_or(0, |verdict| verdict.duration_ms));
        if took > QUICK_SUITE {
            let seconds = took.as_secs();
            return Err(Problem::failed(format!("the tests take {seconds} s; /prove runs them")));
        }
        if !self.handle.waiting().is_empty() {
            return Err(Problem::interrupted());
        }
        let tests = self.runner.tests(command, &self.runner.new_gate());
        let mut verification = agent::verification(tests, tested, &self.report.events());
        let mut judging = Box::pin(verification.judge(task, Baseline::default(), files));
        while self.handle.waiting().is_empty() {
            if let Ok(outcome) = tokio::time::timeout(LOOK_FOR_A_LINE, &mut judging).await {
                return outcome;
            }
        }
        // Cancelled rather than dropped, so that what the tests wrote is still recorded.
        self.session().turn.cancel.cancel();
        judging.await
    }

    /// `/prove`: judges all that is uncommitted.
    pub(super) async fn prove(&mut self) -> Result<(), Problem> {
        let events = self.report.events();
        let report = move |event: TestEvent| events(event.into());
        let proving = prove_working_tree(self.session(), self.runner.new_gate(), None, &report);
        let judged = Box::pin(proving).await?;
        self.tell_of(&judged.proof);
        let outcome = match judged.stop {
            Stop::Done => Ok(()),
            stop => Err(Problem::new(stop, judged.proof.headline())),
        };
        let summary = Summary { proof: Some(judged.proof), ..Summary::default() }.ending(outcome);
        self.report.send(Update::Event(Event::Result(Box::new(summary))));
        Ok(())
    }

    /// The model hears bad news with the next message.
    fn tell_of(&mut self, proof: &Proof) {
        if proof.level == Level::Refuted || proof.has_failing_tests() {
            self.notes.push(prompt!(chat::proof, receipt = proof.receipt()));
        }
    }
}
