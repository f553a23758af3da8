//! Several recorded steps taken as one: the unit that a plan keeps, rolls back or merges.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::byproducts::ByProducts;
use super::disk::Disk;
use super::journal::{Heading, Journal, Record, State, StepKind, Transition};
use super::pending::PendingStep;
use super::recorder::{Change, Recorder, changes, net_effect, net_of, one_line};
use super::revert::{Conflict, Plan, Target, check};
use super::{log, restore};
use crate::workspace::file_change::{FileChange, FileKind, Version};
use crate::workspace::rel_path::RelPath;

/// A point in a run's steps. The default is their start.
#[derive(Clone, Copy, Default)]
pub struct Mark(usize);

/// The net effect of some steps, without the by-products of tests. Its bytes stay in the history
/// that recorded them.
pub struct Patch {
    journal: Journal,
    transitions: Vec<Transition>,
}

impl Patch {
    pub fn changes(&self) -> Vec<Change> {
        changes(&self.transitions)
    }

    /// Each changed file in both its versions.
    pub fn files(&self) -> Result<Vec<FileChange>> {
        let version = |state: State| {
            let (id, kind) = match state {
                State::File { id, mode } => (id, FileKind::of_mode(mode)),
                State::Link { id } => (id, FileKind::Link),
                State::Absent | State::Folder { .. } => return Ok(None),
            };
            anyhow::Ok(Some(Version { bytes: self.journal.store.get(id)?, kind }))
        };
        let mut files = Vec::new();
        for Transition { path, before, after } in &self.transitions {
            let (before, after) = (version(*before)?, version(*after)?);
            files.extend((before != after).then(|| FileChange {
                path: path.clone(),
                before,
                after,
            }));
        }
        Ok(files)
    }

    /// The bytes of a file before and after, if it was there both times.
    pub fn versions(&self, path: &str) -> Option<[Vec<u8>; 2]> {
        let changed = self.transitions.iter().find(|it| it.path.to_string() == path)?;
        let bytes = |state: State| self.journal.store.get(state.id()?).ok();
        Some([bytes(changed.before)?, bytes(changed.after)?])
    }

    /// As a unified diff, without the files that are `hidden`.
    pub fn diff(&self, hidden: impl Fn(&str) -> bool) -> Result<String> {
        let shown = self.transitions.iter().filter(|it| {
            it.before.id().or(it.after.id()).is_some() && !hidden(&it.path.to_string())
        });
        shown.map(|transition| log::describe(&self.journal, transition)).collect()
    }
}

impl Recorder {
    /// The newest step of the project, of any run.
    pub fn last_step(&self) -> u64 {
        self.journal.last_id()
    }

    pub fn mark(&self) -> Mark {
        Mark(self.progress().records.len())
    }

    /// It rises with each edit and each command, whether or not that changes a file.
    pub fn steps_begun(&self) -> u64 {
        self.progress().begun
    }

    pub fn patch_since(&self, mark: Mark) -> Result<Patch> {
        self.patch_of(&self.since(mark))
    }

    /// The steps may be of earlier runs.
    pub fn patch_of_steps(&self, steps: &[u64]) -> Result<Patch> {
        let mut records = log::all_records(&self.journal)?;
        records.retain(|record| steps.contains(&record.id));
        records.sort_by_key(|record| record.id);
        self.patch_of(&records)
    }

    fn patch_of(&self, records: &[Record]) -> Result<Patch> {
        let by_products = ByProducts::load(&self.journal)?;
        let mut transitions = net_effect(records);
        transitions.retain(|it| !by_products.explains(it) && !it.path.is_work_document());
        let files: Vec<RelPath> = transitions.iter().flat_map(|it| it.path.folders()).collect();
        // A new folder that held only by-products is one too.
        transitions.retain(|it| {
            !(it.before == State::Absent && it.after.is_folder()) || files.contains(&it.path)
        });
        Ok(Patch { journal: self.journal.clone(), transitions })
    }

    /// Makes one step of all since `mark`, and returns its number. `None` when they cancel out.
    pub fn squash(&self, mark: Mark, label: &str) -> Result<Option<u64>> {
        let records = self.since(mark);
        let Some((first, rest)) = records.split_first() else { return Ok(None) };
        let ran_a_command = records.iter().any(|it| it.heading.kind == StepKind::Command);
        let kind = if ran_a_command { StepKind::Command } else { StepKind::Edit };
        let mut whole = Record {
            heading: Heading { label: one_line(label), kind, ..first.heading.clone() },
            transitions: net_effect(&records),
            ignored: net_of(records.iter().flat_map(|it| &it.ignored)),
            notices: records.iter().flat_map(|it| it.notices.clone()).collect(),
            reverts: Vec::new(),
            ..first.clone()
        };
        whole.notices.dedup();
        let _turn = self.journal.turn("numbering")?;
        // Until the others are gone they count as reverted, so a crash leaves nothing twice.
        let absorbed = rest.iter().map(|it| it.id).collect();
        self.journal.rewrite(&Record { reverts: absorbed, ..whole.clone() })?;
        let is_empty = whole.every_transition().next().is_none();
        for record in records.iter().skip(usize::from(!is_empty)).rev() {
            fs::remove_file(self.journal.step_file(record.id))?;
        }
        let mut progress = self.progress();
        progress.records.truncate(mark.0);
        progress.settled.retain(|id| records.iter().all(|record| record.id != *id));
        if is_empty {
            return Ok(None);
        }
        self.journal.rewrite(&whole)?;
        progress.records.push(whole);
        Ok(Some(first.id))
    }

