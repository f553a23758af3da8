//! `/plan`: plan mode with no task, and with one a plan that is run in steps.

use super::Chat;
use crate::agent::StepState;
use crate::plan;
use crate::platform::problem::Problem;
use crate::policy::Mode;
use crate::prompts::prompt;
use crate::run::{RunRequest, Strategy, Until};

impl Chat {
    pub(super) async fn plan(&mut self, task: &str) -> Result<(), Problem> {
        if !task.is_empty() {
            return self.run_in_steps(task).await;
        }
        if !self.session().process.mode.leave_plan() {
            self.handle.set_mode(Mode::Plan);
        }
        self.describe_mode();
        Ok(())
    }

    /// The plan's agents work apart from the conversation, which is given the outcome as a turn.
    async fn run_in_steps(&mut self, task: &str) -> Result<(), Problem> {
        let spent = self.report.status().spent;
        spent.allow_more(&self.project().settings.run)?;
        let task = &self.with_attachments(task);
        self.take_up_conversation().await?;
        if plan::commits_steps(self.project()) {
            self.report.note(
                "Each finished step will be committed to git. --no-git-commit turns that off.",
            );
        }
        let session = self.session().clone();
        let was_planning = session.process.mode.leave_plan();
        let request = RunRequest::new(task, Until::Finished, Strategy::Plan(plan::Source::Task));
        let summary = self.runner.run(request).await;
        let mut steps = summary.iter().flat_map(|summary| &summary.steps);
        if was_planning && steps.all(|step| step.state == StepState::Pending) {
            session.process.mode.set(Mode::Plan);
        }
        let summary = summary?;
        if !summary.steps.is_empty() {
            let steps =
                summary.steps.iter().map(|it| format!("- {}: {}\n", it.state.word(), it.task));
            let changed: Vec<_> = summary.changes.iter().map(|it| it.path.as_str()).collect();
            let outcome = prompt!(
                chat::ran_plan,
                steps = steps.collect::<String>(),
                paths = changed.join(", "),
                error = summary.error.as_deref().unwrap_or_default()
            );
            self.runner.conversation.add_finished_turn(task, &outcome, &session);
        }
        self.conclude(spent, summary).await;
        Ok(())
    }
}
