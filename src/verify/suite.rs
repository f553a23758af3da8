//! Runs a project's test suites, and stores the verdict.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::work::Item;
use super::{
    Anchor, Extent, Outcome, Results, Script, Selection, TestCommand, TestResult, Verdict, detect,
    runners, verdict,
};
use crate::platform::locked::Locked;
use crate::platform::off_thread;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::sandbox::Status;
use crate::session::{Session, Transcript};
use crate::{git, undo};

/// What carries out a test command: the gate, or the demo's built-in check.
pub trait CommandRunner: Send + Sync {
    fn run<'a>(
        &'a self,
        script: &'a Script,
        timeout: Duration,
    ) -> BoxFuture<'a, Result<Transcript, Problem>>;

    /// The same, in a copy of the project.
    fn in_session(&self, session: Arc<Session>) -> Arc<dyn CommandRunner>;
}

#[derive(Clone)]
pub struct Tests {
    command: TestCommand,
    pub(super) session: Arc<Session>,
    runner: Arc<dyn CommandRunner>,
    /// For each suite.
    timeout: Duration,
    variables: Vec<(String, String)>,
}

impl Tests {
    pub fn new(
        command: TestCommand,
        session: Arc<Session>,
        runner: Arc<dyn CommandRunner>,
    ) -> Self {
        let timeout = Duration::from_secs(session.project.settings.run.test_timeout.get());
        let tests = Self { command, session, runner, timeout, variables: Vec::new() };
        tests.watch_the_models_runs();
        tests
    }

    /// The same suites in a copy of the project.
    pub fn in_session(&self, session: Arc<Session>, timeout: Option<Duration>) -> Self {
        Self {
            runner: self.runner.in_session(session.clone()),
            timeout: timeout.unwrap_or(self.timeout),
            session,
            ..self.clone()
        }
    }

    /// Exports these before each suite's line.
    pub fn with_variables(self, variables: Vec<(String, String)>) -> Self {
        Self { variables, ..self }
    }

    /// One shell line for all the suites.
    pub fn command(&self) -> String {
        self.command.line()
    }

    /// The lines that results have as their `suite`, with the lint command's last.
    pub fn suites(&self) -> Vec<String> {
        let lines = self.command.lines().into_iter().chain(self.lint().map(str::to_owned));
        lines.map(|line| self.redact(&line)).collect()
    }

    /// Runs every suite and the lint command, and stores the verdict. A suite that the model has
    /// just run on this very tree is not run again.
    pub async fn verify(&self) -> Result<(Outcome, Verdict), Problem> {
        let project = &self.session.project;
        let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
        let may_reuse =
            self.variables.is_empty() && !self.session.turn.suite_runs.locked().is_empty();
        let (anchor, tree) = off_thread(move || {
            let tree = may_reuse.then(|| verdict::current_sha(&root, &data).ok()).flatten();
            (Anchor::take(&root, &data), tree)
        })
        .await?;
        let mut suites = Vec::new();
        for line in self.command.lines() {
            let earlier = tree
                .as_ref()
                .and_then(|tree| self.session.turn.suite_runs.locked().take(&line, tree));
            suites.push(match earlier {
                Some(transcript) => self.read(&line, transcript),
                None => self.run(&line).await?,
            });
        }
        let outcome = self.linted(Outcome::together(self.redact(&self.command()), suites)).await?;
        let tested = outcome.for_verdict();
        let verdict = off_thread(move || Verdict::conclude(anchor, tested)).await??;
        if let Some(id) = &project.settings.git.work {
            Item::at(&project.root, id)?.record(&verdict)?;
        }
        Ok((outcome, verdict))
    }

    /// The last verdict, if exactly this code has passed exactly these commands.
    pub fn valid_pass(&self) -> Result<Option<Verdict>, Problem> {
        let project = &self.session.project;
        let lint = self.lint().map(|lint| format!(" && {lint}"));
        let command = self.redact(&(self.command() + &lint.unwrap_or_default()));
        let last = Verdict::last(&project.root, &project.home.project_data(&project.root))?;
        Ok(last.filter(|verdict| verdict.is_valid_pass() && verdict.command == command))
    }

    /// Stores no verdict.
    pub async fn run_selection(&self, selection: Selection<'_>) -> Result<Outcome, Problem> {
        let mut lines = Vec::new();
        let mut suites = Vec::new();
        for line in self.command.lines() {
            if let Some(wanted) = wanted_of(selection, &self.redact(&line)) {
                suites.push(self.run_at_least(&line, &wanted).await?);
                lines.push(line);
            }
        }
        let outcome = Outcome::together(self.redact(&detect::joined(&lines)), suites);
        let wants_lint = self.lint().and_then(|lint| wanted_of(selection, &self.redact(lint)));
        if wants_lint.is_some() { self.linted(outcome).await } else { Ok(outcome) }
    }

    /// Any line, as one suite. Stores no verdict.
    pub async fn run(&self, line: &str) -> Result<Outcome, Problem> {
        self.run_narrowed(line, &[]).await
    }

    /// Adds the suites that changed or deleted files need, and those of the packages that use them.
    pub fn cover(&mut self, changed: &[String]) {
        if let TestCommand::Detected(suites) = &mut self.command {
            let root = &self.session.project.root;
            for path in changed {
                detect::extend_to_cover(suites, root, Path::new(path));
            }
            detect::add_dependents(suites, root, changed);
            self.watch_the_models_runs();
        }
    }

