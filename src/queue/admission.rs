//! Refuses a task when it is submitted if it is bound to be refused when it runs.

use super::{Kind, Options, QueueError, Request, work};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::policy::{Effect, Mode, Permissions, Reach, Redactor, Ruling};
use crate::provider;
use crate::verify::TestCommand;

/// In bytes.
pub const LONGEST_TASK: usize = 200_000;

/// The request as it is to be stored.
pub(super) async fn check(options: &Options, mut request: Request) -> Result<Request, QueueError> {
    let invalid = |message: String| QueueError::Invalid(Problem::usage(message));
    if request.text.trim().is_empty() && request.kind != Kind::Tests {
        return Err(invalid("the task is empty; say what to do".into()));
    }
    if request.text.len() > LONGEST_TASK {
        return Err(invalid(format!("the task is longer than {LONGEST_TASK} bytes")));
    }
    let found = request.folder.canonicalize().ok().filter(|folder| folder.is_dir());
    let missing = || invalid(format!("there is no folder {}", request.folder.display()));
    request.folder = found.ok_or_else(missing)?;

    let project = work::project(options, &request).map_err(QueueError::Conflict)?;
    let redactor = Redactor::new(project.secret_values());
    request.text = redactor.redact(request.text.trim()).into_owned();
    if request.conversation.is_some() && matches!(request.kind, Kind::Plan | Kind::Tests) {
        return Err(invalid("that kind of task cannot go on with a conversation".into()));
    }
    let model = work::run_request(&project, &request)
        .map_err(QueueError::Conflict)?
        .model_settings(&project);
    if !request.kind.is_read_only() {
        may_act(&project, &request)?;
    }
    if request.kind != Kind::Tests {
        provider::check_settings(&model)
            .await
            .map_err(|error| QueueError::Conflict(error.into()))?;
    }
    Ok(request)
}

fn may_act(project: &Project, request: &Request) -> Result<(), QueueError> {
    let permissions = Permissions::of(project).map_err(QueueError::Conflict)?;
    let mode = if project.settings.run.read_only { Mode::ReadOnly } else { Mode::AcceptEdits };
    let obstacle = |tool: &str, effect: &Effect| match permissions.decide(tool, effect, mode) {
        Ruling::Refuse(why) => Some(why),
        Ruling::Ask { because, .. } if request.auto => {
            because.map(|because| format!("{because}, and this task asks nobody"))
        }
        Ruling::Ask { .. } | Ruling::Allow => None,
    };
    let denied = |what: &str, why: String| {
        let problem = Problem::failed(format!("{what}: {why}"));
        QueueError::Denied(problem.hint("`snapcontext permissions list` shows the rules"))
    };
    // With no path, only a rule for the whole tool can match.
    let edit = Effect::Edit { path: "".into(), diff: String::new(), protected: false };
    if request.kind != Kind::Tests
        && let Some(why) = obstacle("write_file", &edit).and(obstacle("edit_file", &edit))
    {
        return Err(denied("no file could be edited", why));
    }
    if matches!(request.kind, Kind::TestLoop | Kind::Tests) {
        let line = TestCommand::find(project, &request.text).map_err(QueueError::Conflict)?.line();
        let tests = Effect::Command { line, reach: Reach::Contained, reason: None, warning: None };
        if let Some(why) = obstacle("run_command", &tests) {
            return Err(denied("the tests could not run", why));
        }
    }
    Ok(())
}
