//! Drops old runs, whole and oldest first, and then the contents that nothing needs.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::journal::{Journal, Record, StepKind, Transition, files_in};
use super::recorder::{Recorder, net_of};
use super::tree::Kept;
use crate::config::UndoSettings;
use crate::git::Id;
use crate::platform::log::LogError;
use crate::platform::time;
use crate::workspace::rel_path::RelPath;

const INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub days: u64,
    pub megabytes: u64,
}

impl Retention {
    fn bytes(self) -> u64 {
        self.megabytes.saturating_mul(1 << 20)
    }
}

impl From<&UndoSettings> for Retention {
    fn from(settings: &UndoSettings) -> Self {
        Self { days: settings.history_days, megabytes: settings.history_megabytes }
    }
}

impl Recorder {
    /// Call when a run ends. By age it prunes at most once an hour, after a run that recorded.
    /// Returns whether that hour had come.
    pub fn prune_if_due(&self, retention: Retention) -> Result<bool> {
        let last = fs::metadata(self.journal.folder.join("pruned")).and_then(|it| it.modified());
        let recent = last.is_ok_and(|last| last.elapsed().is_ok_and(|since| since < INTERVAL));
        let is_due = !recent && !self.progress().records.is_empty();
        if is_due {
            self.prune(retention)?;
        }
        if self.progress().begun > 0
            && let Some(_lock) =
                lock_if_idle(&self.journal.folder, self.journal.lock_file("in-use")?)
        {
            release_packs(&self.journal.folder);
        }
        self.prune_if_full(retention).map(|()| is_due)
    }

    /// Call after a step. Prunes whenever an eighth of the room has filled up.
    pub fn prune_if_full(&self, retention: Retention) -> Result<()> {
        if self.is_full(retention) {
            self.prune(retention)?;
        }
        Ok(())
    }

    pub fn is_full(&self, retention: Retention) -> bool {
        self.journal.store.growth() > retention.bytes() / 8
    }

    /// Returns how many steps went, or `None` when another step is in progress. The newest run and
    /// running ones always stay.
    pub fn prune(&self, retention: Retention) -> Result<Option<usize>> {
        let journal = &self.journal;
        super::pending::recover(journal)?;
        let Some(_lock) = lock_if_idle(&journal.folder, journal.lock_file("in-use")?) else {
            return Ok(None);
        };
        let records = journal.records(0)?;
        let (runs, mut needed) = runs_to_keep(journal, &records, retention);
        let dropped: Vec<_> =
            records.iter().filter(|it| !runs.contains(&*it.heading.run)).collect();
        for record in &dropped {
            fs::remove_file(journal.step_file(record.id))?;
        }
        journal.stat_cache().unwrap_or_default().each_file(&RelPath::default(), &mut |_, file| {
            needed.extend((file.kept == Kept::InStore).then_some(file.id));
        });
        sweep(journal, &needed);
        release_objects_of_others(journal);
        journal.replace(&journal.store.growth_file(), b"0")?;
        journal.replace(&journal.folder.join("pruned"), b"")?;
        Ok(Some(dropped.len()))
    }
}

fn runs_to_keep<'a>(
    journal: &Journal,
    records: &'a [Record],
    retention: Retention,
) -> (HashSet<&'a str>, HashSet<Id>) {
    let oldest = time::now().saturating_sub(retention.days.saturating_mul(86_400));
    let (mut seen, mut runs, mut needed) = (HashSet::new(), HashSet::new(), HashSet::new());
    let mut bytes = 0;
    let last_run = records.iter().rfind(|it| it.heading.kind != StepKind::Background);
    let last_run = last_run.map(|it| &*it.heading.run);
    for newest in records.iter().rev().filter(|record| seen.insert(&record.heading.run)) {
        let run = &*newest.heading.run;
        let is_the_last_run = Some(run) == last_run;
        let steps = records.iter().filter(|it| it.heading.run == run);
        let ids = |it: &Transition| [it.before.id(), it.after.id()].into_iter().flatten();
        let all = steps.clone().flat_map(Record::every_transition).flat_map(ids);
        let own: HashSet<Id> = all.filter(|id| !needed.contains(id)).collect();
        let size = |id: &Id| fs::metadata(journal.store.path(*id)).map_or(0, |found| found.len());
        bytes += own.iter().map(size).sum::<u64>();
        if newest.heading.time > oldest && bytes <= retention.bytes() {
            runs.insert(run);
            needed.extend(own);
        } else if runs.is_empty() || is_the_last_run || journal.is_running(run) {
            // Undoing the run takes only the first version of a database that each test rewrote.
            runs.insert(run);
            needed.extend(steps.clone().flat_map(|it| &it.transitions).flat_map(ids));
            let ignored = steps.flat_map(|it| &it.ignored);
            let mut seen = HashSet::new();
            let first = ignored.clone().filter(|it| seen.insert(&it.path));
            needed.extend(first.filter_map(|it| it.before.id()));
            needed.extend(net_of(ignored).iter().flat_map(ids));
        }
    }
    (runs, needed)
}

fn lock_if_idle(history: &Path, lock: fs::File) -> Option<fs::File> {
    let is_intent = |path: &Path| path.extension().is_some_and(|it| it == "json");
    let is_idle =
        lock.try_lock().is_ok() && !files_in(&history.join("pending")).any(|it| is_intent(&it));
    is_idle.then_some(lock)
}

/// Only a step in progress needs them, and each links them anew. Left in place, they would keep
/// the packs of a deleted project on the disk.
fn release_packs(history: &Path) {
    files_in(&history.join("borrowed/pack")).for_each(|link| fs::remove_file(link).log_error());
}

/// A deleted project never prunes again.
fn release_objects_of_others(journal: &Journal) {
    let Some(projects) = journal.folder.ancestors().nth(2).filter(|it| it.ends_with("data")) else {
        return;
    };
    for history in files_in(projects).map(|project| project.join("history")) {
        let lock = fs::File::open(history.join("in-use")).ok();
        if let Some(_lock) = lock.and_then(|lock| lock_if_idle(&history, lock)) {
            release_packs(&history);
            let links = files_in(&history.join("borrowed")).flat_map(|it| files_in(&it));
            links.filter(|it| is_last_link(it)).for_each(|it| fs::remove_file(it).log_error());
        }
    }
}

/// Whatever cannot be removed now is tried again next time.
fn sweep(journal: &Journal, needed: &HashSet<Id>) {
    let inside = |folder: &Path| files_in(folder).flat_map(|it| files_in(&it));
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_needed = |path: &Path| {
        let hex = name(path.parent().unwrap_or(path)) + &name(path);
        Id::try_from(hex).is_ok_and(|id| needed.contains(&id))
    };
    let (folder, store) = (&journal.folder, &journal.store);
    let half_written = [folder, &store.objects, &folder.join("steps")].map(|it| files_in(it));
    let waste = inside(&store.objects)
        .filter(|path| !is_needed(path))
        .chain(inside(&store.borrowed).filter(|path| is_last_link(path)))
        .chain(half_written.into_iter().flatten().filter(|path| name(path).starts_with(".tmp")))
        .chain(files_in(&folder.join("pending")))
        .chain(files_in(&folder.join("runs")).filter(|path| !journal.is_running(&name(path))));
    waste.for_each(|path| fs::remove_file(path).log_error());
}

/// Git has dropped this object or pack, so our link alone takes up its space.
fn is_last_link(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| crate::platform::is_last_link(&found))
}
