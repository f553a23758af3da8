//! Records the steps of one run.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::byproducts::ByProducts;
use super::journal::{Heading, Journal, Record, State, StepKind, Transition};
use super::pending::{self, PendingStep, Scope};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    /// Rises through the project's history; what `revert STEP` takes.
    pub id: u64,
    pub changes: Vec<Change>,
    /// What the step did that undo does not cover.
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

pub struct Recorder {
    pub(super) journal: Journal,
    pub(super) run: String,
    pub(super) task: String,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Tells other processes that this run is alive.
    lock: Option<File>,
    command_turn: Weak<File>,
    repositories: Vec<PathBuf>,
    pub begun: u64,
    pub records: Vec<Record>,
    /// The steps that no longer wait for a commit.
    pub settled: Vec<u64>,
}

impl Recorder {
    /// Writes nothing until the first step. `data` is `Home::project_data(root)`.
    pub fn new(root: &Path, data: &Path, task: &str) -> Self {
        let journal = Journal::new(root, data);
        let run = format!("{:016x}", fastrand::u64(..));
        Self { journal, run, task: one_line(task), progress: Mutex::default() }
    }

    /// What the headings of this run's steps name it by.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// Call before a change. After an error the change could not be undone, and must not be made.
    pub fn begin(&self, label: &str, scope: Scope) -> Result<PendingStep> {
        let kind = if matches!(scope, Scope::Tree) { StepKind::Command } else { StepKind::Edit };
        self.heading(label, kind)
            .and_then(|heading| PendingStep::begin(&self.journal, heading, scope))
            .map_err(|error| {
                self.explain(error, "nothing was changed, since no snapshot could be taken")
            })
    }

    /// Call after the change, whether it succeeded or not. `None` when no file changed.
    pub fn finish(&self, pending: PendingStep) -> Result<Option<Step>> {
        let shown = pending.notices.clone();
        let finished = pending.finish_with_repositories(&self.journal, Vec::new());
        let (record, repositories) =
            finished.map_err(|error| self.explain(error, "the step could not be recorded"))?;
        self.progress().repositories = repositories;
        let of_code = |it: &Record| Step { changes: changes(&it.transitions), ..it.into() };
        let mut step = record.as_ref().map(of_code);
        step.iter_mut().for_each(|step| step.notices.retain(|notice| !shown.contains(notice)));
        self.progress().records.extend(record);
        Ok(step)
    }

    /// The folders in which the last step, if it was a command, left a `.git`.
    pub fn repositories(&self) -> Vec<PathBuf> {
        self.progress().repositories.clone()
    }

    /// Nothing tells whose command changed a file, so the runs of a project take turns. The turn
    /// lasts as long as the result. `None` while another run has it.
    pub fn try_command_turn(&self) -> Result<Option<Arc<File>>> {
        let mut progress = self.progress();
        if let Some(turn) = progress.command_turn.upgrade() {
            return Ok(Some(turn));
        }
        let turn = self.journal.lock_file("commanding").map(Arc::new).map_err(|error| {
            self.explain(error, "nothing was changed, since no snapshot could be taken")
        })?;
        match turn.try_lock() {
            Ok(()) => progress.command_turn = Arc::downgrade(&turn),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => {
                return Err(error).context("cannot lock the history");
            }
        }
        Ok(Some(turn))
    }

    /// The net effect of this run's steps, without the by-products of its tests.
    pub fn changes(&self) -> Vec<Change> {
        let mut net = net_effect(&self.progress().records);
        if !net.is_empty() {
            let by_products = ByProducts::load(&self.journal).unwrap_or_default();
            net.retain(|transition| !by_products.explains(transition));
        }
        changes(&net)
    }

    /// A changed file's bytes from before this run.
    pub fn original(&self, path: &str) -> Option<Vec<u8>> {
        let progress = self.progress();
        let mut transitions = progress.records.iter().flat_map(|record| &record.transitions);
        let first = transitions.find(|transition| transition.path.to_string() == path)?;
        self.journal.store.get(first.before.id()?).ok()
    }

    pub(super) fn heading(&self, label: &str, kind: StepKind) -> Result<Heading> {
        let mut progress = self.progress();
        if progress.lock.is_none() {
            pending::recover(&self.journal)?;
            let _hold = self.journal.hold()?;
            let lock = self.journal.lock_file(&format!("runs/{}", self.run))?;
            lock.lock().context("cannot lock the history")?;
            progress.lock = Some(lock);
        }
        progress.begun += 1;
        Ok(Heading {
            run: self.run.clone(),
            serial: progress.begun,
            task: self.task.clone(),
            label: one_line(label),
            time: time::now(),
            kind,
        })
    }

    pub(super) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.locked()
    }

    pub(super) fn explain(&self, error: anyhow::Error, consequence: &str) -> anyhow::Error {
        let kind = error.chain().find_map(|it| it.downcast_ref::<io::Error>()).map(io::Error::kind);
        let folder = self.journal.own_folder.display();
        let hint = match kind {
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                format!("the disk is full: free some space for the project and for {folder}")
            }
            Some(_) => format!("check that the project's files can be read and {folder} written"),
            None => return error.context(consequence.to_owned()),
        };
        Problem::failed(format!("{consequence}: {error:#}")).hint(hint).into()
    }
}

impl From<&Record> for Step {
    fn from(record: &Record) -> Self {
        Self {
            id: record.id,
            changes: [changes(&record.transitions), changes(&record.ignored)].concat(),
            notices: record.notices.clone(),
        }
    }
}

/// Each path's first and last state, where they differ.
pub(super) fn net_effect<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<Transition> {
    net_of(records.into_iter().flat_map(|record| &record.transitions))
}

pub(super) fn net_of<'a>(transitions: impl Iterator<Item = &'a Transition>) -> Vec<Transition> {
    let mut net = BTreeMap::new();
    for transition in transitions {
        net.entry(&transition.path).or_insert_with(|| transition.clone()).after = transition.after;
    }
    net.into_values().filter(|transition| transition.before != transition.after).collect()
}

/// Folders are restored too, but only files are reported.
pub(super) fn changes(transitions: &[Transition]) -> Vec<Change> {
    let is_file = |state: State| state.id().is_some();
    let change = |it: &Transition| {
        let kind = match (is_file(it.before), is_file(it.after)) {
            (false, false) => return None,
            (false, true) => ChangeKind::Added,
            (true, true) => ChangeKind::Modified,
            (true, false) => ChangeKind::Deleted,
        };
        Some(Change { path: it.path.to_string(), kind })
    };
    transitions.iter().filter_map(change).collect()
}

/// The start of a text, fit for a listing.
pub fn one_line(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars).take(200).collect()
}
