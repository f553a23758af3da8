//! The gate and the tools behind it.
//!
//! Invariant: a tool cannot act while it prepares. It describes its effect and hands back the
//! work, which only the gate runs.

mod arguments;
mod attempted_changes;
mod bound;
mod command;
mod command_edits;
mod commit;
mod committed_secrets;
pub mod database;
mod files;
mod gate;
mod git;
mod graph;
mod hooks;
mod memory;
mod outside;
mod permission;
mod plugin_tools;
mod rights;
mod saved_output;
mod semantic;
mod shell_tool;
mod snapshot;
mod web;
mod work;

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use command::{is_poll, job_endings, last_lines_of};
pub use command_edits::review_background;
pub use files::patch::spec as patch_spec;
pub use gate::Gate;
pub use hooks::{HookRunner, Objection};
pub use outside::{is_outside_name, outside_tools, prompt_tool, server_tools};
pub use plugin_tools::{is_tool_of_plugin, usable_tools};
pub use rights::{Rights, Writes};
pub use web::{PageCheck, browser_names, parse_url};

use crate::platform::problem::Problem;
use crate::policy::Effect;
use crate::provider::{Image, ToolSpec};
use crate::session::Session;

fn built_in() -> Vec<Box<dyn Tool>> {
    let mut tools: Vec<Box<dyn Tool>> = vec![
        Box::new(command::RunCommand),
        Box::new(command::CommandStatus),
        Box::new(database::Database::Schema),
        Box::new(database::Database::Query),
        Box::new(database::Database::Execute),
        Box::new(git::Git::Status),
        Box::new(git::Git::Diff),
        Box::new(work::Work::State),
        Box::new(work::Work::Update),
        Box::new(graph::CodeGraph),
        Box::new(files::EditFile),
        Box::new(files::ListFiles),
        Box::new(files::ReadFile),
        Box::new(files::Search),
        Box::new(semantic::SemanticSearch),
        Box::new(files::WriteFile),
        Box::new(memory::Memory::Remember),
        Box::new(memory::Memory::Recall),
        Box::new(memory::Memory::LoadSkill),
    ];
    tools.extend(web::all());
    tools
}

/// Each tool's name and the other names that it answers to.
pub fn names() -> Vec<(String, &'static [&'static str])> {
    built_in().iter().map(|tool| (tool.spec().name, tool.aliases())).collect()
}

pub fn read_only_names() -> Vec<String> {
    let reads = built_in().into_iter().filter(|tool| tool.is_read_only() && !tool.is_on_request());
    reads.map(|tool| tool.spec().name).collect()
}

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Other names that it answers to.
    fn aliases(&self) -> &'static [&'static str] {
        &[]
    }

    /// Rewrites the arguments of a call made as `called`, before they are checked against the
    /// schema. The original's common argument names have been translated already.
    fn translate(&self, _called: &str, _arguments: &mut Map<String, Value>) {}

    /// Whether its calls change nothing, and so may run side by side.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Whether a call is an attempt to change a file, even one that comes to nothing.
    fn edits_files(&self) -> bool {
        false
    }

    /// Whether the model is told of it. A tool that is not offered can still be called by name.
    fn is_offered(&self, _session: &Session) -> bool {
        true
    }

    /// Whether a role has it only by naming it, and is then always told of it.
    fn is_on_request(&self) -> bool {
        false
    }

    /// Works out what the call would do. `arguments` fit the schema. Runs on the blocking pool.
    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError>;
}

/// Work that has not started, and what it will do.
pub struct Action<T = Output> {
    effect: Effect,
    work: BoxFuture<'static, Result<T, ToolError>>,
    /// Where work that can be done in part learns which hunks were approved.
    hunks: Option<Arc<OnceLock<Vec<bool>>>>,
    /// Why a hook wants a person to be asked, whatever the rules allow.
    doubt: Option<String>,
}

impl<T: Send + 'static> Action<T> {
    pub fn new(
        effect: Effect,
        work: impl Future<Output = Result<T, ToolError>> + Send + 'static,
    ) -> Self {
        Self { effect, work: Box::pin(work), hunks: None, doubt: None }
    }

    pub fn blocking(
        effect: Effect,
        work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
    ) -> Self {
        Self::new(effect, off_thread(work))
    }

    /// An edit whose work is told which hunks to apply, when not all of them were approved.
    fn by_hunks(
        effect: Effect,
        work: impl FnOnce(Option<&[bool]>) -> Result<T, ToolError> + Send + 'static,
    ) -> Self {
        let approved = Arc::new(OnceLock::new());
        let hunks = Some(approved.clone());
        Self { hunks, ..Self::blocking(effect, move || work(approved.get().map(Vec::as_slice))) }
    }
}

/// A tool's blocking work. A panic becomes an error of that one call.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    crate::platform::off_thread(work).await?
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// What the model reads.
    pub text: String,
    pub ok: bool,
    /// What an edit changed, for people.
    pub diff: Option<String>,
    /// Shown to the model after the text.
    pub images: Vec<Image>,
}

impl Output {
    pub fn failed(text: String) -> Self {
        Self { ok: false, ..text.into() }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ok: true, diff: None, images: Vec::new() }
    }
}

/// Why a call did nothing, in words that the model can act on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    #[error("{0}")]
    Failed(String),
    /// Not allowed. These are listed in the run's result.
    #[error("refused: {0}")]
    Refused(String),
}

impl From<Problem> for ToolError {
    fn from(Problem { message, hint, .. }: Problem) -> Self {
        Self::Failed(match hint {
            Some(hint) => format!("{message}; {hint}"),
            None => message,
        })
    }
}

impl From<ToolError> for Problem {
    fn from(error: ToolError) -> Self {
        Self::failed(error.to_string())
    }
}

impl From<anyhow::Error> for ToolError {
    fn from(error: anyhow::Error) -> Self {
        Problem::from(error).into()
    }
}

/// A tool's checked arguments as its own type.
pub fn typed<T: DeserializeOwned>(arguments: Value) -> Result<T, ToolError> {
    serde_json::from_value(arguments)
        .map_err(|error| ToolError::Failed(format!("bad arguments: {error}")))
}
