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

use super::disk::Disk;
use super::journal::{self, Heading, Journal, Record, State, StepKind, Transition};
use super::keeper::Keeper;
use super::scan::{Purpose, Scan, TooManyFiles};
use super::tree::{self, Folder};
use super::{review, standing};
use crate::platform::log::LogError;
use crate::platform::versioned::{read_versioned, to_versioned};
use crate::platform::{atomic, create_private_folder, metadata};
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
    /// Anything but what a tool can rebuild.
    Tree,
}

pub struct PendingStep {
    /// What this step's undo will not cover, to be shown before anything changes.
    pub notices: Vec<String>,
    /// What is too large to save, and should be kept from the step. The root stands for all.
    pub unsaved: Vec<RelPath>,
    /// Those of a revert's paths that git ignores.
    pub(super) ignored: BTreeSet<RelPath>,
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
        let mut tree = None;
        let mut unsaved = Vec::new();
        match scope {
            Scope::Files(paths) => capture_files(journal, &paths, &mut intent)?,
            Scope::Tree => match snapshot(journal, &intent.file(journal, "tree")) {
                Ok(scan) => (tree, unsaved) = (Some(scan.tree), scan.unsaved),
                Err(error) if error.is::<TooManyFiles>() => {
                    intent.notices.push(format!("commands cannot be undone here: {error}"));
                    unsaved.push(RelPath::default());
                }
                Err(error) => return Err(error),
            },
        }
        let notices = intent.notices.clone();
        let mut pending = Self::announce(journal, intent, hold)?;
        if tree.is_some() {
            pending._heartbeat = Some(heartbeat(pending.intent.file(journal, "json")));
        }
        Ok(Self { notices, unsaved, tree, ..pending })
    }

    /// Adds to what the step's record will say.
    pub fn note(&mut self, notice: String) {
        self.intent.notices.push(notice);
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

    /// Returns only once the earlier state would outlive a power cut.
    fn announce(journal: &Journal, intent: Intent, hold: File) -> Result<Self> {
        let file = intent.file(journal, "json");
        journal.store.flush()?;
        journal.replace(&file, &to_versioned(&intent)?)?;
        let tree = Some(intent.file(journal, "tree")).filter(|tree| tree.exists());
        let paths = tree.as_deref().into_iter().chain(file.ancestors().take(2));
        atomic::flush(&Vec::from_iter(paths))?;
        Ok(Self {
            notices: Vec::new(),
            unsaved: Vec::new(),
            ignored: BTreeSet::new(),
            intent,
            tree: None,
            _hold: hold,
            _heartbeat: None,
        })
    }

    /// Records what changed. A step that changed nothing and undid nothing leaves no record.
    pub(super) fn finish(self, journal: &Journal, reverts: Vec<u64>) -> Result<Option<Record>> {
        Ok(self.finish_with_repositories(journal, reverts)?.0)
    }

    /// Also returns the folders in which a command's step found a `.git` at its end.
    pub(super) fn finish_with_repositories(
        self,
        journal: &Journal,
        reverts: Vec<u64>,
    ) -> Result<(Option<Record>, Vec<PathBuf>)> {
        let (mut record, repositories) = observe(journal, &self.intent, self.tree.as_ref())?;
        record.reverts = reverts;
        let ignored = record.transitions.extract_if(.., |it| self.ignored.contains(&it.path));
        record.ignored.extend(ignored);
        Ok((conclude(journal, &self.intent, record)?, repositories))
    }
}

