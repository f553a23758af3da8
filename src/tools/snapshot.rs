//! The gate's snapshot step: whatever changes files is recorded, so that it can be undone.

use std::sync::Arc;

use super::{ToolError, off_thread};
use crate::platform::log::LogError;
use crate::policy::{Effect, Reach};
use crate::sandbox::Placement;
use crate::session::Session;
use crate::undo::Scope;

/// Work that was done, and the step that holds its changes.
pub(super) struct Recorded<T> {
    pub result: Result<T, ToolError>,
    pub step: Option<u64>,
}

impl<T> Recorded<T> {
    pub fn without_step(result: Result<T, ToolError>) -> Self {
        Self { result, step: None }
    }
}

/// An error says that no snapshot could be taken, so the work was not started.
pub(super) async fn around<T>(
    session: &Arc<Session>,
    tool: &str,
    effect: &Effect,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<Recorded<T>, ToolError> {
    let (subject, scope) = match effect {
        Effect::Edit { path, .. } => (path.display().to_string(), Scope::Files(vec![path.clone()])),
        Effect::Command { line, .. } => (line.clone(), Scope::Tree),
        Effect::Other { summary } => (summary.clone(), Scope::Tree),
        // The project's own server may write in the project.
        Effect::Web { site, is_own: true, .. } => (site.to_string(), Scope::Tree),
        Effect::Read { .. } | Effect::Web { .. } => return Ok(Recorded::without_step(work.await)),
    };
    let is_tree = matches!(scope, Scope::Tree);
    let _turn = if is_tree { Some(session.command_turn().await?) } else { None };
    let label = session.redactor.redact(&format!("{tool} {subject}")).into_owned();
    let shared = session.clone();
    let pending = off_thread(move || Ok(shared.turn.recorder.begin(&label, scope)?)).await?;
    pending.notices.iter().cloned().for_each(&*session.conversation.notice);
    let sandbox = &session.conversation.sandbox;
    // A working copy's sandbox follows the project's own.
    if is_tree && session.original.is_none() {
        let whole = pending.unsaved.iter().map(|path| session.project.root.join(path.to_path()));
        sandbox.protect_unsaved(whole.map(|path| path.components().collect()).collect());
    }
    let result = work.await;
    let shared = session.clone();
    let finished = off_thread(move || {
        let step = shared.turn.recorder.finish(pending)?;
        if shared.original.is_none() {
            // The end of the run tries again, and reports a failure.
            shared.turn.recorder.prune_if_full((&shared.project.settings.undo).into()).log_error();
        }
        Ok(step)
    });
    let step = finished.await.inspect_err(|error| session.notify(error.to_string())).ok().flatten();
    step.iter().flat_map(|step| step.notices.clone()).for_each(&*session.conversation.notice);
    if let Effect::Command { reach, .. } = effect {
        let placement = if *reach == Reach::Host { Placement::Host } else { Placement::Contained };
        sandbox.after_command(placement, &session.turn.recorder.repositories()).await;
    }
    Ok(Recorded { result, step: step.map(|step| step.id) })
}
