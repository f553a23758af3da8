//! A plan's steps as hooks see them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::format::Step;
use super::team::Setback;
use crate::hooks::Event;
use crate::hooks::payload::{self, AfterStep, BeforeStep, StepAction};
use crate::session::Session;
use crate::tools::{HookRunner, Objection};

/// What a hook may change. Dependencies were settled when the step was scheduled.
#[derive(Deserialize)]
struct Revised {
    description: String,
    files: Vec<String>,
    check: Option<String>,
    command: Option<String>,
    tool: Option<String>,
    args: Value,
}

fn fields(step: &Step, attempt: u32) -> BeforeStep<'_> {
    let action = match (&step.command, &step.tool) {
        (Some(_), _) => StepAction::Run,
        (None, Some(_)) => StepAction::Tool,
        (None, None) => StepAction::Edit,
    };
    let shown = payload::Step {
        id: &step.id,
        description: &step.task,
        action,
        depends_on: &step.depends_on,
        files: &step.files,
        check: step.check.as_deref(),
        role: step.role.as_deref(),
        command: step.command.as_deref(),
        tool: step.tool.as_deref(),
        args: &step.args,
    };
    BeforeStep { attempt, action, description: &step.task, step: shown }
}

/// The step to carry out.
pub(super) async fn before(
    session: &Arc<Session>,
    step: &Step,
    attempt: u32,
) -> Result<Step, Setback> {
    let blocked = |why: Objection| Setback { is_final: true, ..Setback::new(why.to_string()) };
    let Some(changed) =
        HookRunner::of(session).before_step(fields(step, attempt)).await.map_err(blocked)?
    else {
        return Ok(step.clone());
    };
    let Revised { description: task, files, check, command, tool, args } =
        Revised::deserialize(Value::Object(changed)).map_err(|error| {
            blocked(Objection::Fault(format!("the step that it returned is not valid: {error}")))
        })?;
    Ok(Step { task, files, check, command, tool, args, ..step.clone() })
}

/// `detail` is the step's answer, or why it failed.
pub(super) async fn after(
    session: &Arc<Session>,
    step: &Step,
    attempt: u32,
    ok: bool,
    detail: &str,
) {
    let payload = || AfterStep { attempt: fields(step, attempt), ok, detail };
    HookRunner::of(session).fire(Event::AfterStep, payload).await;
}
