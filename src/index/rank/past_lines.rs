//! Which code of the leading files was written by commits with a title like the task.
//!
//! A blame would be too slow. Comparing two versions of a file as sets of lines is enough.

use foldhash::HashSet;
use git2::Blob;

use super::evidence::{Evidence, Signal};
use super::places::owners;
use crate::index::activity::Activity;
use crate::index::{FileId, Index};

const SIMILAR_COMMITS: usize = 2;
const LEAST_LIKENESS: f32 = 0.15;
const MAX_FILE_BYTES: u32 = 400_000;

/// `likeness` is that of each commit to the task.
pub fn credit(
    index: &Index,
    activity: &Activity,
    likeness: &[f32],
    leaders: &[FileId],
    evidence: &mut Evidence,
) {
    let Some(checkout) = &activity.checkout else { return };
    let ids: Vec<&str> = activity.history.commits().map(|commit| commit.id).collect();
    let commits_of = activity.history.commits_of(leaders.iter().map(|&file| index.path(file)));
    for &file in leaders.iter().filter(|&&file| index.entry(file).size <= MAX_FILE_BYTES) {
        let path = index.path(file);
        let mut ages = commits_of[path].clone();
        ages.retain(|&age| likeness[age] >= LEAST_LIKENESS);
        ages.sort_by(|&a, &b| likeness[b].total_cmp(&likeness[a]));
        let Some(text) = ages.first().and_then(|_| index.text_of(file)) else { continue };
        let owned = text.lines().zip(owners(index, file));
        let present: Vec<_> = owned
            .filter_map(|(line, chunk)| Some((line.as_bytes().trim_ascii(), chunk?)))
            .collect();
        for &age in ages.iter().take(SIMILAR_COMMITS) {
            let versions = checkout.before(ids[age], path).zip(checkout.after(ids[age], path));
            let Some((before, after)) = versions else { continue };
            let [before, after] = [&before, &after].map(lines);
            let written =
                present.iter().filter(|it| after.contains(it.0) && !before.contains(it.0));
            let chunks: HashSet<_> = written.map(|&(_, chunk)| chunk).collect();
            let strength = likeness[age] / (chunks.len() as f32).powf(0.3);
            chunks.into_iter().for_each(|it| evidence.for_chunk(it, Signal::PastLines, strength));
        }
    }
}

fn lines<'a>(version: &'a Blob) -> HashSet<&'a [u8]> {
    version.content().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect()
}
