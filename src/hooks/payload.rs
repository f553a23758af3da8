//! What hooks are told of each event. `vocabulary` adds the Python tool's names to these.

use std::num::NonZeroU32;

use serde::Serialize;
use serde_json::{Map, Value};

pub trait Payload: Serialize {
    /// The name that a hook's matcher is compared with.
    fn subject(&self) -> Option<&str> {
        None
    }
}

/// An event that a person wrote for `hook test`.
impl Payload for Value {
    fn subject(&self) -> Option<&str> {
        self["agent_type"].as_str().or(self["source"].as_str())
    }
}

/// The start of every payload.
#[derive(Serialize)]
pub struct Common<'a> {
    pub event: &'a str,
    pub hook_event_name: &'a str,
    pub session_id: &'a str,
    pub transcript_path: &'a str,
    pub permission_mode: &'a str,
    pub cwd: &'a str,
    pub directory: &'a str,
}

#[derive(Clone, Serialize)]
pub struct Run {
    pub mode: RunMode,
    pub provider: String,
    pub model: String,
    pub max_steps: NonZeroU32,
    /// Of a saved plan.
    pub steps: Option<usize>,
    pub task: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunMode {
    Task,
    Plan,
    Team,
}

#[derive(Serialize)]
pub struct RunOutcome {
    /// The steps of a plan.
    pub total: usize,
    pub result: RunResult,
    pub succeeded: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunResult {
    Done,
    Interrupted,
    Failed,
}

#[derive(Serialize)]
pub struct SessionStart<'a> {
    #[serde(flatten)]
    pub run: &'a Run,
    pub source: &'a str,
}

impl Payload for SessionStart<'_> {
    fn subject(&self) -> Option<&str> {
        Some(self.source)
    }
}

#[derive(Serialize)]
pub struct SessionEnd {
    #[serde(flatten)]
    pub run: Run,
    #[serde(flatten)]
    pub outcome: Option<RunOutcome>,
    pub reason: &'static str,
}

impl Payload for SessionEnd {}

#[derive(Serialize)]
pub struct Prompt<'a> {
    pub prompt: &'a str,
    pub task: &'a str,
}

impl Payload for Prompt<'_> {}

#[derive(Serialize)]
pub struct BeforeIteration<'a> {
    pub iteration: u32,
    pub task: Option<&'a str>,
    pub history: Vec<Said>,
}

impl Payload for BeforeIteration<'_> {}

#[derive(Serialize)]
pub struct Said {
    pub role: &'static str,
    pub content: String,
}

#[derive(Serialize)]
pub struct AfterIteration<'a> {
    pub iteration: u32,
    pub task: Option<&'a str>,
    pub action: String,
    pub observation: String,
}

impl Payload for AfterIteration<'_> {}

/// For `stop` and `subagent_stop`.
#[derive(Serialize)]
pub struct Stop<'a> {
    pub task: Option<&'a str>,
    pub agent_type: Option<&'a str>,
    pub last_assistant_message: String,
    pub stop_hook_active: bool,
}

impl Payload for Stop<'_> {
    fn subject(&self) -> Option<&str> {
        self.agent_type
    }
}

#[derive(Serialize)]
pub struct BeforeTool {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// Claude Code's name for the tool, and then for its arguments.
    pub tool_name: String,
    pub tool_input: Map<String, Value>,
    pub tool_use_id: String,
}

#[derive(Serialize)]
pub struct AfterTool<'a> {
    #[serde(flatten)]
    call: &'a BeforeTool,
    result: ToolResult<'a>,
    tool_response: ToolResponse<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

#[derive(Serialize)]
struct ToolResult<'a> {
    ok: bool,
    output: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// The result as Claude Code gives it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResponse<'a> {
    success: bool,
    file_path: Option<&'a Value>,
    stdout: &'a str,
    stderr: &'a str,
    interrupted: bool,
}

impl<'a> AfterTool<'a> {
    pub fn new(call: &'a BeforeTool, ok: bool, output: &'a str) -> Self {
        let error = (!ok).then_some(output);
        let tool_response = ToolResponse {
            success: ok,
            file_path: call.tool_input.get("file_path"),
            stdout: output,
            stderr: "",
            interrupted: false,
        };
        Self { call, result: ToolResult { ok, output, error }, tool_response, error }
    }
}

#[derive(Serialize)]
pub struct BeforeStep<'a> {
    pub attempt: u32,
    pub action: StepAction,
    pub description: &'a str,
    pub step: Step<'a>,
}

#[derive(Serialize)]
pub struct AfterStep<'a> {
    #[serde(flatten)]
    pub attempt: BeforeStep<'a>,
    pub ok: bool,
    /// The step's answer, or why it failed.
    pub detail: &'a str,
}

impl Payload for AfterStep<'_> {}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepAction {
    Run,
    Tool,
    Edit,
}

#[derive(Serialize)]
pub struct Step<'a> {
    pub id: &'a str,
    pub description: &'a str,
    pub action: StepAction,
    pub depends_on: &'a [String],
    pub files: &'a [String],
    pub check: Option<&'a str>,
    pub role: Option<&'a str>,
    pub command: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub args: &'a Value,
}
