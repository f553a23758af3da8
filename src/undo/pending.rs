//! A step in progress. The state before it is on disk before anything changes, so the next process
//! can complete the record of a step that was killed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::MAX_FILE_BYTES;
use super::disk::Disk;
use super::journal::{self, Heading, Journal, Record, State, StepKind, Transition};
use super::keeper::Keeper;
use super::scan::{Purpose, Scan, TooManyFiles};
use super::tree::{self, Folder};
use crate::platform::log::LogError;
use crate::platform::metadata;
use crate::platform::versioned::{read_versioned, to_versioned};
use crate::workspace::rel_path::{RelPath, name_some};
use crate::workspace::with_canonical_start;

const HEARTBEAT: Duration = Duration::from_millis(500);
/// What changed later than this after a killed step's last heartbeat is not the step's doing.
const AFTERMATH: Duration = Duration::from_secs(2);

/// What a step may change.
#[derive(Clone, Debug)]
pub enum Scope {
    /// These files, even if ignored or large. Relative paths start at the project's root.
    Files(Vec<PathBuf>),
    /// Anything that is not ignored.
    Tree,
}

pub struct PendingStep {
    /// What this step's undo will not cover, to be shown before anything changes.
    pub notices: Vec<String>,
    intent: Intent,
    tree: Option<Folder>,
    _hold: File,
    _heartbeat: Option<mpsc::Sender<()>>,
}

#[derive(Serialize, Deserialize)]
struct Intent {
    heading: Heading,
    /// The newest step when this one began.
    since: u64,
    files: Vec<(RelPath, State)>,
    notices: Vec<String>,
}

impl Intent {
    fn file(&self, journal: &Journal, extension: &str) -> PathBuf {
        let Heading { run, serial, .. } = &self.heading;
        journal.folder.join("pending").join(format!("{run}-{serial}.{extension}"))
    }
}

impl PendingStep {
    pub(super) fn begin(journal: &Journal, heading: Heading, scope: Scope) -> Result<Self> {
        let hold = journal.hold()?;
        let mut intent =
            Intent { heading, since: journal.last_id(), files: vec![], notices: vec![] };
        let (mut tree, mut notices) = (None, Vec::new());
        match scope {
            Scope::Files(paths) => capture_files(journal, &paths, &mut intent)?,
            Scope::Tree => match Scan::cached(journal, Purpose::Undo) {
                Ok(mut scan) => {
                    journal.replace(&intent.file(journal, "tree"), &tree::encode(&scan.tree))?;
                    scan.not_kept.sort();
                    if !scan.not_kept.is_empty() {
                        let (limit, names) = (MAX_FILE_BYTES >> 20, name_some(&scan.not_kept));
                        notices.push(format!(
                            "undo does not cover what commands do to {names} \
                             (over {limit} MiB, unreadable, or past the snapshot's size limit)"
                        ));
                    }
                    tree = Some(scan.tree);
                }
                Err(error) if error.is::<TooManyFiles>() => {
                    intent.notices.push(format!("commands cannot be undone here: {error}"));
                }
                Err(error) => return Err(error),
            },
        }
        notices.extend(intent.notices.iter().cloned());
        let mut pending = Self::announce(journal, intent, hold)?;
        if tree.is_some() {
            pending._heartbeat = Some(heartbeat(pending.intent.file(journal, "json")));
        }
        Ok(Self { notices, tree, ..pending })
    }

    /// Begins a step on paths whose present states are already in the store.
    pub(super) fn begin_known(
        journal: &Journal,
        heading: Heading,
        files: Vec<(RelPath, State)>,
    ) -> Result<Self> {
        let intent = Intent { heading, since: journal.last_id(), files, notices: vec![] };
        Self::announce(journal, intent, journal.hold()?)
    }

    fn announce(journal: &Journal, intent: Intent, hold: File) -> Result<Self> {
        journal.replace(&intent.file(journal, "json"), &to_versioned(&intent)?)?;
        Ok(Self { notices: vec![], intent, tree: None, _hold: hold, _heartbeat: None })
    }

    /// Records what changed. A step that changed nothing and undid nothing leaves no record.
    pub(super) fn finish(self, journal: &Journal, reverts: Vec<u64>) -> Result<Option<Record>> {
        let mut record = observe(journal, &self.intent, self.tree.as_ref())?;
        record.reverts = reverts;
        conclude(journal, &self.intent, record)
    }
}

fn capture_files(journal: &Journal, paths: &[PathBuf], intent: &mut Intent) -> Result<()> {
    let mut wanted = BTreeSet::new();
    for path in paths {
        // An edit goes through symlinks, so what changes is their target.
        let real = with_canonical_start(journal.root.join(path));
        match real.strip_prefix(&journal.root).ok().and_then(RelPath::new) {
            Some(inside) => wanted.extend(inside.folders().chain([inside.clone()])),
            None => {
                intent.notices.push(format!("undo does not reach {real:?}, outside the project"))
            }
        }
    }
    let disk = Disk::open(&journal.root)?;
    for path in wanted.into_iter().filter(|path| *path != RelPath::default()) {
        let state = disk.capture(&path, &journal.store);
        let state = state.with_context(|| format!("cannot save a copy of {path}"))?;
        intent.files.push((path, state));
    }
    Ok(())
}

/// Keeps a file's time current until the result is dropped.
fn heartbeat(path: PathBuf) -> mpsc::Sender<()> {
    let (alive, stopped) = mpsc::channel();
    thread::spawn(move || {
        while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            let file = File::options().write(true).open(&path);
            file.and_then(|file| file.set_modified(SystemTime::now())).log_error();
        }
    });
    alive
}

