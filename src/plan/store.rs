//! The project's last plan and how far it got, written whole after every change of state.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Plan;
use crate::agent::{Spent, StepReport};
use crate::config::{Layer, Project};
use crate::platform::problem::Problem;
use crate::platform::versioned;

/// The flags that a resumed plan remembers. None of them widens what may be done.
const REMEMBERED: &str = "test_command lint_command test_timeout max_iterations max_steps \
    max_tokens max_cost max_seconds parallel max_parallel multi_agent sub_agents qa_tester \
    qa_iterations qa_severity git_commit commit_message branch work local provider model \
    require_proof allow_old_failures may_change_tests hunk_check_seconds";

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub plan: Plan,
    pub steps: Vec<StepReport>,
    flags: Map<String, Value>,
    pub(super) spent: Spent,
    pub(super) seconds: f64,
    /// The run in the history that was last at work. Its steps after `kept` are unfinished.
    pub(super) run: String,
    pub(super) kept: u64,
    pub(super) committing: Option<Committing>,
    /// Whether the plan was started with the test loop, so that it is not done without tests.
    #[serde(default)]
    pub(super) tests_required: bool,
}

/// A step that is finished and merged, and whose commit may or may not have been made.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Committing {
    pub step: usize,
    pub head: Option<String>,
}

impl State {
    pub(super) fn new(plan: Plan) -> Self {
        Self {
            steps: plan.reports(),
            plan,
            flags: Map::new(),
            spent: Spent::default(),
            seconds: 0.0,
            run: String::new(),
            kept: 0,
            committing: None,
            tests_required: false,
        }
    }

    pub(super) fn remember_flags(&mut self, project: &Project) {
        let sources = project.sources().into_iter();
        let given = sources.filter(|(key, _, source)| {
            source == "flag" && REMEMBERED.split_whitespace().any(|name| name == key)
        });
        self.flags = given.map(|(key, value, _)| (key, value)).collect();
    }

    /// The flags given now, and for the rest those that the plan was started with.
    pub fn flags_under(&self, mut given: Layer) -> Layer {
        let is_other_model = given.has("provider") || given.has("model");
        for (key, value) in &self.flags {
            let is_replaced =
                given.has(key) || is_other_model && ["provider", "model"].contains(&&**key);
            given.set(key, (!is_replaced).then_some(value));
        }
        given
    }

    /// The project's last plan.
    pub fn last(project: &Project) -> Result<Self, Problem> {
        let stored: Option<Self> = versioned::read_versioned(&folder(project).join("state.json"))?;
        let fits = |state: &Self| {
            let steps = state.steps.len();
            steps == state.plan.steps.len() && state.committing.iter().all(|it| it.step < steps)
        };
        stored.filter(fits).ok_or_else(|| {
            Problem::usage("this project has no plan to go on with")
                .hint("start one with `snapcontext plan \"TASK\"`")
        })
    }
}

/// Held by the one process that works on the project's plan.
pub(crate) struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    pub fn lock(project: &Project) -> Result<Self, Problem> {
        let folder = folder(project);
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.with_context(|| format!("cannot write to {}", folder.display()))?;
        if lock.try_lock().is_err() {
            return Err(Problem::failed("another plan is running in this project")
                .hint("wait for it, or stop it and use `snapcontext plan --resume`"));
        }
        versioned::refuse_newer(&folder.join("state.json"))?;
        Ok(Self { folder, _lock: lock })
    }

    pub(super) fn save(&self, state: &State) -> Result<(), Problem> {
        Ok(versioned::write_versioned(&self.folder.join("state.json"), state)?)
    }

    pub fn copies(&self) -> PathBuf {
        self.folder.join("copies")
    }
}

fn folder(project: &Project) -> PathBuf {
    project.home.project_data(&project.root).join("plan")
}
