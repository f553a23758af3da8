//! Signals from the repository: files being worked on, files that change together, and what was
//! said of past changes.

use foldhash::HashMap;

use super::evidence::{Evidence, Signal};
use super::lexical::{Lexical, rarity};
use crate::index::activity::Activity;
use crate::index::{FileId, Index};

/// A commit this many steps back counts half as much as the last one.
const HALF_LIFE: f32 = 10.0;
/// A commit that shares this many of the task's strongest words is as like it as can be.
const TITLE_WORDS: usize = 5;
const COMPANION_COMMITS: usize = 400;
const MIN_SHARED_COMMITS: u32 = 2;

pub fn changes(activity: &Activity, evidence: &mut Evidence) {
    for &file in &activity.changed {
        evidence.for_file(file, Signal::Changed, (activity.changed.len() as f32).powf(-0.25), "");
    }
}

/// Credits the files that changed lately, or whose commits were described like the task. Returns
/// how like the task each commit is.
pub fn past(
    index: &Index,
    activity: &Activity,
    lexical: &Lexical,
    shortlist: &[FileId],
    evidence: &mut Evidence,
) -> Vec<f32> {
    let likeness = likeness(activity, lexical);
    let commits_of = activity.history.commits_of(shortlist.iter().map(|&file| index.path(file)));
    let mut topic = Vec::new();
    for &file in shortlist {
        let ages = &commits_of[index.path(file)];
        let Some(&latest) = ages.first() else { continue };
        evidence.for_file(file, Signal::Recent, 0.5_f32.powf(latest as f32 / HALF_LIFE), "");
        let alike = || ages.iter().map(|&age| likeness[age]);
        evidence.for_file(file, Signal::PastCommit, alike().fold(0.0, f32::max), "");
        let spread = (ages.len() as f32 + 3.0).sqrt();
        topic.push((file, (alike().map(|it| it * it).sum::<f32>() / spread).sqrt()));
    }
    let best = topic.iter().map(|it| it.1).fold(0.1, f32::max);
    for (file, score) in topic {
        evidence.files.entry(file).or_default()[Signal::PastWords] = score / best;
    }
    likeness
}

/// For each commit, from 0 to 1, how much its title is like the task.
fn likeness(activity: &Activity, lexical: &Lexical) -> Vec<f32> {
    let positions: HashMap<_, _> = lexical.words.iter().map(|it| it.term).zip(0_usize..).collect();
    let mut uses = vec![0; lexical.words.len()];
    let mut commits = Vec::new();
    for commit in activity.history.commits() {
        let shared: Vec<usize> =
            commit.terms().filter_map(|term| positions.get(&term).copied()).collect();
        shared.iter().for_each(|&word| uses[word] += 1);
        let dilution = (commit.terms().len() as f32 / 8.0).max(1.0).powf(0.3)
            * (commit.paths().count() as f32 / 3.0).max(1.0).powf(0.3);
        commits.push((shared, dilution));
    }
    let worth = |word: usize| lexical.words[word].weight * rarity(uses[word], commits.len());
    let worth: Vec<f32> = (0..uses.len()).map(worth).collect();
    let mut strongest = worth.clone();
    strongest.sort_by(|a, b| b.total_cmp(a));
    let perfect = strongest.iter().take(TITLE_WORDS).sum::<f32>().max(1e-6);
    let score = |(shared, dilution): &(Vec<usize>, f32)| {
        (shared.iter().map(|&word| worth[word]).sum::<f32>() / dilution / perfect).min(1.0)
    };
    commits.iter().map(score).collect()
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
    let commits = activity.history.commits().take(COMPANION_COMMITS);
    let with_leader = commits.filter(|commit| commit.paths().any(|path| path == leader));
    for path in with_leader.flat_map(|commit| commit.paths()) {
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
