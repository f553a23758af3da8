//! Where a piece of work is done, and how it is checked there.

use std::sync::Arc;

use crate::agent::{Event, Events};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::session::Session;
use crate::tools::{Gate, off_thread};
use crate::undo::{Content, Patch, Recorder};
use crate::verify::{Outcome, TestCommand, Tests, feedback};

/// The project itself or a working copy, and where its events go.
pub struct Workplace {
    pub gate: Arc<Gate>,
    pub events: Events,
}

/// Why an attempt does not count.
pub struct Setback {
    pub stop: Stop,
    pub reason: String,
    pub output: String,
    /// What the attempt had changed.
    pub diff: String,
    /// Another attempt would end the same way.
    pub is_final: bool,
}

impl From<Problem> for Setback {
    fn from(Problem { stop, message, .. }: Problem) -> Self {
        Self { stop, reason: message, output: String::new(), diff: String::new(), is_final: false }
    }
}

impl Setback {
    pub fn new(reason: String) -> Self {
        Problem::new(Stop::StepFailed, reason).into()
    }

    pub fn of(what: &str, outcome: &Outcome) -> Self {
        Self {
            output: feedback::for_people(outcome).output,
            is_final: outcome.denial.is_some(),
            ..Self::new(match &outcome.denial {
                Some(denial) => {
                    format!("the sandbox stopped {what} `{}`: {denial}", outcome.command)
                }
                None => format!("{what} `{}` did not pass ({})", outcome.command, outcome.status),
            })
        }
    }
}

impl Workplace {
    /// Runs a command as a test: what it leaves behind is no part of the work.
    pub async fn test(&self, line: &str) -> Result<Outcome, Problem> {
        let session = self.gate.session();
        let project = &session.project;
        let command = session.redactor.redact(line).into_owned();
        (self.events)(Event::CheckStarted { command });
        let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
        let before = off_thread(move || Ok(Content::read(&root, &data).ok())).await?;
        let tests = Tests::new(TestCommand::Given(line.into()), session.clone(), self.gate.clone());
        let outcome = tests.run(line).await?;
        off_thread(move || Ok(before.map(|before| before.after_tests()).transpose()?)).await?;
        (self.events)(Event::Tests(feedback::for_people(&outcome)));
        Ok(outcome)
    }

    pub async fn check(&self, check: Option<&str>) -> Result<Option<Setback>, Problem> {
        let Some(line) = check else { return Ok(None) };
        Ok(match self.test(line).await {
            Ok(outcome) => (!outcome.passed).then(|| Setback::of("the check", &outcome)),
            Err(problem) if self.gate.session().turn.cancel.is_cancelled() => return Err(problem),
            // It was refused, or there is no sandbox.
            Err(problem) => Some(Setback { is_final: true, ..problem.into() }),
        })
    }

    /// Fit for a model to read.
    pub fn diff(&self, patch: &Patch) -> Result<String, Problem> {
        let session = self.gate.session();
        let diff = patch.diff(|path| session.secrets.is_secret(path.as_ref()))?;
        Ok(session.redactor.redact(&diff).into_owned())
    }
}

/// Uses a session's history without stalling other workers.
pub async fn recording<T: Send + 'static>(
    session: &Arc<Session>,
    work: impl FnOnce(&Recorder) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Problem> {
    let session = session.clone();
    Ok(off_thread(move || Ok(work(&session.turn.recorder))).await??)
}
