//! The gate's part in `--git-commit`.

use std::sync::Arc;

use super::ToolError;
use crate::session::Session;

/// Commits the steps so far, if that was asked for. Returns what the model must know.
pub(super) async fn after_change(session: &Arc<Session>) -> Option<String> {
    if !session.project.settings.git.git_commit || session.turn.cancel.is_cancelled() {
        return None;
    }
    let message = session.project.settings.git.commit_message.clone();
    let message = message.unwrap_or_else(|| session.turn.recorder.describe_waiting());
    match crate::session::commit(session, message).await {
        Ok(commit) => {
            commit.iter().for_each(|commit| session.notify(format!("committed as {commit:.7}")));
            None
        }
        Err(error) => {
            let fault = session
                .redactor
                .redact(&format!("not committed: {}", ToolError::from(error)))
                .into_owned();
            session.notify(fault.clone());
            (session.turn.caller == crate::session::Caller::Model).then_some(fault)
        }
    }
}
