//! The tool that reads and stops background commands.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::report;
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::{BackgroundJob, Session};
use crate::tools::{Action, Output, Tool, ToolError, typed};

/// Long enough for most commands to say something, or to fail at once.
const PATIENCE: Duration = Duration::from_secs(1);

/// The output since the last reading.
pub(super) async fn read(job: &BackgroundJob) -> Output {
    job.wait(PATIENCE).await;
    // In this order, so that the output of a command that has ended is complete.
    let result = job.result();
    let output = job.take_unread();
    let output = Some(output.trim_end()).filter(|it| !it.is_empty()).unwrap_or("(no new output)");
    match result {
        None => format!("{output}\n[running in the background with id {}]", job.id()).into(),
        Some(Ok(_)) if job.was_stopped() => format!("{output}\n[stopped]").into(),
        Some(Ok(finished)) => report(output, &finished),
        Some(Err(error)) => Output::failed(format!("{output}\n[{error}]")),
    }
}

pub struct CommandStatus;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    id: usize,
    #[serde(default)]
    stop: bool,
}

impl Tool for CommandStatus {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("command_status", prompt!(tools::command_status))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["execute_command_status"]
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        if let Some(id) = arguments.remove("pid") {
            arguments.insert("id".into(), id);
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { id, stop } = typed(arguments)?;
        let job = session.conversation.background.find(id);
        let job = job.ok_or_else(|| {
            ToolError::Failed(format!("this run has no background command with the id {id}"))
        })?;
        Ok(Action::new(Effect::Read { path: None }, async move {
            if stop {
                job.stop().await;
            }
            Ok(read(&job).await)
        }))
    }
}
