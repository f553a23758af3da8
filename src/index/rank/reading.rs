//! Reads the leading files for what the index does not hold: lines of code that the task quotes,
//! and words that stand next to each other as they do in the task.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Focus;
use super::code_lines::Sought;
use super::evidence::{Evidence, Signal};
use super::lexical::Lexical;
use super::places::{chunk_at, owners};
use super::task::Task;
use crate::index::{FileId, Index, words};

const MAX_READ_BYTES: usize = 300 * 1024;
const MIN_PASTED_BYTES: usize = 16;
/// A line that occurs more often says nothing.
const MAX_PASTED_PLACES: usize = 8;

pub fn look(
    index: &Index,
    task: &Task,
    focus: &Focus,
    lexical: &Lexical,
    leaders: &[FileId],
    evidence: &mut Evidence,
) {
    let quoted = quoted_lines(task);
    let pairs = task_pairs(task, lexical);
    let sought = Sought::of(task, lexical);
    let read = |&file: &FileId| {
        let mut bytes = index.text_of(file).unwrap_or_default().into_bytes();
        bytes.truncate(MAX_READ_BYTES);
        let mut found = Vec::new();
        let note_pair = |pair| found.extend(pairs.contains_key(&pair).then_some(pair));
        let chunks = sought.find(&bytes, &owners(index, file), note_pair);
        found.sort_unstable();
        found.dedup();
        ((file, pasted(&bytes, &quoted), found), (file, chunks))
    };
    let (read, chunks): (Vec<_>, Vec<_>) = leaders.par_iter().map(read).unzip();
    sought.credit(&chunks, evidence);

    let mut places: Vec<(&[u8], FileId, u32)> = Vec::new();
    let mut holders: HashMap<u64, f32> = HashMap::default();
    for (file, lines, found) in &read {
        places.extend(lines.iter().map(|&(line, number)| (line, *file, number)));
        found.iter().for_each(|&pair| *holders.entry(pair).or_default() += 1.0);
    }
    places.sort_unstable();
    for same in places.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() <= MAX_PASTED_PLACES) {
        let strength = 0.4 / same.len() as f32;
        for &(_, file, line) in same {
            evidence.for_file(file, Signal::PastedLine, strength, "");
            chunk_at(index, file, line)
                .into_iter()
                .for_each(|it| evidence.for_chunk(it, Signal::PastedLine, strength));
        }
    }
    let worth = |pair: &u64| pairs[pair] * ((leaders.len() + 1) as f32 / holders[pair]).ln();
    let scores = read.iter().map(|(file, _, found)| (*file, found.iter().map(worth).sum()));
    evidence.scaled(index, focus, Signal::WordPairs, scores.collect());
}

fn quoted_lines<'a>(task: &Task<'a>) -> HashSet<&'a [u8]> {
    // The line under a traceback's frame only repeats what the frame says.
    let is_frame = |line: &str| line.starts_with("File ");
    let previous = std::iter::once("").chain(task.lines.iter().copied());
    let lines = task.lines.iter().zip(previous).filter(|(_, previous)| !is_frame(previous));
    let unmarked = lines.map(|(line, _)| {
        line.trim_start_matches(|c: char| "+->| \t".contains(c) || c.is_ascii_digit())
    });
    let is_telling = |line: &&str| {
        line.len() >= MIN_PASTED_BYTES
            && line.contains(['(', '=', '['])
            && !line.contains("import ")
    };
    unmarked.filter(is_telling).map(str::as_bytes).collect()
}

fn pasted<'a>(bytes: &[u8], quoted: &HashSet<&'a [u8]>) -> Vec<(&'a [u8], u32)> {
    let mut start = 0;
    let ends =
        memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).take_while(|_| !quoted.is_empty());
    let look_up = |(end, number): (usize, u32)| {
        let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
        Some((*quoted.get(line.trim_ascii())?, number))
    };
    ends.zip(1..).filter_map(look_up).collect()
}

/// The task's neighbouring words, each pair with its weight.
fn task_pairs(task: &Task, lexical: &Lexical) -> HashMap<u64, f32> {
    let mut weights: HashMap<u32, f32> = HashMap::default();
    for word in lexical.words.iter().filter(|word| words::parts(word.text).count() == 1) {
        each_pair(word.text.as_bytes(), |pair| {
            _ = weights.entry(pair as u32).or_insert(word.weight)
        });
    }
    let mut pairs = HashMap::default();
    for line in &task.lines {
        each_pair(line.as_bytes(), |pair| {
            if let (Some(first), Some(second)) =
                (weights.get(&((pair >> 32) as u32)), weights.get(&(pair as u32)))
            {
                pairs.insert(pair, (first * second).sqrt());
            }
        });
    }
    pairs
}

/// Calls `visit` with each word or part of an identifier in the low half, and the one before it
/// in the high half. A word is known by its first four letters, which is stemming enough here.
pub fn each_pair(bytes: &[u8], mut visit: impl FnMut(u64)) {
    let (mut previous, mut word, mut was_lower) = (0_u32, 0_u32, false);
    for &byte in bytes.iter().chain(b" ") {
        let is_letter = byte.is_ascii_alphabetic();
        if word != 0 && (!is_letter || was_lower && byte.is_ascii_uppercase()) {
            visit(u64::from(previous) << 32 | u64::from(word));
            (previous, word) = (word, 0);
        }
        if is_letter && word >> 24 == 0 {
            word = word << 8 | u32::from(byte | 0x20);
        }
        was_lower = byte.is_ascii_lowercase();
    }
}
