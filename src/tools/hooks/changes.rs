//! Records what hooks do to files, so that it can be undone and the model can be told.

use std::path::PathBuf;
use std::sync::Arc;

use super::LONGEST_REMARK;
use crate::hooks::Event;
use crate::prompts::prompt;
use crate::session::Session;
use crate::tools::{ToolError, off_thread};
use crate::undo::{Mark, PendingStep, Scope};
use crate::workspace::rel_path::name_some;
use crate::workspace::{ContentHash, diff, text};

pub(super) struct Watch {
    mark: Mark,
    /// The innermost last.
    steps: Vec<PendingStep>,
    _turn: Arc<std::fs::File>,
}

impl Watch {
    pub async fn begin(
        session: &Arc<Session>,
        event: Event,
        edited: Option<PathBuf>,
    ) -> Result<Self, ToolError> {
        let _turn = session.command_turn().await?;
        let session = session.clone();
        off_thread(move || {
            let (recorder, label) = (&session.turn.recorder, format!("hook {event}"));
            let scopes = [Scope::Tree].into_iter().chain(edited.map(|it| Scope::Files(vec![it])));
            let steps = scopes.map(|scope| recorder.begin(&label, scope));
            Ok(Self { mark: recorder.mark(), steps: steps.collect::<Result<_, _>>()?, _turn })
        })
        .await
    }

    /// What the model should know of the changes.
    pub async fn finish(self, session: &Arc<Session>, event: Event) -> Option<String> {
        let shared = session.clone();
        let recording = off_thread(move || {
            let mut paths = Vec::new();
            for pending in self.steps.into_iter().rev() {
                let Some(step) = shared.turn.recorder.finish(pending)? else { continue };
                step.notices.into_iter().for_each(&*shared.conversation.notice);
                paths.extend(step.changes.into_iter().map(|change| change.path));
            }
            if paths.is_empty() || !event.concerns_a_tool() {
                return Ok(None);
            }
            Ok(Some(account(&shared, self.mark, &paths)?))
        });
        recording.await.inspect_err(|error| session.notify(error.to_string())).ok()?
    }
}

/// A file that the model knew is still known once it has been shown the difference.
fn account(session: &Session, mark: Mark, paths: &[String]) -> anyhow::Result<String> {
    let patch = session.turn.recorder.patch_since(mark)?;
    let mut account = prompt!(hooks::changed_files, paths = name_some(paths)) + "\n";
    let room = LONGEST_REMARK.min(session.turn.output_limit() / 2);
    for path in paths {
        let Some([before, after]) = patch.versions(path) else { continue };
        let (file, known) = (session.project.root.join(path), ContentHash::of(&before));
        if !session.seen().knows(&file, known) {
            continue;
        }
        let texts = text::decode(&before).zip(text::decode(&after));
        let diff = texts.map(|(before, after)| diff::unified(path, &before.text, &after.text));
        match diff.filter(|diff| account.len() + diff.len() <= room) {
            Some(diff) => {
                account += &diff;
                session.seen().follow(&file, ContentHash::of(&after));
            }
            None => {
                account += &(prompt!(hooks::read_again, path) + "\n");
                session.seen().saw_part(&file, ContentHash::of(&after));
            }
        }
    }
    Ok(account.trim_end().to_owned())
}
