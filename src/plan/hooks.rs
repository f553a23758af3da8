//! A plan's steps as hooks see them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::format::Step;
use super::team::Setback;
use crate::hooks::Event;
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

fn fields(step: &Step, attempt: u32) -> Value {
    let action = match (&step.command, &step.tool) {
        (Some(_), _) => "run",
        (None, Some(_)) => "tool",
        (None, None) => "edit",
    };
    let Step { id, task, depends_on, files, check, role, command, tool, args, .. } = step;
    json!({"attempt": attempt, "action": action, "description": task, "step": {
        "id": id, "description": task, "action": action, "depends_on": depends_on, "files": files,
        "check": check, "role": role, "command": command, "tool": tool, "args": args,
    }})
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
    let fields = || {
        let mut fields = fields(step, attempt);
        (fields["ok"], fields["detail"]) = (json!(ok), json!(detail));
        fields
    };
    HookRunner::of(session).fire(Event::AfterStep, &fields).await;
}
