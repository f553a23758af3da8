//! Runs a project's tests, and stores the verdict.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::work::Item;
use super::{Anchor, Outcome, TestCommand, TestOutcome, Verdict, detect, narrow};
use crate::platform::off_thread;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::sandbox::{Finished, Status};
use crate::session::Session;

/// What carries out a test command: the gate, or the demo's built-in check.
pub trait CommandRunner: Send + Sync {
    fn run<'a>(&'a self, line: &'a str) -> BoxFuture<'a, Result<Finished, Problem>>;
}

pub struct Tests {
    command: TestCommand,
    pub(super) session: Arc<Session>,
    runner: Arc<dyn CommandRunner>,
}

impl Tests {
    pub fn new(
        command: TestCommand,
        session: Arc<Session>,
        runner: Arc<dyn CommandRunner>,
    ) -> Self {
        Self { command, session, runner }
    }

    pub fn command(&self) -> String {
        self.command.line()
    }

    /// Runs the whole suite, then the lint command, and stores the verdict.
    pub async fn verify(&self) -> Result<(Outcome, Verdict), Problem> {
        let project = &self.session.project;
        let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
        let anchor = off_thread(move || Anchor::take(&root, &data)).await?;
        let mut outcome = self.run(&self.command()).await?;
        if let Some(lint) = project.settings.run.lint_command.as_ref().filter(|_| outcome.passed) {
            outcome = outcome.with_lint(self.run(lint).await?);
        }
        let tested = TestOutcome {
            command: outcome.command.clone(),
            exit_code: outcome.exit_code,
            passed: outcome.passed,
            counts: outcome.report.counts,
            duration: outcome.duration,
        };
        let verdict = off_thread(move || Verdict::conclude(anchor, tested)).await??;
        if let Some(id) = &project.settings.git.work {
            Item::at(&project.root, id)?.record(&verdict)?;
        }
        Ok((outcome, verdict))
    }

    /// The last verdict, if exactly this code has passed exactly these commands.
    pub fn valid_pass(&self) -> Result<Option<Verdict>, Problem> {
        let project = &self.session.project;
        let lint = project.settings.run.lint_command.as_ref().map(|lint| format!(" && {lint}"));
        let command = self.command() + &lint.unwrap_or_default();
        let command = self.session.redactor.redact(&command);
        let last = Verdict::last(&project.root, &project.home.project_data(&project.root))?;
        Ok(last.filter(|verdict| verdict.is_valid_pass() && verdict.command == command))
    }

    pub async fn run(&self, line: &str) -> Result<Outcome, Problem> {
        match self.runner.run(line).await {
            Ok(Finished { status: Status::Cancelled, .. }) => Err(Problem::interrupted()),
            _ if self.session.turn.cancel.is_cancelled() => Err(Problem::interrupted()),
            Ok(finished) => Ok(Outcome::of(&self.session.redactor.redact(line), finished)),
            Err(error) => {
                Err(Problem::new(Stop::TestsBlocked, format!("the tests could not run: {error}")))
            }
        }
    }

    pub fn narrowed(&self, names: &[String]) -> Option<String> {
        narrow::narrowed(&self.command(), names)
    }

    /// In a monorepo, adds the suite of the package that holds a changed file.
    pub fn cover(&mut self, changed: &Path) {
        if let TestCommand::Detected(suites) = &mut self.command {
            detect::extend_to_cover(suites, &self.session.project.root, changed);
        }
    }
}
