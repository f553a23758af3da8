//! Runs a project's tests and judges the result.

pub mod detect;
pub(crate) mod feedback;
mod narrow;
mod outcome;
mod relevance;
mod report;
pub(crate) mod test_loop;
mod verdict;
pub mod work;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

pub use outcome::Outcome;
pub(crate) use relevance::Relevance;
pub(crate) use report::Failure;
pub use verdict::{Anchor, Counts, TestOutcome, Validity, Verdict};

use crate::agent;
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::sandbox::{Finished, Status};
use crate::session::Session;
use crate::tools::{Gate, ToolError, off_thread};
use crate::verify::detect::Suite;
use crate::verify::work::Item;

/// What carries out a test command: the gate, or the demo's built-in check.
pub trait Runner: Send + Sync {
    fn run<'a>(&'a self, line: &'a str) -> BoxFuture<'a, Result<Finished, ToolError>>;
}

impl Runner for Gate {
    fn run<'a>(&'a self, line: &'a str) -> BoxFuture<'a, Result<Finished, ToolError>> {
        let timeout = Duration::from_secs(self.session().project.settings.run.test_timeout.get());
        Box::pin(self.run_command(line, timeout))
    }
}

pub enum TestCommand {
    Given(String),
    Detected(Vec<Suite>),
}

impl TestCommand {
    pub fn find(project: &Project, task: &str) -> Result<Self, Problem> {
        let of_work_item = Item::bound(project)?.map(|item| item.verify_command()).transpose()?;
        match &project.settings.run.test_command.clone().or(of_work_item.flatten()) {
            Some(line) if line.trim().is_empty() => {
                Err(Problem::usage("the test command is empty")
                    .hint("give --test-command a command"))
            }
            Some(line) => Ok(Self::Given(line.clone())),
            None => {
                let here = std::env::current_dir().and_then(|here| here.canonicalize());
                let suites = detect::suites_for(&project.root, &here.unwrap_or_default(), task);
                (!suites.is_empty()).then_some(Self::Detected(suites)).ok_or_else(|| {
                    Problem::usage(format!(
                        "no test command was found for {}",
                        project.root.display()
                    ))
                    .hint("name it with --test-command CMD")
                })
            }
        }
    }

    pub fn line(&self) -> String {
        match self {
            Self::Given(line) => line.clone(),
            Self::Detected(suites) => detect::command_line(suites),
        }
    }
}

pub struct Tests {
    command: TestCommand,
    session: Arc<Session>,
    runner: Arc<dyn Runner>,
}

impl Tests {
    pub fn new(command: TestCommand, session: Arc<Session>, runner: Arc<dyn Runner>) -> Self {
        Self { command, session, runner }
    }

    pub fn command(&self) -> String {
        self.command.line()
    }

    /// Runs the whole suite, then the lint command, and stores the verdict.
    pub async fn verify(&self) -> Result<(Outcome, Verdict), Problem> {
        let project = &self.session.project;
        let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
        let anchor = off_thread(move || Ok(Anchor::take(&root, &data))).await?;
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
        let verdict = off_thread(move || Ok(Verdict::conclude(anchor, tested)?)).await?;
        if let Some(id) = &project.settings.history.work {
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

    pub(crate) async fn run(&self, line: &str) -> Result<Outcome, Problem> {
        match self.runner.run(line).await {
            Ok(Finished { status: Status::Cancelled, .. }) => Err(agent::interrupted()),
            _ if self.session.cancel.is_cancelled() => Err(agent::interrupted()),
            Ok(finished) => Ok(Outcome::of(&self.session.redactor.redact(line), finished)),
            Err(error) => Err(Problem::failed(format!("the tests could not run: {error}"))),
        }
    }

    pub(crate) fn narrowed(&self, names: &[String]) -> Option<String> {
        narrow::narrowed(&self.command(), names)
    }

    /// In a monorepo, adds the suite of the package that holds a changed file.
    pub(crate) fn cover(&mut self, changed: &Path) {
        if let TestCommand::Detected(suites) = &mut self.command {
            detect::extend_to_cover(suites, &self.session.project.root, changed);
        }
    }
}