    /// Undoes all since `mark`. It stays in the history as one reverted step.
    pub fn roll_back(&self, mark: Mark, label: &str) -> Result<()> {
        let Some(step) = self.squash(mark, label)? else { return Ok(()) };
        self.undo(vec![step])
    }

    fn undo(&self, steps: Vec<u64>) -> Result<()> {
        let undo = self.revert(&Target::Steps(steps.clone()))?.step;
        self.progress().settled.extend(steps.into_iter().chain([undo.id]));
        for change in &undo.changes {
            self.forget_bytecode(change.path.as_ref());
        }
        Ok(())
    }

    /// Python trusts a cached module whose source has the same size and is of the same second,
    /// as the next attempt's may well be.
    fn forget_bytecode(&self, source: &Path) -> Option<()> {
        let module =
            source.file_name()?.to_str()?.strip_suffix("py").filter(|it| it.ends_with('.'))?;
        let inside = RelPath::new(&source.with_file_name("__pycache__").join(module))?;
        let (cache, true) = Disk::open(&self.journal.root).ok()?.nearest_folder(&inside).ok()?
        else {
            return None;
        };
        for entry in cache.entries().ok()?.flatten() {
            if entry.file_name().to_str().is_some_and(|name| name.starts_with(module)) {
                entry.remove_file().ok()?;
            }
        }
        Some(())
    }

    /// Undoes what a run that died did after the step `kept`.
    pub fn roll_back_run(&self, run: &str, kept: u64) -> Result<()> {
        let records = log::all_records(&self.journal)?;
        let reverted = log::reverted_by(&records);
        let open = records.iter().filter(|it| {
            it.id > kept
                && it.heading.run == run
                && it.heading.kind != StepKind::Revert
                && !reverted.contains_key(&it.id)
        });
        let steps: Vec<u64> = open.map(|record| record.id).collect();
        if steps.is_empty() { Ok(()) } else { self.undo(steps) }
    }

    /// Makes a step of a run that died wait for this run's next commit.
    pub fn take_over(&self, step: u64) -> Result<()> {
        let records = log::all_records(&self.journal)?;
        self.progress().records.push(log::find(&records, step)?.clone());
        Ok(())
    }

    /// Merges a patch into the files as one step. Fails with [`Conflict`], having changed nothing,
    /// when they have changed in the same places.
    pub fn apply(&self, patch: &Patch, label: &str) -> Result<()> {
        let journal = &self.journal;
        let heading = self.heading(label, StepKind::Edit)?;
        let _hold = journal.hold()?;
        let states = patch.transitions.iter().flat_map(|it| [it.before, it.after]);
        for id in states.filter_map(State::id).filter(|id| !journal.store.has(*id)) {
            journal.store.put(&patch.journal.store.get(id)?)?;
        }
        // To apply a patch is to undo its inverse.
        let inverse =
            |it: &Transition| Transition { before: it.after, after: it.before, ..it.clone() };
        let inverse = Record {
            id: 0,
            heading: heading.clone(),
            transitions: patch.transitions.iter().map(inverse).collect(),
            ignored: Vec::new(),
            notices: Vec::new(),
            interrupted: false,
            reverts: Vec::new(),
            commit: None,
        };
        let plan = Plan::work_out(journal, &[&inverse], &ByProducts::default())?;
        if !plan.conflicts.is_empty() {
            bail!(Conflict(plan.conflicts.iter().map(RelPath::to_string).collect()));
        }
        let moves = plan.moves();
        let before = moves.iter().map(|it| (it.path.clone(), it.before)).collect();
        let pending = PendingStep::begin_known(journal, heading, before)?;
        let applied = restore::apply(&journal.root, &journal.store, &moves, &[]);
        self.finish(pending)?;
        applied.and_then(|()| check(journal, &moves)).context("the merge stopped halfway")
    }

    fn since(&self, mark: Mark) -> Vec<Record> {
        self.progress().records.get(mark.0..).unwrap_or_default().to_vec()
    }
}
