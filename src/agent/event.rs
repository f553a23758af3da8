//! What a run tells its front end. Serialised, these are the lines of `--json`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ContextUse, StepReport};
use crate::provider::{Progress, Usage};
use crate::undo::Change;
use crate::verify::{Counts, Verdict};

pub type Events = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Start {
        provider: String,
        model: String,
        root: String,
    },
    Context {
        files: Vec<ContextFile>,
        instructions: Vec<String>,
        tokens: u64,
    },
    /// Comes before each request.
    ContextUse(ContextUse),
    /// The estimated tokens of a request, before and after.
    Compacted {
        before: u64,
        after: u64,
    },
    /// Text typed during the turn has reached the model.
    Steered {
        text: String,
    },
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    /// The text and reasoning since the last reply are void.
    Retry {
        attempt: u32,
        wait_seconds: f64,
        reason: String,
    },
    Reply {
        model: String,
        usage: Usage,
    },
    ToolCall {
        id: String,
        name: String,
        arguments: Value,
    },
    ToolResult {
        id: String,
        name: String,
        ok: bool,
        output: String,
        diff: Option<String>,
    },
    /// Attempt 0 is the run before any change.
    TestsStarted {
        command: String,
        attempt: u32,
    },
    /// A step's check. `Tests` follows.
    CheckStarted {
        command: String,
    },
    Tests(TestRun),
    Plan {
        steps: Vec<StepReport>,
    },
    /// A step's state has changed.
    Step(Box<StepReport>),
    /// What a step, a role or a sub-agent does, such as `api/qa_tester`. It is never nested.
    Within {
        name: String,
        event: Box<Event>,
    },
    Notice {
        message: String,
    },
    Result(Box<Summary>),
}

impl From<Progress> for Event {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Text(text) => Self::Text { text },
            Progress::Reasoning(text) => Self::Reasoning { text },
            Progress::Retrying { attempt, wait, reason } => {
                Self::Retry { attempt, wait_seconds: wait.as_secs_f64(), reason }
            }
            Progress::Notice(message) => Self::Notice { message },
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ContextFile {
    pub path: String,
    pub reasons: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestRun {
    pub command: String,
    pub passed: bool,
    /// Such as "2 failed, 5 passed" or "no tests were found".
    pub status: String,
    pub counts: Option<Counts>,
    pub failures: Vec<String>,
    /// The part of the output that explains a failure.
    pub output: String,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub ok: bool,
    pub exit_code: u8,
    pub answer: String,
    /// What `--resume` takes.
    pub conversation: Option<String>,
    pub error: Option<String>,
    pub hint: Option<String>,
    pub changes: Vec<Change>,
    pub refusals: Vec<String>,
    /// Tests and test configuration that the run changed or deleted.
    pub changed_tests: Vec<Change>,
    pub tests: Option<TestSummary>,
    /// The last check of a server loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<TestRun>,
    /// Of a plan; with `--best-of`, the attempts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepReport>,
    pub requests: u32,
    pub usage: Usage,
    /// In US dollars; null where the price is unknown.
    pub cost: Option<f64>,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSummary {
    pub attempts: u32,
    pub last_run: Option<TestRun>,
    pub verdict: Option<Verdict>,
    /// Failures that predate the run and that the task does not concern.
    pub unrelated_failures: Vec<String>,
    /// How many tests ran before the first change, and after the last.
    pub count_before: Option<u32>,
    pub count_after: Option<u32>,
}
