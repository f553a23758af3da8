//! A temporary project in which task after task is attempted and tested.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::tasks::Files;
use crate::agent::Events;
use crate::config::Project;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::provider::Model;
use crate::run::{self, FrontEnd, RunRequest, Runner, Strategy, Until};
use crate::session::Attendance;
use crate::undo::{Change, remove_trees};
use crate::verify::{Outcome, TestCommand};

/// The folder stays the same, so that compilers keep their caches. Its state goes with it.
pub struct Arena {
    pub(super) project: Project,
    events: Events,
    cancel: CancellationToken,
}

/// What an attempt took.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Effort {
    /// Requests to the model.
    pub steps: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub seconds: f64,
    /// In US dollars, where the price is known.
    pub cost: Option<f64>,
}

pub(super) struct Attempt {
    pub effort: Effort,
    /// Why the run did not end well.
    pub error: Option<String>,
    /// Without the by-products of tests.
    pub changes: Vec<Change>,
    /// Of the changed files, those that are text.
    pub texts: Files,
}

impl Arena {
    /// The project's folder is emptied for each task.
    pub fn new(mut project: Project, events: Events, cancel: CancellationToken) -> Self {
        // One task must not teach the next.
        let memory = &mut project.settings.memory;
        (memory.learning, memory.skills, memory.memory_tokens) = (false, false, 0);
        Self { project, events, cancel }
    }

    pub async fn connect(&self) -> Result<Arc<dyn Model>, Problem> {
        let mut runner = self.runner()?;
        let session = runner.session().clone();
        run::supervise(&session, &self.cancel, runner.connect(&self.project.settings.model)).await
    }

    pub fn is_local(&self) -> bool {
        self.project.settings.model.local
    }

    pub(super) fn root(&self) -> &Path {
        &self.project.root
    }

    pub(super) fn cancel(&self) -> &CancellationToken {
        &self.cancel
    }

    pub(super) fn lay_out(&self, files: &Files) -> Result<(), Problem> {
        let write = || {
            remove_trees(&[self.root().to_owned()])?;
            fs::create_dir(self.root())?;
            files.iter().try_for_each(|(path, text)| {
                let path = self.root().join(path);
                fs::create_dir_all(path.parent().unwrap_or(self.root()))?;
                fs::write(path, text)
            })
        };
        Ok(write().with_context(|| format!("cannot write to {}", self.root().display()))?)
    }

    /// Runs a test command, in the sandbox, on exactly these files.
    pub(super) async fn test(&self, files: &Files, command: &str) -> Result<Outcome, Problem> {
        self.lay_out(files)?;
        let runner = self.runner()?;
        let tests = runner.tests(TestCommand::Given(command.into()), &runner.new_gate());
        run::supervise(runner.session(), &self.cancel, tests.run(command)).await
    }

    /// Runs the agent on the folder as it is. A model that cannot be reached is an error, and no
    /// score.
    pub(super) async fn attempt(
        &self,
        model: &Arc<dyn Model>,
        task: &str,
        test_command: Option<&str>,
        auto_context: bool,
    ) -> Result<Attempt, Problem> {
        let mut project = self.project.clone();
        project.settings.context.auto_context = auto_context;
        project.settings.run.test_command = test_command.map(str::to_owned);
        let until = if test_command.is_some() { Until::TestsPass } else { Until::Finished };
        let request = RunRequest::new(task, until, Strategy::OneAgent);
        let front_end =
            FrontEnd { model: Some(model.clone()), ..FrontEnd::new(self.events.clone()) };
        let mut runner = Runner::open_for(&request, project, Attendance::Auto, front_end)?;
        let session = runner.session().clone();
        let mark = session.turn.recorder.mark();
        let summary = runner.run_and_close(request, &self.cancel).await?;
        if self.cancel.is_cancelled() {
            return Err(Problem::interrupted());
        }
        if let Some(problem) = summary.problem()
            && matches!(problem.exit(), Exit::Usage | Exit::Provider)
            && summary.usage.input == 0
        {
            return Err(problem);
        }
        let changes = session.turn.recorder.patch_since(mark)?.changes();
        let text = |change: &Change| {
            let bytes = session.workspace.locate(&change.path).and_then(|it| it.read()).ok()?;
            Some((change.path.clone(), String::from_utf8(bytes).ok()?))
        };
        let effort = Effort {
            steps: summary.requests,
            input_tokens: summary.usage.input,
            output_tokens: summary.usage.output,
            seconds: summary.seconds,
            cost: summary.cost,
        };
        let texts = changes.iter().filter_map(text).collect();
        Ok(Attempt { effort, error: summary.error, texts, changes })
    }

    fn runner(&self) -> Result<Runner, Problem> {
        Runner::open(self.project.clone(), "", Attendance::Auto, FrontEnd::new(self.events.clone()))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let Project { home, root, .. } = &self.project;
        remove_trees(&[home.project_cache(root), home.project_data(root), root.clone()])
            .log_error();
    }
}

impl std::iter::Sum for Effort {
    fn sum<I: Iterator<Item = Self>>(efforts: I) -> Self {
        efforts.fold(Self::default(), |sum, more| Self {
            steps: sum.steps + more.steps,
            input_tokens: sum.input_tokens.saturating_add(more.input_tokens),
            output_tokens: sum.output_tokens.saturating_add(more.output_tokens),
            seconds: sum.seconds + more.seconds,
            cost: more.cost.map(|cost| cost + sum.cost.unwrap_or_default()).or(sum.cost),
        })
    }
}