fn observe(journal: &Journal, intent: &Intent, tree: Option<&Folder>) -> Result<Record> {
    let disk = Disk::open(&journal.root)?;
    let (mut transitions, mut notices) = (Vec::new(), intent.notices.clone());
    for (path, before) in &intent.files {
        let after = disk.capture(path, &journal.store);
        let after = after.with_context(|| format!("cannot save a copy of {path}"))?;
        transitions.push(Transition { path: path.clone(), before: *before, after });
    }
    if let Some(before) = tree {
        let after = Scan::take(journal, Some(before), Purpose::Undo)?;
        let mut keeper = Keeper::new(journal, disk);
        for difference in tree::differences(before, &after.tree) {
            keeper.keep(&difference, &mut transitions)?;
        }
        if !keeper.lost.is_empty() {
            let names = name_some(&keeper.lost);
            notices.push(format!("no copy was kept of {names}: that change cannot be undone"));
        }
        // Clearing build output alone makes no step.
        if !keeper.ignored_and_gone.is_empty() && !transitions.is_empty() {
            let names = name_some(&keeper.ignored_and_gone);
            notices.push(format!("undo cannot bring back what is ignored: {names}"));
        }
        after.save(journal);
        leave_out_others(journal, intent, &mut transitions)?;
    }
    transitions.retain(|transition| transition.before != transition.after);
    let heading = intent.heading.clone();
    Ok(Record {
        id: 0,
        heading,
        transitions,
        notices,
        interrupted: false,
        reverts: vec![],
        commit: None,
    })
}

fn conclude(journal: &Journal, intent: &Intent, mut record: Record) -> Result<Option<Record>> {
    // A step that undo cannot reach counts too, or a revert would take an older run for the last.
    let matters =
        !record.transitions.is_empty() || !record.reverts.is_empty() || !record.notices.is_empty();
    if matters {
        journal.append(&mut record)?;
    }
    forget(journal, intent);
    Ok(matters.then_some(record))
}

fn forget(journal: &Journal, intent: &Intent) {
    for extension in ["json", "tree"] {
        // What stays is recognised as recorded, and removed, by the next recovery.
        fs::remove_file(intent.file(journal, extension)).log_error();
    }
}

/// A scan also sees what other steps did meanwhile, in this process or another.
fn leave_out_others(journal: &Journal, intent: &Intent, ours: &mut Vec<Transition>) -> Result<()> {
    for (_, other) in intents(journal) {
        if journal.is_running(&other.heading.run) {
            ours.retain(|it| {
                !other.files.iter().any(|(path, was)| (path, was) == (&it.path, &it.before))
            });
        }
    }
    let mut by_path: BTreeMap<_, _> = ours.iter_mut().map(|it| (it.path.clone(), it)).collect();
    for theirs in journal.records(intent.since)?.into_iter().flat_map(|it| it.transitions) {
        if let Some(ours) = by_path.get_mut(&theirs.path).filter(|it| it.before == theirs.before) {
            ours.before = theirs.after;
        }
    }
    Ok(())
}

fn intents(journal: &Journal) -> Vec<(PathBuf, Intent)> {
    let mut found: Vec<(PathBuf, Intent)> = journal::files_in(&journal.folder.join("pending"))
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .filter_map(|path| Some((path.clone(), read_versioned(&path).ok()??)))
        .collect();
    found.sort_by_key(|(_, intent)| (intent.heading.time, intent.heading.serial));
    found
}

/// Records the steps whose process died before it could.
pub(super) fn recover(journal: &Journal) -> Result<()> {
    let abandoned =
        || intents(journal).into_iter().filter(|(_, it)| !journal.is_running(&it.heading.run));
    if abandoned().next().is_none() {
        return Ok(());
    }
    let (_hold, _turn) = (journal.hold()?, journal.turn("recovering")?);
    for (path, intent) in abandoned() {
        let is_this =
            |it: &Heading| (&it.run, it.serial) == (&intent.heading.run, intent.heading.serial);
        if journal.records(intent.since)?.iter().any(|record| is_this(&record.heading)) {
            forget(journal, &intent);
            continue;
        }
        let paths = intent.files.iter().map(|(path, _)| path);
        super::restore::remove_drafts(&journal.root, paths, super::restore::ANY_DRAFT);
        let tree = fs::read(intent.file(journal, "tree")).ok().and_then(|it| tree::decode(&it));
        let mut record = observe(journal, &intent, tree.as_ref())?;
        record.interrupted = true;
        if intent.heading.kind != StepKind::Revert {
            let deadline = fs::metadata(path)?.modified()? + AFTERMATH;
            let late = |it: &mut Transition| changed_after(&journal.root, it, deadline);
            let late: Vec<_> = record.transitions.extract_if(.., late).map(|it| it.path).collect();
            if !late.is_empty() && !record.transitions.is_empty() {
                let names = name_some(&late);
                record
                    .notices
                    .push(format!("{names} changed after this step was killed, and will stay"));
            }
        }
        conclude(journal, &intent, record)?;
    }
    Ok(())
}

/// A deletion has no time of its own, and counts as the step's: undoing it loses nothing.
fn changed_after(root: &Path, transition: &Transition, deadline: SystemTime) -> bool {
    let found = fs::symlink_metadata(root.join(transition.path.to_path()));
    found.is_ok_and(|found| !found.is_dir() && metadata::changed_at(&found) > deadline)
}
