//! Follows calls from the likeliest functions. A task tends to name the interface, while the
//! fault is in what that calls.

use foldhash::HashSet;

use super::evidence::{Evidence, Signal};
use super::{Focus, clues};
use crate::index::chunk::{Chunk, Shape};
use crate::index::{ChunkId, FileId, Index, Posting, Role, words};

const MAX_CALLS: usize = 60;
/// A name that is defined or used in more places leads nowhere in particular.
const MAX_DEFINITIONS: usize = 6;
const MAX_CALLERS: usize = 30;

/// A piece of code to follow, and how much speaks for it, from 0 to 1.
pub struct Start {
    pub file: FileId,
    pub id: ChunkId,
    pub chunk: Chunk,
    pub strength: f32,
}

/// Gives `signal` to the definitions that `start` calls, and returns them.
pub fn credit_callees(
    index: &Index,
    focus: &Focus,
    start: &Start,
    signal: Signal,
    evidence: &mut Evidence,
) -> Vec<Start> {
    let text = index.text_of(start.file).unwrap_or_default();
    let lines = text.lines().take(start.chunk.end_line as usize);
    let body = lines.skip((start.chunk.name_line as usize).saturating_sub(1));
    let mut seen = HashSet::default();
    let names = body.flat_map(called_names).filter(|name| seen.insert(*name)).take(MAX_CALLS);
    let callees: Vec<Vec<Posting>> =
        names.map(|name| homes(index, focus, start, name)).filter(|it| !it.is_empty()).collect();
    // The one call of a wrapper is all that it does.
    let each = start.strength / (callees.len() as f32).sqrt();
    let mut credited = Vec::new();
    for homes in &callees {
        let strength = each / (homes.len() as f32).sqrt();
        for &Posting { file, chunk: id, .. } in homes {
            evidence.for_chunk(id, signal, strength);
            if file != start.file {
                evidence.for_file(file, signal, strength, &start.chunk.name);
            }
            credited.extend(index.chunk(file, id).map(|chunk| Start { file, id, chunk, strength }));
        }
    }
    credited
}

pub fn credit_callers(index: &Index, start: &Start, evidence: &mut Evidence) {
    if start.chunk.shape != Shape::Function {
        return;
    }
    let users = index.postings(words::whole(start.chunk.own_name()));
    let users = users.filter(|it| it.chunk != start.id && index.file(it.file).role == Role::Source);
    let users: Vec<Posting> = users.take(MAX_CALLERS + 1).collect();
    if users.len() > MAX_CALLERS {
        return;
    }
    let strength = start.strength / (users.len() as f32).sqrt();
    for user in users {
        evidence.for_chunk(user.chunk, Signal::Calls, strength);
        if user.file != start.file {
            evidence.files.entry(user.file).or_default().add(Signal::Calls, strength);
        }
    }
}

fn called_names(line: &str) -> impl Iterator<Item = &str> {
    line.split_inclusive('(').filter_map(|part| {
        let before = part.strip_suffix('(')?;
        words::words(before).last().filter(|name| before.ends_with(name))
    })
}

/// Where a called name may be defined. The caller's own file hides the others.
fn homes(index: &Index, focus: &Focus, caller: &Start, name: &str) -> Vec<Posting> {
    let all = clues::definitions(index, focus, name).into_iter().map(|(home, _)| home);
    let mut homes: Vec<Posting> = all
        .filter(|it| it.chunk != caller.id && index.file(it.file).role == Role::Source)
        .collect();
    if homes.iter().any(|home| home.file == caller.file) {
        homes.retain(|home| home.file == caller.file);
    }
    if homes.len() > MAX_DEFINITIONS { Vec::new() } else { homes }
}
