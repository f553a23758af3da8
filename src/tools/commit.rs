//! The gate's part in `--git-commit` and `--branch`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use super::{Session, ToolError, off_thread};
use crate::history;
use crate::problem::Problem;
use crate::sandbox::{Command, Placement};
use crate::work::Item;

const HOOK_TIMEOUT: Duration = Duration::from_secs(600);

impl Session {
    /// Call before the first step: switches to `--branch`, and checks the item of `--work`.
    pub fn enter(&self) -> Result<(), Problem> {
        let project = &self.project;
        if let Some(branch) = &project.settings.history.branch {
            history::switch_branch(&project.root, branch, project.into())?;
        }
        Item::bound(project).map(drop)
    }
}

/// Commits the steps so far, if that was asked for. Returns what the model must know.
pub(super) async fn after_change(session: &Arc<Session>) -> Option<String> {
    if !session.project.settings.history.git_commit || session.cancel.is_cancelled() {
        return None;
    }
    let (shared, runtime) = (session.clone(), tokio::runtime::Handle::current());
    let committed = off_thread(move || {
        let Session { project, recorder, redactor, sandbox, cancel, .. } = &*shared;
        let run_hook = |script: &str| {
            let command = Command::new(script, Placement::Contained, HOOK_TIMEOUT);
            let finished = runtime.block_on(sandbox.run(command, cancel)).map_err(Problem::from)?;
            ensure!(finished.status.success(), "{}\n{}", finished.status, finished.output.trim());
            Ok(finished.output)
        };
        let message = project.settings.history.commit_message.clone();
        let message = message.unwrap_or_else(|| recorder.describe_waiting());
        recorder
            .commit(&redactor.redact(&message), project.into(), &run_hook)
            .map_err(ToolError::from)
    });
    match committed.await {
        Ok(committed) => {
            let made = committed.commit.map(|commit| format!("committed as {commit:.7}"));
            let notices = made.into_iter().chain(committed.notices);
            notices
                .for_each(|notice| (session.notice)(session.redactor.redact(&notice).into_owned()));
            None
        }
        Err(error) => {
            let fault = session.redactor.redact(&format!("not committed: {error}")).into_owned();
            (session.notice)(fault.clone());
            (session.caller == super::Caller::Model).then_some(fault)
        }
    }
}
