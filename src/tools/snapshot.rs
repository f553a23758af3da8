//! The gate's snapshot step: whatever changes files is recorded, so that it can be undone.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{ToolError, off_thread};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::policy::{Effect, Reach};
use crate::sandbox::Placement;
use crate::session::Session;
use crate::undo::{PendingStep, Scope, Step};
use crate::workspace::with_canonical_start;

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
    let steps = off_thread(move || Ok(Steps::begin(&shared, &label, scope)?)).await?;
    steps.own.notices.iter().cloned().for_each(&*session.conversation.notice);
    let sandbox = &session.conversation.sandbox;
    // A working copy's sandbox follows the project's own.
    if is_tree && session.original.is_none() {
        sandbox.protect_unsaved(steps.unsaved(session));
    }
    if matches!(effect, Effect::Command { line, .. } if leaves_a_process(line)) {
        session.conversation.left_running.store(true, Ordering::Relaxed);
    }
    let result = work.await;
    let shared = session.clone();
    let finished = off_thread(move || Ok(steps.finish(&shared)?)).await;
    let step = finished.inspect_err(|error| session.notify(error.to_string())).ok().flatten();
    step.iter().flat_map(|step| step.notices.clone()).for_each(&*session.conversation.notice);
    if let Effect::Command { reach, .. } = effect {
        let placement = if *reach == Reach::Host { Placement::Host } else { Placement::Contained };
        sandbox.after_command(placement, &session.turn.recorder.repositories()).await;
    }
    Ok(Recorded { result, step: step.map(|step| step.id) })
}

/// One call's step in the project, and in each added folder that it may change.
struct Steps {
    own: PendingStep,
    /// With their places in `added_folders`.
    added: Vec<(usize, PendingStep)>,
    is_tree: bool,
}

impl Steps {
    fn begin(session: &Session, label: &str, mut scope: Scope) -> anyhow::Result<Self> {
        let root = &session.project.root;
        let mut added = Vec::new();
        for (number, (folder, recorder)) in session.turn.added_folders.iter().enumerate() {
            let part = match &mut scope {
                Scope::Tree => Scope::Tree,
                Scope::Files(paths) => {
                    let real = |path: &PathBuf| with_canonical_start(root.join(path));
                    let is_there = |it: &mut PathBuf| {
                        real(it).starts_with(folder) && !real(it).starts_with(root)
                    };
                    Scope::Files(paths.extract_if(.., is_there).map(|it| real(&it)).collect())
                }
            };
            added.push((number, recorder.begin(label, part)?));
        }
        let is_tree = matches!(scope, Scope::Tree);
        let own = session.turn.recorder.begin(label, scope)?;
        // The two overlap, so that no change falls between them.
        if is_tree {
            session.finish_meanwhile();
        }
        Ok(Self { own, added, is_tree })
    }

    fn unsaved(&self, session: &Session) -> Vec<PathBuf> {
        let added = self.added.iter().map(|(at, step)| (&session.turn.added_folders[*at].0, step));
        let steps = added.chain([(&session.project.root, &self.own)]);
        let paths =
            steps.flat_map(|(root, step)| step.unsaved.iter().map(|it| root.join(it.to_path())));
        paths.map(|path| path.components().collect()).collect()
    }

    fn finish(mut self, session: &Session) -> anyhow::Result<Option<Step>> {
        let retention = (&session.project.settings.undo).into();
        for (number, pending) in self.added {
            let (folder, recorder) = &session.turn.added_folders[number];
            if let Some(step) = recorder.finish(pending)? {
                let folder = crate::verify::detect::quote(&folder.to_string_lossy());
                self.own.note(format!(
                    "for its changes in an added folder: snapcontext revert {} --directory {folder}",
                    step.id
                ));
            }
            recorder.prune_if_due(retention).log_error();
        }
        let recorder = &session.turn.recorder;
        if session.original.is_some() {
            return recorder.finish(self.own);
        }
        let conversation = &session.conversation;
        let runs_on =
            conversation.background.is_busy() || conversation.left_running.load(Ordering::Relaxed);
        let watch = || {
            let mut meanwhile = conversation.meanwhile.locked();
            if self.is_tree && runs_on && meanwhile.is_none() {
                *meanwhile =
                    recorder.begin_meanwhile().inspect_err(|it| tracing::warn!("{it:#}")).ok();
            }
        };
        // Nothing can be pruned while a step is open.
        if !recorder.is_full(retention) {
            watch();
        }
        let step = recorder.finish(self.own);
        // The end of the run tries again, and reports a failure.
        recorder.prune_if_full(retention).log_error();
        watch();
        step
    }
}

fn leaves_a_process(line: &str) -> bool {
    let line = ["&&", ">&", "<&", "&>", "|&"]
        .iter()
        .fold(line.to_owned(), |line, it| line.replace(it, ""));
    line.contains('&') || line.contains("setsid")
}
