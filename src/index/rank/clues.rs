//! Exact clues in a task: names that the project defines, and its messages.

use foldhash::{HashMap, HashSet};

use super::Focus;
use super::evidence::{Evidence, Signal};
use super::task::{Form, Task};
use crate::index::words::{self, Space};
use crate::index::{ChunkId, FileId, Index, Posting};

const MAX_NAMES: usize = 600;
const MAX_PHRASES: usize = 2000;
/// A name or phrase in more places than this is too common to point anywhere.
const MAX_HOLDERS: usize = 200;

/// The definitions of `name`, each with the chance that it is the one meant.
pub fn definitions(index: &Index, focus: &Focus, name: &str) -> Vec<(Posting, f32)> {
    let postings: Vec<Posting> =
        index.postings(Space::Defined.term(name)).take(MAX_HOLDERS + 1).collect();
    if postings.len() > MAX_HOLDERS {
        return Vec::new();
    }
    let files = postings.chunk_by(|a, b| a.file == b.file);
    let rivals: f32 = files.map(|it| focus.share(index.file(it[0].file).role)).sum();
    postings.into_iter().map(|posting| (posting, rivals.max(1.0).powf(-0.7))).collect()
}

pub fn defined_names(index: &Index, task: &Task, focus: &Focus, evidence: &mut Evidence) {
    let said: HashSet<&str> = task.names.iter().map(|name| name.text).collect();
    for name in task.names.iter().take(MAX_NAMES) {
        let signal = match (name.is_code, name.in_title, name.in_prose) {
            (true, true, _) => Signal::DefinesInTitle,
            (true, false, true) => Signal::DefinesInProse,
            (true, false, false) => Signal::Defines,
            (false, true, _) => Signal::DefinesPlainWord,
            (false, false, _) => continue,
        };
        let mut last_file = None;
        for (posting, chance) in definitions(index, focus, name.text) {
            if last_file.replace(posting.file) != Some(posting.file) {
                evidence.for_file(posting.file, signal, 0.6 * chance, name.text);
            }
            evidence.for_chunk(posting.chunk, signal, chance.sqrt());
            let Some(chunk) = index.chunk(posting.file, posting.chunk) else { continue };
            let mut parts = chunk.name.rsplit('.');
            let owner = parts
                .next()
                .and_then(|last| if last == name.text { parts.next() } else { Some(last) });
            let Some(owner) = owner else { continue };
            let strength = if name.owners.iter().any(|it| it.eq_ignore_ascii_case(owner)) {
                if name.in_prose { 0.9 } else { 0.5 }
            } else if said.contains(owner) {
                0.2
            } else {
                continue;
            };
            evidence.for_file(
                posting.file,
                Signal::DefinesMember,
                strength,
                &format!("{owner}.{}", name.text),
            );
            evidence.for_chunk(posting.chunk, Signal::DefinesMember, strength);
        }
    }
}

/// Runs of words that the task shares with a string literal, such as an error message.
pub fn messages(index: &Index, task: &Task, evidence: &mut Evidence) {
    let mut seen = HashSet::default();
    for line in &task.lines {
        let mut shared: HashMap<(FileId, ChunkId), (u32, f32)> = HashMap::default();
        for phrase in words::phrases(line) {
            if seen.len() < MAX_PHRASES && seen.insert(phrase) {
                let holders: Vec<Posting> = index.postings(phrase).take(MAX_HOLDERS).collect();
                let files = holders.chunk_by(|a, b| a.file == b.file).count() as f32;
                for holder in holders {
                    let (count, rarity) = shared.entry((holder.file, holder.chunk)).or_default();
                    *count += 1;
                    *rarity += 1.0 / files;
                }
            }
        }
        let mut strongest: HashMap<FileId, f32> = HashMap::default();
        for ((file, chunk), (_, rarity)) in shared.into_iter().filter(|(_, (count, _))| *count > 1)
        {
            let strength = rarity / (rarity + 3.0);
            evidence.for_chunk(chunk, Signal::Message, strength);
            let best = strongest.entry(file).or_default();
            *best = best.max(strength);
        }
        for (file, strength) in strongest {
            evidence.for_file(file, Signal::Message, strength, "");
        }
    }
}

/// Names that are made of the start of a title's word, as `param` is of "parameters".
pub fn abbreviations(index: &Index, task: &Task, evidence: &mut Evidence) {
    let said: HashSet<_> = task.terms.iter().map(|word| word.term).collect();
    let title = task.terms.iter().filter(|it| it.in_title && it.form != Form::Joined);
    for word in title.filter(|word| word.text.is_ascii()) {
        let starts = (3..word.text.len().saturating_sub(1).min(8)).map(|end| &word.text[..end]);
        let mut terms: Vec<_> = starts.map(words::whole).filter(|it| !said.contains(it)).collect();
        terms.dedup();
        for term in terms {
            let named = index.postings(term).filter(|posting| posting.how.in_name());
            let named: Vec<Posting> = named.take(MAX_HOLDERS).collect();
            let mut files = index.files_with(Space::FileName.narrow(term.into()));
            files.extend(named.iter().map(|posting| posting.file));
            files.dedup();
            let strength = 0.7 * (files.len() as f32).powf(-0.3);
            for file in files {
                evidence.files.entry(file).or_default().add(Signal::Abbreviation, strength);
            }
            for posting in named {
                evidence.for_chunk(posting.chunk, Signal::Abbreviation, strength);
            }
        }
    }
}