/// Scans, and leaves the tree in `file`. That is mostly a link to the stat cache, which spares
/// writing and flushing it.
fn snapshot(journal: &Journal, file: &Path) -> Result<Scan> {
    create_private_folder(file.parent().unwrap_or(file))?;
    let cache = journal.stat_cache_file();
    let is_linked = fs::hard_link(&cache, file).is_ok();
    let stored = fs::read(if is_linked { file } else { &cache }).unwrap_or_default();
    let scan = Scan::take(journal, tree::decode(&stored).as_ref(), Purpose::Undo)?;
    journal.store.flush()?;
    if scan.is_news || !is_linked {
        journal.replace(file, &tree::encode(&scan.tree))?;
        fs::remove_file(&cache).log_error();
        if fs::hard_link(file, &cache).is_err() {
            scan.save(journal);
        }
    }
    Ok(scan)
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

fn observe(
    journal: &Journal,
    intent: &Intent,
    tree: Option<&Folder>,
) -> Result<(Record, Vec<PathBuf>)> {
    let disk = Disk::open(&journal.root)?;
    let mut record = Record {
        id: 0,
        heading: intent.heading.clone(),
        transitions: Vec::new(),
        ignored: Vec::new(),
        notices: intent.notices.clone(),
        interrupted: false,
        reverts: Vec::new(),
        commit: None,
    };
    for (path, before) in &intent.files {
        let after = disk.capture(path, &journal.store);
        let after = after.with_context(|| format!("cannot save a copy of {path}"))?;
        record.transitions.push(Transition { path: path.clone(), before: *before, after });
    }
    let mut repositories = Vec::new();
    if let Some(before) = tree {
        let after = Scan::take(journal, Some(before), Purpose::Undo)?;
        let mut keeper = Keeper::new(journal, disk);
        for difference in tree::differences(before, &after.tree) {
            keeper.keep(&difference)?;
        }
        if !keeper.lost.is_empty() {
            let names = name_some(&keeper.lost);
            record
                .notices
                .push(format!("no copy was kept of {names}: that change cannot be undone"));
        }
        // Clearing build output alone makes no step.
        if !keeper.ignored_and_gone.is_empty() && keeper.code.len() + keeper.ignored.len() > 0 {
            let names = name_some(&keeper.ignored_and_gone);
            record
                .notices
                .push(format!("undo does not bring back what tools can rebuild: {names}"));
        }
        (record.transitions, record.ignored) = (keeper.code, keeper.ignored);
        journal.store.flush()?;
        after.save(journal);
        repositories = after.repositories;
        for ours in [&mut record.transitions, &mut record.ignored] {
            leave_out_others(journal, intent, ours)?;
        }
    }
    for list in [&mut record.transitions, &mut record.ignored] {
        list.retain(|transition| transition.before != transition.after);
    }
    Ok((record, repositories))
}

fn conclude(journal: &Journal, intent: &Intent, mut record: Record) -> Result<Option<Record>> {
    let is_new_output =
        |it: &Transition| it.before == State::Absent && review::is_output(journal, it);
    // A step that undo cannot reach counts too, or a revert would take an older run for the last.
    let matters = !record.transitions.is_empty()
        || !record.ignored.iter().all(is_new_output)
        || !record.reverts.is_empty()
        || !record.notices.is_empty();
    if matters {
        journal.store.flush()?;
        journal.append(&mut record)?;
        atomic::flush(&[&journal.folder.join("steps")])?;
    }
    if record.heading.kind == StepKind::Edit {
        let files = record.transitions.iter().filter(|it| it.after.id().is_some());
        standing::note_edits(journal, files.map(|it| &it.path))?;
    }
    forget(journal, intent);
    Ok(matters.then_some(record))
}

fn forget(journal: &Journal, intent: &Intent) {
    for extension in ["json", "tree"] {
        // What stays is recognised as recorded, and removed, by the next recovery.
        crate::platform::log::unless_absent(fs::remove_file(intent.file(journal, extension)));
    }
}

/// A scan also sees what other steps did meanwhile, in this process or another.
fn leave_out_others(journal: &Journal, intent: &Intent, ours: &mut Vec<Transition>) -> Result<()> {
    if ours.is_empty() {
        return Ok(());
    }
    for (_, other) in intents(journal) {
        if journal.is_running(&other.heading.run) {
            ours.retain(|it| {
                !other.files.iter().any(|(path, was)| (path, was) == (&it.path, &it.before))
            });
        }
    }
    let mut by_path: BTreeMap<_, _> = ours.iter_mut().map(|it| (it.path.clone(), it)).collect();
    for theirs in journal.records(intent.since)?.iter().flat_map(Record::every_transition) {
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
        let mut record = observe(journal, &intent, tree.as_ref())?.0;
        record.interrupted = true;
        if intent.heading.kind != StepKind::Revert {
            let deadline = fs::metadata(path)?.modified()? + AFTERMATH;
            let late = |it: &mut Transition| changed_after(&journal.root, it, deadline);
            record.ignored.retain_mut(|it| !late(it));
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
