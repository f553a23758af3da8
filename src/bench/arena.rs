//! A temporary project in which task after task is attempted and tested.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::tasks::Files;
use crate::agent::{self, Event, Events, Summary};
use crate::config::Project;
use crate::platform::problem::{Exit, Problem};
use crate::provider::Model;
use crate::run;
use crate::run::Job;
use crate::session::{Attendance, Caller, Session};
use crate::tools::Gate;
use crate::undo::{Change, remove_trees};
use crate::verify::{Outcome, TestCommand, Tests};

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
        let connect = async |gate: Arc<Gate>| {
            run::connect(gate.session(), &self.project.settings.model).await
        };
        self.in_session(self.project.clone(), "", connect).await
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
        let run = async |gate: Arc<Gate>| tests(&gate, command).run(command).await;
        self.in_session(self.project.clone(), "", run).await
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
        project.settings.model.choose_variant(if test_command.is_some() { "fix" } else { "run" });
        let run = async |gate: Arc<Gate>| {
            let (session, events) = (gate.session().clone(), self.events.clone());
            let (mark, tests) = (session.recorder.mark(), test_command.map(|it| tests(&gate, it)));
            let job = Job { task: task.into(), model: model.clone(), gate, events };
            let Summary { exit_code, error, hint, requests, usage, cost, seconds, .. } =
                job.run(tests, &mut None).await;
            let unusable =
                [Exit::Usage, Exit::Provider].into_iter().find(|it| *it as u8 == exit_code);
            if let Some(exit) = unusable.filter(|_| usage.input == 0) {
                return Err(Problem { exit, message: error.unwrap_or_default(), hint });
            }
            let changes = session.recorder.patch_since(mark)?.changes();
            let text = |change: &Change| {
                let bytes = session.workspace.locate(&change.path).and_then(|it| it.read()).ok()?;
                Some((change.path.clone(), String::from_utf8(bytes).ok()?))
            };
            let (input_tokens, output_tokens) = (usage.input, usage.output);
            let effort = Effort { steps: requests, input_tokens, output_tokens, seconds, cost };
            Ok(Attempt { effort, error, texts: changes.iter().filter_map(text).collect(), changes })
        };
        self.in_session(project, task, run).await
    }

    /// A session's own token also ends at its time limit, so it is not the benchmark's.
    async fn in_session<T>(
        &self,
        project: Project,
        task: &str,
        work: impl AsyncFnOnce(Arc<Gate>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let events = self.events.clone();
        let notice = Arc::new(move |message| events(Event::Notice { message }));
        let session = Session::open(project, task, Caller::Model, Attendance::Auto, notice)?;
        let (outer, inner) = (self.cancel.clone(), session.cancel.clone());
        let relay = tokio::spawn(async move {
            outer.cancelled().await;
            inner.cancel();
        });
        let result = work(Arc::new(Gate::new(session.clone()))).await;
        session.close().await;
        relay.abort();
        if self.cancel.is_cancelled() { Err(agent::interrupted()) } else { result }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let Project { home, root, .. } = &self.project;
        let _ = remove_trees(&[home.project_cache(root), home.project_data(root), root.clone()]);
    }
}

fn tests(gate: &Arc<Gate>, command: &str) -> Tests {
    Tests::new(TestCommand::Given(command.into()), gate.session().clone(), gate.clone())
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
