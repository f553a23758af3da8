//! Undoes steps. The whole outcome is worked out first, so a conflict changes nothing, and it is
//! recorded as a step of its own, so it can be undone in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::byproducts::ByProducts;
use super::disk::Disk;
use super::journal::{Journal, Record, State, StepKind, Transition};
use super::pending::PendingStep;
use super::recorder::{Recorder, Step};
use super::{log, merge, restore, review};
use crate::platform::problem::Problem;
use crate::workspace::rel_path::{RelPath, name_some};

#[derive(Clone, Debug)]
pub enum Target {
    /// The newest run with something left to undo. Reverts are passed over, so repeating this
    /// walks back through the runs.
    LastRun,
    Steps(Vec<u64>),
}

#[derive(Clone, Debug, Serialize)]
pub struct Reverted {
    /// The revert's own step.
    #[serde(flatten)]
    pub step: Step,
    pub reverted: Vec<u64>,
    pub task: String,
}

#[derive(Debug, thiserror::Error)]
#[error("nothing was changed: later changes conflict with the undo in {}", .0.join(", "))]
pub struct Conflict(pub Vec<String>);

impl Recorder {
    /// Fails with [`Conflict`] when later changes overlap.
    pub fn revert(&self, target: &Target) -> Result<Reverted> {
        let journal = &self.journal;
        let _turn = journal.folder.exists().then(|| journal.turn("reverting")).transpose()?;
        let _hold = journal.folder.exists().then(|| journal.hold()).transpose()?;
        let failed = |error| self.explain(error, "nothing was changed");
        let records = log::all_records(journal).map_err(failed)?;
        let by_products = ByProducts::load(journal)?;
        let chosen = self.choose(&records, target, &by_products)?;
        let ids: Vec<u64> = chosen.iter().map(|record| record.id).collect();
        self.revert_records(
            &chosen,
            ids.clone(),
            &format!("revert {}", name_steps(&ids)),
            &by_products,
        )
    }

    /// `ids` are the steps that count as reverted afterwards.
    pub(super) fn revert_records(
        &self,
        chosen: &[&Record],
        ids: Vec<u64>,
        label: &str,
        by_products: &ByProducts,
    ) -> Result<Reverted> {
        let journal = &self.journal;
        let failed = |error| self.explain(error, "nothing was changed");
        let plan = Plan::work_out(journal, chosen, by_products).map_err(failed)?;
        if !plan.conflicts.is_empty() {
            bail!(Conflict(plan.conflicts.iter().map(RelPath::to_string).collect()));
        }
        let moves = plan.moves();
        let before = plan.paths.into_iter().map(|(path, (now, _))| (path, now)).collect();
        let heading = self.heading(label, StepKind::Revert).map_err(failed)?;
        let mut pending = PendingStep::begin_known(journal, heading, before).map_err(failed)?;
        pending.ignored =
            chosen.iter().flat_map(|it| &it.ignored).map(|it| it.path.clone()).collect();
        let edits = chosen.iter().filter(|record| record.heading.kind == StepKind::Edit);
        let edited: Vec<_> = edits.flat_map(|it| &it.transitions).map(|it| &it.path).collect();
        let applied = restore::apply(&journal.root, &journal.store, &moves, &edited)
            .and_then(|()| check(journal, &moves));
        let undone = if applied.is_ok() { ids.clone() } else { Vec::new() };
        let record = match (applied, pending.finish(journal, undone)) {
            (Ok(()), record) => record.map_err(|error| {
                self.explain(error, "the files are restored, but that is not recorded")
            })?,
            (Err(error), Ok(None)) => return Err(failed(error)),
            (Err(error), _) => {
                return Err(self.explain(error, "the revert stopped halfway; run it again"));
            }
        };
        let record = record.context("the revert left no record")?;

        let mut step = Step::from(&record);
        step.notices.extend(plan.notices);
        step.notices.extend(chosen.iter().flat_map(|record| record.notices.iter().cloned()));
        step.notices.dedup();
        if chosen.iter().any(|record| record.heading.kind == StepKind::Command) {
            step.notices.push(
                "what commands did to git, to dependencies and build output, outside the project \
                 or over the network is not undone"
                    .into(),
            );
        }
        self.progress().records.push(record);
        Ok(Reverted { step, reverted: ids, task: chosen[0].heading.task.clone() })
    }

    /// Oldest first, and never empty.
    fn choose<'a>(
        &self,
        records: &'a [Record],
        target: &Target,
        by_products: &ByProducts,
    ) -> Result<Vec<&'a Record>, Problem> {
        let reverted = log::reverted_by(records);
        let chosen: Vec<&Record> = match target {
            Target::Steps(ids) => {
                let ids: BTreeSet<_> = ids.iter().collect();
                ids.into_iter().map(|id| log::find(records, *id)).collect::<Result<_, _>>()?
            }
            Target::LastRun => {
                let open = records.iter().filter(|record| {
                    matches!(record.heading.kind, StepKind::Edit | StepKind::Command)
                        && !reverted.contains_key(&record.id)
                });
                let last = open
                    .clone()
                    .rfind(|record| !is_only_by_products(&self.journal, record, by_products));
                let run = last.map(|record| &record.heading.run);
                if run.is_some_and(|run| *run != self.run && self.journal.is_running(run)) {
                    return Err(Problem::failed("the last run is still going")
                        .hint("wait for it, or name a step from `snapcontext revert --list`"));
                }
                open.filter(|record| Some(&record.heading.run) == run).collect()
            }
        };
        if let Some((id, by)) = chosen.iter().find_map(|it| Some((it.id, reverted.get(&it.id)?))) {
            return Err(Problem::failed(format!("step {id} is already reverted"))
                .hint(format!("`snapcontext revert {by}` brings it back")));
        }
        if chosen.is_empty() {
            return Err(Problem::failed("there is nothing to revert in this project")
                .hint("`snapcontext revert --list` shows the recorded steps"));
        }
        Ok(chosen)
    }
}

