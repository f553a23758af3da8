//! The gate's snapshot step: whatever changes files is recorded, so that it can be undone.

use std::sync::Arc;

use super::{ToolError, off_thread};
use crate::policy::Effect;
use crate::session::Session;
use crate::undo::Scope;

/// The outer error says that no snapshot could be taken, so the work was not started.
pub(super) async fn around<T>(
    session: &Arc<Session>,
    tool: &str,
    effect: &Effect,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<Result<T, ToolError>, ToolError> {
    let (subject, scope) = match effect {
        Effect::Edit { path, .. } => (path.display().to_string(), Scope::Files(vec![path.clone()])),
        Effect::Command { line, .. } => (line.clone(), Scope::Tree),
        Effect::Other { summary } => (summary.clone(), Scope::Tree),
        // The project's own server may write in the project.
        Effect::Web { site, is_own: true, .. } => (site.to_string(), Scope::Tree),
        Effect::Read { .. } | Effect::Web { .. } => return Ok(work.await),
    };
    let label = session.redactor.redact(&format!("{tool} {subject}")).into_owned();
    let shared = session.clone();
    let pending = off_thread(move || Ok(shared.turn.recorder.begin(&label, scope)?)).await?;
    pending.notices.iter().cloned().for_each(&*session.conversation.notice);
    let result = work.await;
    let shared = session.clone();
    match off_thread(move || Ok(shared.turn.recorder.finish(pending)?)).await {
        Ok(step) => {
            step.into_iter().flat_map(|step| step.notices).for_each(&*session.conversation.notice)
        }
        Err(error) => session.notify(error.to_string()),
    }
    Ok(result)
}
