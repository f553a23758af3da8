//! Signals from the repository: files being worked on, and files that change together.

use foldhash::HashMap;

use super::evidence::{Evidence, Signal};
use crate::index::activity::Activity;
use crate::index::{FileId, Index};

/// A commit this many steps back counts half as much as the last one.
const HALF_LIFE: f32 = 10.0;
const MIN_SHARED_COMMITS: u32 = 2;

pub fn changes(activity: &Activity, evidence: &mut Evidence) {
    for &file in &activity.changed {
        evidence.for_file(file, Signal::Changed, (activity.changed.len() as f32).powf(-0.25), "");
    }
}

pub fn recent(index: &Index, activity: &Activity, shortlist: &[FileId], evidence: &mut Evidence) {
    let mut ages: HashMap<&str, usize> = HashMap::default();
    for (age, paths) in activity.commits().enumerate() {
        paths.into_iter().for_each(|path| _ = ages.entry(path).or_insert(age));
    }
    for &file in shortlist {
        if let Some(&age) = ages.get(index.path(file)) {
            evidence.for_file(file, Signal::Recent, 0.5_f32.powf(age as f32 / HALF_LIFE), "");
        }
    }
}

/// Credits, and returns, the files that often change together with `leader`.
pub fn companions(
    index: &Index,
    activity: &Activity,
    leader: FileId,
    evidence: &mut Evidence,
) -> Vec<FileId> {
    let leader = index.path(leader);
    let mut shared: HashMap<&str, u32> = HashMap::default();
    for path in activity.commits().filter(|paths| paths.contains(&leader)).flatten() {
        *shared.entry(path).or_default() += 1;
    }
    let total = shared.remove(leader).unwrap_or(0) as f32;
    let mut companions = Vec::new();
    for (path, count) in shared.into_iter().filter(|&(_, count)| count >= MIN_SHARED_COMMITS) {
        if let Some(file) = index.find(path).filter(|&file| index.in_scope(file)) {
            evidence.for_file(file, Signal::CoChanged, count as f32 / (total + 1.0), leader);
            companions.push(file);
        }
    }
    companions
}
