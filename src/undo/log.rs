//! The recorded steps, for people to look through.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Serialize;

use super::journal::{Heading, Journal, Record, State, Transition};
use super::pending;
use super::recorder::{Recorder, Step};
use crate::platform::problem::Problem;
use crate::workspace::{diff, text};

const LARGEST_SHOWN: u64 = 16 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub step: Step,
    #[serde(flatten)]
    pub heading: Heading,
    pub interrupted: bool,
    pub commit: Option<String>,
    /// The revert that is in force on this step.
    pub reverted_by: Option<u64>,
}

impl Recorder {
    /// Every step of the project, oldest first.
    pub fn log(&self) -> Result<Vec<Entry>> {
        let records = all_records(&self.journal)?;
        let reverted = reverted_by(&records);
        let entry = |record: Record| Entry {
            step: Step::from(&record),
            reverted_by: reverted.get(&record.id).copied(),
            heading: record.heading,
            interrupted: record.interrupted,
            commit: record.commit,
        };
        Ok(records.into_iter().map(entry).collect())
    }

    /// What a step changed, as a unified diff. The newest step by default.
    pub fn diff(&self, step: Option<u64>) -> Result<String> {
        let records = all_records(&self.journal)?;
        let record = find(&records, step.unwrap_or_else(|| self.journal.last_id()))?;
        let describe = |it: &Transition| {
            describe(&self.journal, it).with_context(|| format!("cannot show {}", it.path))
        };
        // An ignored file is often a private one.
        let name = |it: &Transition| Ok(format!("# {}: an ignored file changed\n", it.path));
        let ignored = record.ignored.iter().filter(|it| it.before.id() != it.after.id());
        record.transitions.iter().map(describe).chain(ignored.map(name)).collect()
    }
}

pub(super) fn all_records(journal: &Journal) -> Result<Vec<Record>> {
    pending::recover(journal)?;
    journal.records(0)
}

pub(super) fn find(records: &[Record], id: u64) -> Result<&Record, Problem> {
    records.iter().find(|record| record.id == id).ok_or_else(|| match records.first() {
        None => Problem::failed("no step has been recorded in this project"),
        Some(_) => Problem::failed(format!("there is no step {id}; old steps are pruned"))
            .hint("`snapcontext revert --list` shows the steps"),
    })
}

/// A revert counts unless it was itself reverted.
pub(super) fn reverted_by(records: &[Record]) -> HashMap<u64, u64> {
    let mut reverted = HashMap::new();
    for record in records.iter().rev() {
        if !reverted.contains_key(&record.id) {
            reverted.extend(record.reverts.iter().map(|step| (*step, record.id)));
        }
    }
    reverted
}

pub(super) fn describe(
    journal: &Journal,
    Transition { path, before, after }: &Transition,
) -> Result<String> {
    let kind = |state: &State| match state {
        State::Absent => "nothing".to_owned(),
        State::File { mode, .. } => format!("file {mode:o}"),
        State::Link { .. } => "symlink".to_owned(),
        State::Folder { mode } => format!("folder {mode:o}"),
    };
    let (old, new) = (kind(before), kind(after));
    let mut shown = if old == new { String::new() } else { format!("# {path}: {old} -> {new}\n") };
    if [before, after].iter().any(|state| journal.size_of(**state) > LARGEST_SHOWN) {
        shown += &format!("# {path}: a large file changed\n");
    } else if before.id() != after.id() {
        let read = |state: &State| -> Result<Option<String>> {
            let bytes = state.id().map(|id| journal.store.get(id)).transpose()?;
            Ok(text::decode(&bytes.unwrap_or_default()).map(|decoded| decoded.text))
        };
        shown += &match read(before)?.zip(read(after)?) {
            Some((old, new)) => diff::unified(&path.to_string(), &old, &new),
            None => format!("# {path}: binary content changed\n"),
        };
    }
    Ok(shown)
}
