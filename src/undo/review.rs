//! A command's changes as edits: to be shown, and taken back where they are not wanted.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::byproducts::{ByProducts, is_named_like_output, is_named_like_source};
use super::journal::{Journal, Record, State, Transition};
use super::recorder::Recorder;
use super::{log, standing};
use crate::git::ignore_rules::Rules;
use crate::workspace::rebuildable::is_rebuildable;
use crate::workspace::rel_path::RelPath;

/// What a first build writes beside the manifest.
const LOCK_FILES: &str = "Cargo.lock uv.lock poetry.lock pubspec.lock Gemfile.lock go.sum \
    package-lock.json Package.resolved mix.lock composer.lock";

/// One file that a command changed.
pub struct CommandEdit {
    transition: Transition,
    is_ignored: bool,
}

impl CommandEdit {
    pub fn path(&self) -> PathBuf {
        self.transition.path.to_path()
    }

    pub fn is_new(&self) -> bool {
        self.transition.before.id().is_none()
    }

    /// Builds and tests choose their own files, so one that the line names was meant.
    pub fn is_named_in(&self, line: &str) -> bool {
        let name = String::from_utf8_lossy(self.transition.path.name());
        let is_in_a_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
        line.match_indices(&*name).any(|(at, _)| {
            !line[..at].ends_with(is_in_a_name)
                && !line[at + name.len()..].starts_with(is_in_a_name)
        })
    }

    pub fn is_ignored(&self) -> bool {
        self.is_ignored
    }

    /// A new file that git ignores replaces nothing, and is in no commit.
    pub fn is_new_and_ignored(&self) -> bool {
        self.is_new() && self.is_ignored
    }
}

impl Recorder {
    /// The files that a step of this run changed.
    pub fn edits_of(&self, step: u64) -> Vec<CommandEdit> {
        let Some(record) = self.record(step) else { return Vec::new() };
        let code = record.transitions.into_iter().map(|it| (it, false));
        code.chain(record.ignored.into_iter().map(|it| (it, true)))
            .filter(|(it, _)| it.before.id().or(it.after.id()).is_some())
            .map(|(transition, is_ignored)| CommandEdit { transition, is_ignored })
            .collect()
    }

    /// All that a step of this run changed, folders included.
    pub fn paths_of(&self, step: u64) -> Vec<PathBuf> {
        let records = self.record(step);
        let transitions = records.iter().flat_map(Record::every_transition);
        transitions.map(|it| self.journal.root.join(it.path.to_path())).collect()
    }

    /// From now on, the ignored source files among these count for a verdict.
    pub fn count_as_code<'a>(&self, edits: impl Iterator<Item = &'a CommandEdit>) -> Result<()> {
        let written = edits.filter(|edit| edit.is_ignored && edit.transition.after.id().is_some());
        let paths = written.map(|edit| &edit.transition.path);
        standing::note_edits(&self.journal, paths.filter(|path| is_named_like_source(path)))
    }

    /// Tells what tests and builds write from what someone meant to change.
    pub fn by_product_test(&self) -> impl Fn(&CommandEdit) -> bool + use<> {
        let journal = self.journal.clone();
        let known = ByProducts::load(&journal).unwrap_or_default();
        let rules = Rules::above(&journal.root);
        move |CommandEdit { transition, .. }| {
            let Transition { path, before, .. } = transition;
            let whole = |path: &RelPath| journal.root.join(path.to_path());
            let is_built = |it: RelPath| !rules.tracks(&whole(&it)) && is_rebuildable(&whole(&it));
            let is_first_lock = *before == State::Absent
                && LOCK_FILES.split(' ').any(|name| name.as_bytes() == path.name());
            !rules.tracks(&whole(path))
                && (known.explains(transition)
                    || is_output(&journal, transition)
                    || is_first_lock
                    || path.folders().any(is_built))
        }
    }

    pub fn diff_of(&self, edit: &CommandEdit) -> Result<String> {
        log::describe(&self.journal, &edit.transition)
    }

    /// Undoes part of a step, as a step of its own. Returns that one's number.
    pub fn take_back(&self, step: u64, edits: &[CommandEdit]) -> Result<u64> {
        let _hold = self.journal.hold()?;
        let mut part = self.record(step).context("the step is not of this run")?;
        let whole = part.every_transition().count();
        let paths = paths_with_folders(edits);
        part.transitions.retain(|it| paths.contains(&it.path));
        part.ignored.retain(|it| paths.contains(&it.path));
        let reverted = Vec::from_iter((part.every_transition().count() == whole).then_some(step));
        let label = format!("take back edits of step {step}");
        Ok(self.revert_records(&[&part], reverted, &label, &ByProducts::default())?.step.id)
    }

    pub(super) fn record(&self, step: u64) -> Option<Record> {
        self.progress().records.iter().rfind(|record| record.id == step).cloned()
    }
}

pub(super) fn paths_with_folders(edits: &[CommandEdit]) -> BTreeSet<RelPath> {
    let files = edits.iter().map(|edit| &edit.transition.path);
    files.flat_map(|path| path.folders().chain([path.clone()])).collect()
}

/// Whether a change of an untracked file looks like a tool's output. Deleting a file, or cutting
/// most of it off, never does.
pub(super) fn is_output(journal: &Journal, transition: &Transition) -> bool {
    let Transition { path, before, after } = transition;
    let is_binary = || {
        let mut start = Vec::new();
        let copy = after.id().and_then(|id| File::open(journal.store.path(id)).ok());
        copy.is_some_and(|it| it.take(1024).read_to_end(&mut start).is_ok() && start.contains(&0))
    };
    match (before, after) {
        (_, State::Absent) => false,
        (State::Absent, State::Folder { .. }) => true,
        (State::Absent, _) => is_named_like_output(path) || is_binary(),
        _ => is_named_like_output(path) && journal.size_of(*after) * 2 >= journal.size_of(*before),
    }
}
