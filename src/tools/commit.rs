//! The gate's part in `--git-commit` and `--branch`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use super::{ToolError, off_thread};
use crate::platform::problem::Problem;
use crate::sandbox::{Command, Placement};
use crate::session::Session;
use crate::verify::work::Item;
use crate::{git, undo};

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

impl Session {
    /// Call before the first step: switches to `--branch`, and checks the item of `--work`.
    pub fn enter(&self) -> Result<(), Problem> {
        let project = &self.project;
        if let Some(branch) = &project.settings.history.branch {
            git::switch_branch(&project.root, branch, project.into())?;
        }
        Item::bound(project).map(drop)
    }

    /// Commits the steps that no commit holds yet. `None` when that leaves nothing to commit.
    pub async fn commit(self: &Arc<Self>, message: String) -> Result<Option<String>, ToolError> {
        let (shared, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let committed = off_thread(move || {
            let Session { project, recorder, redactor, sandbox, cancel, .. } = &*shared;
            let run_hook = |script: &str| {
                let command = Command::new(script, Placement::Contained, HOOK_TIMEOUT);
                let finished =
                    runtime.block_on(sandbox.run(command, cancel)).map_err(Problem::from)?;
                ensure!(
                    finished.status.success(),
                    "{}\n{}",
                    finished.status,
                    finished.output.trim()
                );
                Ok(finished.output)
            };
            Ok(recorder.commit(&redactor.redact(&message), project.into(), &run_hook)?)
        });
        let undo::Committed { commit, notices } = committed.await?;
        notices.iter().for_each(|notice| (self.notice)(self.redactor.redact(notice).into_owned()));
        Ok(commit)
    }
}

/// Commits the steps so far, if that was asked for. Returns what the model must know.
pub(super) async fn after_change(session: &Arc<Session>) -> Option<String> {
    if !session.project.settings.history.git_commit || session.cancel.is_cancelled() {
        return None;
    }
    let message = session.project.settings.history.commit_message.clone();
    match session.commit(message.unwrap_or_else(|| session.recorder.describe_waiting())).await {
        Ok(commit) => {
            commit.iter().for_each(|commit| (session.notice)(format!("committed as {commit:.7}")));
            None
        }
        Err(error) => {
            let fault = session.redactor.redact(&format!("not committed: {error}")).into_owned();
            (session.notice)(fault.clone());
            (session.caller == crate::session::Caller::Model).then_some(fault)
        }
    }
}
