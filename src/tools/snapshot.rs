//! The gate's snapshot step: whatever changes files is recorded, so that it can be undone.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{ToolError, off_thread};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::policy::{Effect, Reach};
use crate::sandbox::Placement;
use crate::session::Session;
use crate::undo::{CommandEdit, Meanwhile, PendingStep, Recorder, Scope, Step};
use crate::workspace::with_canonical_start;

/// Work that was done, and the steps that hold its changes.
pub(super) struct Recorded<T> {
    pub result: Result<T, ToolError>,
    pub steps: Vec<Taken>,
}

/// A step, and whose it is.
#[derive(Clone)]
pub(super) struct Taken {
    owner: Owner,
    pub id: u64,
}

#[derive(Clone)]
enum Owner {
    Project,
    /// Its place in `added_folders`.
    AddedFolder(usize),
    /// The time between two steps of the project.
    Meanwhile(Arc<Recorder>),
}

impl<T> Recorded<T> {
    pub fn without_step(result: Result<T, ToolError>) -> Self {
        Self { result, steps: Vec::new() }
    }
}

impl Taken {
    pub fn added_folder<'a>(&self, session: &'a Session) -> Option<&'a Path> {
        let Owner::AddedFolder(at) = self.owner else { return None };
        Some(&session.turn.added_folders[at].0)
    }

    pub fn recorder<'a>(&'a self, session: &'a Session) -> &'a Recorder {
        match &self.owner {
            Owner::Project => &session.turn.recorder,
            Owner::AddedFolder(at) => &session.turn.added_folders[*at].1,
            Owner::Meanwhile(recorder) => recorder,
        }
    }

    /// What a person types to undo it.
    pub fn revert_command(&self, session: &Session) -> String {
        let folder = self.added_folder(session).map(|folder| {
            format!(" --directory {}", crate::verify::detect::quote(&folder.to_string_lossy()))
        });
        format!("snapcontext revert {}{}", self.id, folder.unwrap_or_default())
    }

    /// Makes these edits of the time between two steps a step of the turn.
    pub fn adopted(&self, session: &Session, edits: &[CommandEdit]) -> anyhow::Result<Self> {
        let id = session.turn.recorder.adopt(self.recorder(session), self.id, edits)?;
        Ok(Self { owner: Owner::Project, id })
    }

    /// Another step of the same folder.
    pub fn with_id(&self, id: u64) -> Self {
        Self { id, ..self.clone() }
    }
}

/// Records what has changed since the last step while a command ran on, and goes on watching.
pub(super) fn cut_meanwhile(session: &Session) -> anyhow::Result<Option<Taken>> {
    let mut meanwhile = session.conversation.meanwhile.locked();
    if meanwhile.is_none() {
        return Ok(None);
    }
    // The two overlap, so that no change falls between them.
    let earlier = meanwhile.replace(session.turn.recorder.begin_meanwhile()?);
    let finished = earlier.map(Meanwhile::finish).transpose()?.flatten();
    Ok(finished.map(|(step, it)| Taken { owner: Owner::Meanwhile(Arc::new(it)), id: step.id }))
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
    let conversation = &session.conversation;
    let runs_on = is_tree
        && session.original.is_none()
        && (conversation.background.is_busy()
            || conversation.left_running.load(Ordering::Relaxed)
            || sandbox.has_processes().await);
    if runs_on {
        // What was written so far is this step's.
        sandbox.take_written().await;
    }
    let shared = session.clone();
    let finished = off_thread(move || Ok(steps.finish(&shared, runs_on)?)).await;
    let finished = finished.inspect_err(|error| session.notify(error.to_string()));
    let (step, mut steps) = finished.unwrap_or_default();
    step.iter().flat_map(|step| step.notices.clone()).for_each(&*session.conversation.notice);
    steps.extend(step.map(|step| Taken { owner: Owner::Project, id: step.id }));
    if let Effect::Command { reach, .. } = effect {
        let placement = if *reach == Reach::Host { Placement::Host } else { Placement::Contained };
        sandbox.after_command(placement, &session.turn.recorder.repositories()).await;
        if placement == Placement::Contained && sandbox.is_in_force() {
            let changed = steps.iter().flat_map(|step| step.recorder(session).paths_of(step.id));
            let notices = crate::sandbox::disarm_bare(&changed.collect::<Vec<_>>());
            notices.into_iter().for_each(&*session.conversation.notice);
        }
    }
    Ok(Recorded { result, steps })
}

/// One call's step in the project, and in each added folder that it may change.
struct Steps {
    own: PendingStep,
    /// With their places in `added_folders`.
    added: Vec<(usize, PendingStep)>,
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
        Ok(Self { own, added })
    }

    fn unsaved(&self, session: &Session) -> Vec<PathBuf> {
        let added = self.added.iter().map(|(at, step)| (&session.turn.added_folders[*at].0, step));
        let steps = added.chain([(&session.project.root, &self.own)]);
        let paths =
            steps.flat_map(|(root, step)| step.unsaved.iter().map(|it| root.join(it.to_path())));
        paths.map(|path| path.components().collect()).collect()
    }

    /// Returns the project's step, and those of the added folders.
    fn finish(
        mut self,
        session: &Session,
        runs_on: bool,
    ) -> anyhow::Result<(Option<Step>, Vec<Taken>)> {
        let retention = (&session.project.settings.undo).into();
        let mut added = Vec::new();
        for (number, pending) in self.added {
            let recorder = &session.turn.added_folders[number].1;
            if let Some(step) = recorder.finish(pending)? {
                let taken = Taken { owner: Owner::AddedFolder(number), id: step.id };
                let command = taken.revert_command(session);
                self.own.note(format!("for its changes in an added folder: {command}"));
                added.push(taken);
            }
            recorder.prune_if_due(retention).log_error();
        }
        let recorder = &session.turn.recorder;
        if session.original.is_some() {
            return Ok((recorder.finish(self.own)?, added));
        }
        let conversation = &session.conversation;
        let watch = || {
            let mut meanwhile = conversation.meanwhile.locked();
            if runs_on && meanwhile.is_none() {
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
        Ok((step?, added))
    }
}

pub(super) fn leaves_a_process(line: &str) -> bool {
    let line = ["&&", ">&", "<&", "&>", "|&"]
        .iter()
        .fold(line.to_owned(), |line, it| line.replace(it, ""));
    line.contains('&') || line.contains("setsid")
}
