//! What a run tells its front end. Serialised, these are the lines of `--json`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ContextUse, StepReport, Summary, Todo};
use crate::provider::{Progress, Usage};
use crate::session::{LiveOutput, Notice};
use crate::verify::{TestEvent, TestRun};

pub type Events = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone, Debug, Serialize, Deserialize)]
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
        /// In US dollars; null where the price is unknown.
        cost: Option<f64>,
    },
    ToolCall {
        id: String,
        name: String,
        arguments: Value,
    },
    CommandOutput(LiveOutput),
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
    /// One of the proof's own runs has started, on what `run` describes.
    Proving {
        run: String,
    },
    /// The model's whole to-do list, which replaces the last.
    Todos {
        items: Vec<Todo>,
    },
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

impl From<TestEvent> for Event {
    fn from(event: TestEvent) -> Self {
        match event {
            TestEvent::Started { command, attempt } => Self::TestsStarted { command, attempt },
            TestEvent::Finished(run) => Self::Tests(run),
            TestEvent::Proving(run) => Self::Proving { run: run.into() },
            TestEvent::SentBack(message) => Self::Notice { message },
        }
    }
}

/// Passes on what a session has to say.
pub fn notices_to(events: &Events) -> Notice {
    let events = events.clone();
    Arc::new(move |message| events(Event::Notice { message }))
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContextFile {
    pub path: String,
    pub reasons: Vec<String>,
}
