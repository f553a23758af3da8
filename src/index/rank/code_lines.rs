//! What the lines of a chunk show and its terms do not: which of the task's words are in code
//! rather than in comments, and which names are spelt exactly as the task spells them.

use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;

use super::evidence::{Evidence, Signal};
use super::lexical::Lexical;
use super::reading::each_pair;
use super::task::Task;
use crate::index::chunk::is_remark;
use crate::index::{ChunkId, FileId};

const MIN_EXACT_BYTES: usize = 3;
const MAX_EXACT_TEXTS: usize = 40;

pub struct Sought<'a> {
    /// The task's words, as [`each_pair`] knows them, each with what it is worth.
    worths: HashMap<u32, f32>,
    exact: Vec<Finder<'a>>,
}

/// What one chunk holds.
#[derive(Default)]
pub struct Found {
    code_lines: u32,
    in_code: Vec<u32>,
    /// Positions in [`Sought::exact`].
    exact: Vec<usize>,
}

impl<'a> Sought<'a> {
    pub fn of(task: &Task<'a>, lexical: &Lexical) -> Self {
        let mut worths = HashMap::default();
        for word in &lexical.words {
            let mut keys = Vec::new();
            each_pair(word.text.as_bytes(), |pair| keys.push(pair as u32));
            if let [key] = keys[..] {
                worths.entry(key).or_insert(word.weight * word.chunk_rarity);
            }
        }
        Self { worths, exact: exact_texts(task).map(Finder::new).collect() }
    }

    /// `owners` has the chunk of each line. `note_pair` hears of each word of the task, together
    /// with the word before it.
    pub fn find(
        &self,
        bytes: &[u8],
        owners: &[Option<ChunkId>],
        mut note_pair: impl FnMut(u64),
    ) -> HashMap<ChunkId, Found> {
        let mut chunks: HashMap<ChunkId, Found> = HashMap::default();
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).collect();
        let mut start = 0;
        for (&end, &owner) in ends.iter().zip(owners) {
            let line = bytes[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
            let Some(owner) = owner.filter(|_| !line.is_empty()) else { continue };
            let found = chunks.entry(owner).or_default();
            let is_code =
                line[0].is_ascii_alphabetic() || !str::from_utf8(line).is_ok_and(is_remark);
            found.code_lines += u32::from(is_code);
            each_pair(line, |pair| {
                let key = pair as u32;
                if self.worths.contains_key(&key) {
                    note_pair(pair);
                    if is_code && !found.in_code.contains(&key) {
                        found.in_code.push(key);
                    }
                }
            });
        }
        let is_wordy = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        for (position, text) in self.exact.iter().enumerate() {
            for at in text.find_iter(bytes) {
                if !is_wordy(at.wrapping_sub(1))
                    && !is_wordy(at + text.needle().len())
                    && let Some(&Some(owner)) = owners.get(ends.partition_point(|&end| end < at))
                {
                    let held = &mut chunks.entry(owner).or_default().exact;
                    held.extend((held.last() != Some(&position)).then_some(position));
                }
            }
        }
        chunks
    }

    /// A file counts as much as its best chunk.
    pub fn credit(&self, files: &[(FileId, HashMap<ChunkId, Found>)], evidence: &mut Evidence) {
        let all = || files.iter().flat_map(|(_, chunks)| chunks.values());
        let mut holders = vec![0.0_f32; self.exact.len()];
        for &position in all().flat_map(|found| &found.exact) {
            holders[position] += 1.0;
        }
        let in_code = |found: &Found| found.in_code.iter().map(|key| self.worths[key]).sum::<f32>();
        let exact =
            |found: &Found| found.exact.iter().map(|&it| holders[it].powf(-0.5)).sum::<f32>();
        let best_in_code = all().map(in_code).fold(1e-6, f32::max);
        let best_exact = all().map(exact).fold(1.0, f32::max);
        for (file, chunks) in files {
            let of_file = evidence.files.entry(*file).or_default();
            for (&chunk, found) in chunks {
                let signals = evidence.chunks.entry(chunk).or_default();
                signals[Signal::CodeLines] = (found.code_lines as f32).ln_1p() / 4.0;
                signals[Signal::CodeWords] = in_code(found) / best_in_code;
                signals[Signal::Verbatim] = exact(found) / best_exact;
                for signal in [Signal::CodeWords, Signal::Verbatim] {
                    of_file[signal] = of_file[signal].max(signals[signal]);
                }
            }
        }
    }
}

/// What the task's sentences write as code: `maxAge`, `--dry-run`, `Content-Length`, `a.b`.
fn exact_texts<'a>(task: &Task<'a>) -> impl Iterator<Item = &'a str> {
    let is_part = |c: char| c.is_alphanumeric() || "_-.@$".contains(c);
    let tokens = task.sentences.iter().flat_map(move |&line| line.split(move |c| !is_part(c)));
    let tokens = tokens.map(|token| token.trim_matches(['.', '-']));
    let joined = tokens.filter(|token| token.contains(['-', '.', '@', '$']));
    let names = task.names.iter().filter(|name| name.is_code && name.in_prose);
    let mut seen = HashSet::default();
    let texts = joined.chain(names.map(|name| name.text)).filter(move |text| {
        text.len() >= MIN_EXACT_BYTES && text.contains(char::is_alphabetic) && seen.insert(*text)
    });
    texts.take(MAX_EXACT_TEXTS)
}