/// A run of the tests alone is not the run that anyone means to undo.
fn is_only_by_products(journal: &Journal, record: &Record, by_products: &ByProducts) -> bool {
    let is_file = |it: &&Transition| it.before.id().or(it.after.id()).is_some();
    record.heading.kind == StepKind::Command
        && record.every_transition().any(|it| is_file(&it))
        && record.transitions.iter().filter(is_file).all(|it| by_products.explains(it))
        && record.ignored.iter().filter(is_file).all(|it| review::is_output(journal, it))
}

/// "step 3" or "steps 3, 4"
pub fn name_steps(ids: &[u64]) -> String {
    format!("step{} {}", if ids.len() == 1 { "" } else { "s" }, name_some(ids))
}

pub(super) struct Plan<'a> {
    journal: &'a Journal,
    disk: Disk,
    /// What each path holds now, and what it should hold.
    paths: BTreeMap<RelPath, (State, State)>,
    pub(super) conflicts: BTreeSet<RelPath>,
    notices: Vec<String>,
}

impl<'a> Plan<'a> {
    pub(super) fn work_out(
        journal: &'a Journal,
        chosen: &[&Record],
        by_products: &ByProducts,
    ) -> Result<Self> {
        let disk = Disk::open(&journal.root)?;
        let mut plan = Self {
            journal,
            disk,
            paths: BTreeMap::new(),
            conflicts: BTreeSet::new(),
            notices: Vec::new(),
        };
        // Step by step rather than by net effect: the user may have edited between two steps.
        for record in chosen.iter().rev() {
            for transition in &record.transitions {
                let Transition { path, before, after } = transition;
                let planned = plan.planned(path)?;
                let merged = merge::states(&journal.store, *after, *before, *planned);
                match merged.with_context(|| format!("cannot restore {path}"))? {
                    Some(merged) => *planned = merged,
                    None if record.heading.kind != StepKind::Edit
                        && by_products.explains(transition) => {}
                    // Verdicts and progress are written there all the time.
                    None if path.is_work_document() => {
                        plan.notices.push(format!("{path} changed since, and stays"))
                    }
                    None => drop(plan.conflicts.insert(path.clone())),
                }
            }
            record.ignored.iter().try_for_each(|transition| plan.undo_ignored(transition))?;
        }
        for Transition { path, before, after } in plan.moves() {
            let mut blocked = before.is_folder() && after.id().is_some() && !plan.empties(&path);
            for folder in path.folders() {
                blocked |= plan.planned(&folder)?.id().is_some() && after != State::Absent;
            }
            plan.conflicts.extend(blocked.then_some(path));
        }
        Ok(plan)
    }

    /// Logs and databases change all the time, and must not stand in the way of undoing code.
    fn undo_ignored(&mut self, transition: &Transition) -> Result<()> {
        let Transition { path, before, after } = transition;
        let journal = self.journal;
        let found = fs::symlink_metadata(journal.root.join(path.to_path()));
        if !found.is_ok_and(|it| {
            it.len() > super::MAX_FILE_BYTES || !it.is_symlink() && !it.is_file() && !it.is_dir()
        }) {
            let planned = self.planned(path)?;
            // Pruning may have dropped the versions between a run's first and last.
            if let Ok(Some(merged)) = merge::states(&journal.store, *after, *before, *planned) {
                *planned = merged;
                return Ok(());
            }
        }
        if let Some(id) = before.id().filter(|_| !review::is_output(journal, transition)) {
            let copy = journal.store.path(id);
            self.notices.push(format!(
                "{path} changed since, and stays; its earlier content is in {}",
                copy.display()
            ));
        }
        Ok(())
    }

    fn planned(&mut self, path: &RelPath) -> Result<&mut State> {
        use std::collections::btree_map::Entry;

        Ok(match self.paths.entry(path.clone()) {
            Entry::Occupied(known) => &mut known.into_mut().1,
            Entry::Vacant(unknown) => {
                let now = self.disk.capture(path, &self.journal.store);
                let now = now.with_context(|| format!("cannot save a copy of {path}"))?;
                &mut unknown.insert((now, now)).1
            }
        })
    }

    /// Whether the plan removes all that a folder holds.
    fn empties(&self, folder: &RelPath) -> bool {
        let Ok(entries) = fs::read_dir(self.journal.root.join(folder.to_path())) else {
            return false;
        };
        entries.flatten().all(|entry| {
            let path = folder.join(entry.file_name().as_encoded_bytes());
            self.paths.get(&path).is_some_and(|(now, planned)| {
                *planned == State::Absent && (!now.is_folder() || self.empties(&path))
            })
        })
    }

    pub(super) fn moves(&self) -> Vec<Transition> {
        let moved = self.paths.iter().filter(|(_, (now, planned))| now != planned);
        moved
            .map(|(path, &(before, after))| Transition { path: path.clone(), before, after })
            .collect()
    }
}

/// Success is reported only for what is really on disk.
pub(super) fn check(journal: &Journal, moves: &[Transition]) -> Result<()> {
    let disk = Disk::open(&journal.root)?;
    for Transition { path, after, .. } in moves {
        let found = disk.capture(path, &journal.store)?;
        ensure!(found.id() == after.id(), "{path} changed again while it was restored");
    }
    Ok(())
}
