//! The lines that set the agent to work.

use super::{Chat, Shown, Testing, Update};
use crate::agent;
use crate::agent::{Event, Spent, Summary};
use crate::plan::team::advice;
use crate::plan::team::advice::Scope;
use crate::platform::problem::Problem;
use crate::policy::Mode;
use crate::prompts::prompt;
use crate::run::{RunRequest, Strategy, Until};
use crate::tools::off_thread;
use crate::verify::{TestCommand, TestSummary, feedback};

const LONGEST_FUNCTION: u32 = 50;

impl Chat {
    pub(super) async fn turn(&mut self, task: &str, until: Until) -> Result<(), Problem> {
        let spent = self.report.status().spent;
        spent.allow_more(&self.project().settings.run)?;
        let is_planning = self.handle.mode() == Mode::Plan;
        if is_planning && matches!(until, Until::TestsPass | Until::ServerIsClean(_)) {
            return Err(Problem::usage("nothing may change in plan mode").hint("/plan leaves it"));
        }
        let is_looped = until == Until::Replied && self.testing == Testing::InALoop && !is_planning;
        let until = if is_looped { Until::TestsPass } else { until };
        self.handle.steer();
        self.take_up_conversation().await?;
        let ready = self.runner.prepare(RunRequest::new(task, until, Strategy::OneAgent)).await?;
        self.attach(task).await?;
        self.take_attachments().await;
        let session = self.session().clone();
        for note in std::mem::take(&mut self.notes) {
            self.runner.conversation.note(&note, &session);
        }
        self.runner.conversation.show(std::mem::take(&mut self.images));
        let mut summary = self.runner.carry_out(ready).await;
        self.prove_turn(task, &mut summary).await;
        self.conclude(spent, summary).await;
        Ok(())
    }

    /// The static survey. The model hears of it with the next message.
    pub(super) async fn advise(&mut self, deep: bool) -> Result<(), Problem> {
        let (session, scope) = (
            self.session().clone(),
            Scope { paths: Vec::new(), longest_function: LONGEST_FUNCTION, deep },
        );
        let findings = off_thread(move || Ok(advice::findings(&session, &scope)?)).await?;
        if findings.is_empty() {
            self.report.note("The survey found nothing.");
            return Ok(());
        }
        self.notes.push(prompt!(advisor::survey, findings = advice::listed(&findings)));
        self.report.show(Shown::Text(findings.iter().map(|it| format!("{it}\n")).collect()));
        Ok(())
    }

    pub(super) async fn conclude(&mut self, spent: Spent, summary: Summary) {
        let context = self.context_use().await.ok();
        self.report.update(|status| {
            // The summary also counts the requests that send no event.
            (status.spent, status.context) = (spent, context);
            let Summary { requests, usage, cost, .. } = summary;
            status.spent.add(Spent { requests, usage, cost });
        });
        self.report.send(Update::Event(Event::Result(Box::new(summary))));
    }

    /// Runs the tests once. The model hears the outcome with the next message.
    pub(super) async fn test(&mut self, command: &str) -> Result<(), Problem> {
        let whole = TestCommand::find(self.project(), "");
        let is_whole = command.is_empty() || whole.as_ref().is_ok_and(|it| it.line() == command);
        let line = command;
        let command = if is_whole { whole? } else { TestCommand::Given(line.into()) };
        let tests = self.runner.tests(command, &self.runner.new_gate());
        let mut tested = TestSummary::default();
        let mut verification = agent::verification(tests, &mut tested, &self.report.events());
        let outcome = if is_whole {
            verification.run_once().await?
        } else {
            verification.run_part(line).await?
        };
        let run = feedback::for_people(&outcome);
        self.notes.push(prompt!(
            chat::ran_tests,
            command = run.command,
            status = run.status,
            output = run.output
        ));
        if run.passed
            && is_whole
            && let Err(problem) = verification.require_a_valid_verdict()
        {
            self.report.show(Shown::Warning(problem.message));
        }
        Ok(())
    }
}
