//! Commits a session's steps. The repository's own hooks run in the sandbox.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use super::Session;
use crate::platform::off_thread;
use crate::platform::problem::Problem;
use crate::sandbox::{Command, Placement};
use crate::undo::Committed;

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

/// Commits the steps that no commit holds yet. `None` when that leaves nothing to commit.
pub async fn commit(session: &Arc<Session>, message: String) -> Result<Option<String>, Problem> {
    let shared = session.clone();
    // The hooks are a step.
    let _turn = session.command_turn().await?;
    let runtime = tokio::runtime::Handle::current();
    let committing = off_thread(move || {
        let Session { project, redactor, conversation, turn, .. } = &*shared;
        let run_hook = |script: &str| {
            let command = Command::new(script, Placement::Contained, HOOK_TIMEOUT);
            let running = conversation.sandbox.run(command, &turn.cancel);
            let finished = runtime.block_on(running).map_err(Problem::from)?;
            ensure!(finished.status.success(), "{}\n{}", finished.status, finished.output.trim());
            Ok(finished.output)
        };
        turn.recorder.commit(&redactor.redact(&message), project.into(), &run_hook)
    });
    let Committed { commit, notices } = committing.await??;
    for notice in notices {
        session.notify(session.redactor.redact(&notice).into_owned());
    }
    Ok(commit)
}