    /// For a verdict on the tree as it stands. Adds the suites of uncommitted files and of those
    /// committed since the last verdict, and keeps the suites of that verdict.
    pub fn cover_the_tree(&mut self) {
        let TestCommand::Detected(suites) = &mut self.command else { return };
        let project = &self.session.project;
        let (root, data) = (&project.root, project.home.project_data(&project.root));
        // One that cannot be read is about to be replaced.
        let last = Verdict::stored(&data).unwrap_or_default();
        if let Some(last) = last.as_ref().filter(|it| it.command != detect::command_line(suites)) {
            let has_run = |suite: &detect::Suite| {
                let line = suite.line();
                last.command.contains(&format!("({line}) ||")) || last.command.starts_with(&line)
            };
            let mut earlier = detect::every_suite(root);
            earlier.retain(has_run);
            earlier.sort_by_key(|suite| last.command.find(&suite.line()));
            for suite in earlier {
                detect::add_unless_included(suites, suite, root);
            }
        }
        let is_by_product = undo::by_products_of(root, &data);
        let since = |base: Option<&str>| git::changes_since(root, base, &is_by_product);
        let commit = last.and_then(|last| last.commit);
        // That commit may be gone. With no commit at all, nothing counts as changed.
        let changes = since(commit.as_deref()).or_else(|_| since(None)).unwrap_or_default();
        self.cover(&Vec::from_iter(changes.files.iter().map(|file| file.path.to_string())));
    }

    /// The changed source files for whose package or language no suite ran a test.
    pub fn not_covered(&self, changed: &[String], after: &Results) -> Vec<String> {
        let lines: Vec<String> =
            self.command.lines().iter().map(|line| self.redact(line)).collect();
        let ran: Vec<detect::Ran> = lines.iter().map(|line| detect::Ran::of(line, after)).collect();
        let is_covered = |path: &Path| match &self.command {
            TestCommand::Given(_) => ran.iter().any(|suite| suite.may_have_tested(path)),
            TestCommand::Detected(suites) => {
                detect::is_covered(suites.iter().zip(&ran), &self.session.project.root, path)
            }
        };
        let is_left_out =
            |path: &&String| detect::is_source(path.as_ref()) && !is_covered(path.as_ref());
        changed.iter().filter(is_left_out).cloned().collect()
    }

    /// A filter that selects none of the tests has misread their names, so the whole suite runs.
    async fn run_at_least(&self, line: &str, wanted: &[&TestResult]) -> Result<Outcome, Problem> {
        let outcome = self.run_narrowed(line, wanted).await?;
        let has_run = |test: &&TestResult| outcome.results.iter().any(|it| it.group == test.group);
        let has_failed = outcome.results.failures().next().is_some();
        if wanted.is_empty() || has_failed || wanted.iter().any(has_run) {
            return Ok(outcome);
        }
        self.run(line).await
    }

    async fn run_narrowed(&self, line: &str, wanted: &[&TestResult]) -> Result<Outcome, Problem> {
        let script = Script::for_tests(line, &self.session.project.root, wanted, &self.variables);
        Ok(self.read(line, self.carry_out(&script).await?))
    }

    async fn linted(&self, outcome: Outcome) -> Result<Outcome, Problem> {
        let Some(line) = self.lint() else { return Ok(outcome) };
        let transcript = self.carry_out(&Script::plain(line, &self.variables)).await?;
        Ok(outcome.with_lint(&self.redact(line), transcript.finished))
    }

    async fn carry_out(&self, script: &Script) -> Result<Transcript, Problem> {
        match self.runner.run(script, self.timeout).await {
            Ok(run) if run.finished.status == Status::Cancelled => Err(Problem::interrupted()),
            _ if self.session.turn.cancel.is_cancelled() => Err(Problem::interrupted()),
            Ok(run) => Ok(run),
            Err(error) => {
                Err(Problem::new(Stop::TestsBlocked, format!("the tests could not run: {error}")))
            }
        }
    }

    fn read(&self, line: &str, transcript: Transcript) -> Outcome {
        let reading = runners::read(line, &self.session.project.root, &transcript);
        Outcome::of(&self.redact(line), transcript.finished, reading, &self.session.redactor)
    }

    fn watch_the_models_runs(&self) {
        for line in self.command.lines() {
            self.session.turn.suite_runs.locked().watch(line);
        }
    }

    fn lint(&self) -> Option<&str> {
        self.session.project.settings.run.lint_command.as_deref()
    }

    fn redact(&self, text: &str) -> String {
        self.session.redactor.redact(text).into_owned()
    }
}

/// The tests of the suite `line` to run: empty for all of them, and `None` for none.
fn wanted_of<'a>(selection: Selection<'a>, line: &str) -> Option<Vec<&'a TestResult>> {
    match selection {
        Selection::Everything => Some(Vec::new()),
        Selection::Suites(lines) => lines.iter().any(|it| it == line).then(Vec::new),
        Selection::Tests(tests) => {
            let own: Vec<_> = tests.iter().copied().filter(|test| test.suite == line).collect();
            let is_whole = own.iter().any(|test| test.extent == Extent::Suite);
            (!own.is_empty()).then(|| if is_whole { Vec::new() } else { own })
        }
    }
}
