//! BM25 over whole files, over chunks, over the names defined and over paths.

use foldhash::{HashMap, HashSet};

use super::evidence::{Evidence, Signal, Signals};
use super::task::{Form, Task, Word};
use super::{Focus, commonplace};
use crate::index::words::{self, Space, Term};
use crate::index::{ChunkId, FileId, Index, Posting, Role};

/// How many of a task's words that the project knows are used.
const MAX_WORDS: usize = 300;
/// A file's name is looked for in this many sentences, and counts most among the first words.
const SPOKEN_LINES: usize = 30;
const TITLE_PARTS: usize = 15;
/// The signals that every file gets, which are the first of [`Signal`].
const DENSE: usize = Signal::BestChunk as usize + 1;

pub struct Lexical<'a> {
    files: Vec<[f32; DENSE]>,
    chunks: Vec<f32>,
    best_chunk: f32,
    pub words: Vec<Weighted<'a>>,
    /// The terms of the task's own sentences.
    said: HashSet<Term>,
    /// The parts of their words, in order.
    spoken: Vec<Term>,
    usual_file: f32,
    usual_chunk: f32,
}

/// A word of the task that occurs in the project.
pub struct Weighted<'a> {
    pub text: &'a str,
    pub weight: f32,
    pub term: Term,
    pub chunk_rarity: f32,
    source_rarity: f32,
}

pub fn rarity(holders: usize, population: usize) -> f32 {
    (1.0 + (population.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

pub fn saturate(count: f32, k: f32) -> f32 {
    count * (k + 1.0) / (count + k)
}

fn parts_of(text: &str) -> Vec<Term> {
    words::words(text).flat_map(words::parts).map(words::whole).collect()
}

fn by_file(postings: &[Posting]) -> impl Iterator<Item = &[Posting]> {
    postings.chunk_by(|a, b| a.file == b.file)
}

fn names_in(group: &[Posting]) -> usize {
    group.iter().filter(|posting| posting.how.in_name()).count()
}

impl<'a> Lexical<'a> {
    pub fn score(index: &Index, task: &Task<'a>, focus: &Focus) -> Self {
        let file_count = index.files.len();
        let chunk_count: usize = index.files.iter().map(|file| file.chunks.len()).sum();
        let sources = index.files.iter().filter(|file| file.role == Role::Source).count();
        let length = index.files.iter().map(|file| u64::from(file.length)).sum::<u64>() as f32;
        let slots = index.store.segments.iter().map(|it| it.chunk_count() as usize).sum();
        let mut this = Self {
            files: vec![[0.0; DENSE]; file_count],
            chunks: vec![0.0; slots],
            best_chunk: 0.0,
            words: Vec::new(),
            said: task.terms.iter().filter(|it| it.in_prose > 0).map(|it| it.term).collect(),
            spoken: task.sentences.iter().take(SPOKEN_LINES).flat_map(|it| parts_of(it)).collect(),
            usual_file: (length / file_count as f32).max(1.0),
            usual_chunk: (length / chunk_count as f32).max(1.0),
        };
        let census = index.census.as_ref();
        if let Some(census) = census {
            let bytes: u64 =
                (0..file_count).map(|it| u64::from(index.entry(it as FileId).size)).sum();
            this.usual_file = (census.usual_bytes * length / bytes.max(1) as f32).max(1.0);
        }
        let (file_count, sources, chunk_count) =
            census.map_or((file_count, sources, chunk_count), |it| {
                (
                    it.files,
                    it.sources,
                    (it.files as f32 * this.usual_file / this.usual_chunk) as usize,
                )
            });
        let mut postings: Vec<Posting> = Vec::new();
        for word in &task.terms {
            postings.clear();
            index.postings(word.term).for_each(|posting| postings.push(posting));
            let in_sources =
                || by_file(&postings).filter(|it| index.file(it[0].file).role == Role::Source);
            let (users, namers) =
                (in_sources().count(), in_sources().filter(|it| names_in(it) > 0).count());
            // A word that source files use in the names of definitions is a term of the project,
            // while one that they only mention is likely to be ordinary language.
            let termhood = (namers as f32 + 0.1) / (users as f32 + 1.0);
            let weight = emphasis(word) * termhood.exp();
            this.score_paths(index, word.term, weight);
            if postings.is_empty() {
                continue;
            }
            // What the census does not count is taken to be as in the files at hand.
            let holders = by_file(&postings).count();
            let counted = census.and_then(|census| census.holders.get(&word.term));
            let all_holders = counted.map_or(0, |it| it.files).max(holders);
            let all_users = counted.map_or(0, |it| it.sources).max(users);
            let elsewhere = (all_holders - holders) * postings.len().midpoint(holders) / holders;
            let file_rarity = rarity(all_holders, file_count);
            let chunk_rarity = rarity(postings.len() + elsewhere, chunk_count);
            let name_rarity = rarity(namers * all_users / users.max(1), sources);
            for group in by_file(&postings) {
                for posting in group {
                    this.chunks[posting.chunk as usize] +=
                        weight * chunk_rarity * this.in_chunk(posting);
                }
                let in_file = this.in_file(index, group);
                let chunks = index.file(group[0].file).chunks.len() as f32;
                let crowding = 0.5 + 0.5 * chunks * this.usual_chunk / this.usual_file;
                let scores = &mut this.files[group[0].file as usize];
                scores[Signal::Words as usize] += weight * file_rarity * in_file;
                scores[Signal::TitleWords as usize] +=
                    weight * file_rarity * f32::from(word.in_title);
                scores[Signal::NameWords as usize] +=
                    weight * name_rarity * saturate(names_in(group) as f32 / crowding, 1.2);
            }
            let (text, term, source_rarity) = (word.text, word.term, rarity(all_users, sources));
            this.words.push(Weighted { text, weight, term, chunk_rarity, source_rarity });
            if this.words.len() == MAX_WORDS {
                break;
            }
        }
        this.scale(index, focus);
        this
    }

    fn in_chunk(&self, Posting { how, chunk_length, .. }: &Posting) -> f32 {
        let length = 0.3 + 0.7 * *chunk_length as f32 / self.usual_chunk;
        saturate(
            how.count() as f32 / length
                + 4.0 * f32::from(how.in_name())
                + f32::from(how.in_owner()),
            0.9,
        )
    }

    fn in_file(&self, index: &Index, group: &[Posting]) -> f32 {
        let length = 0.25 + 0.75 * index.file(group[0].file).length as f32 / self.usual_file;
        saturate(group.iter().map(|it| it.how.count() as f32).sum::<f32>() / length, 1.2)
    }

    fn score_paths(&mut self, index: &Index, term: Term, weight: f32) {
        let census = index.census.as_ref();
        let counted = census.and_then(|it| it.holders.get(&term)).copied().unwrap_or_default();
        let files = census.map_or(index.files.len(), |census| census.files);
        for (space, signal, counted) in [
            (Space::Path, Signal::FolderWords, counted.in_folder),
            (Space::FileName, Signal::FileNameWords, counted.in_name),
        ] {
            let holders = index.files_with(space.narrow(term.into()));
            let strength = weight * rarity(holders.len().max(counted), files);
            holders
                .into_iter()
                .for_each(|file| self.files[file as usize][signal as usize] += strength);
        }
    }

    /// Gives each file the score of its best chunk, and scales every score by the best one.
    fn scale(&mut self, index: &Index, focus: &Focus) {
        let mut best = [1e-6_f32; DENSE];
        for (file, scores) in index.files.iter().zip(&mut self.files) {
            if scores[Signal::Words as usize] > 0.0 {
                let chunks = &self.chunks[file.chunks.start as usize..file.chunks.end as usize];
                scores[Signal::BestChunk as usize] = chunks.iter().copied().fold(0.0, f32::max);
            }
            let share = focus.share(file.role);
            best.iter_mut().zip(*scores).for_each(|(best, score)| *best = best.max(score * share));
        }
        // A lone match of a minor word must not pass for a perfect path.
        let paths = Signal::FolderWords as usize..=Signal::FileNameWords as usize;
        let best_path = best[paths.clone()].iter().copied().fold(0.0, f32::max);
        best[paths].fill(best_path);
        self.best_chunk = best[Signal::BestChunk as usize];
        for scores in &mut self.files {
            scores.iter_mut().zip(best).for_each(|(score, best)| *score /= best);
            // One matching folder says nearly as much as several.
            scores[Signal::FolderWords as usize] = scores[Signal::FolderWords as usize].sqrt();
        }
    }

    pub fn fill_file(&self, file: FileId, signals: &mut Signals) {
        signals.0[..DENSE].copy_from_slice(&self.files[file as usize]);
    }

    /// How well a file's words match, by its best chunk above all.
    pub fn file(&self, file: FileId) -> f32 {
        let scores = &self.files[file as usize];
        2.0 * scores[Signal::BestChunk as usize] + scores[Signal::Words as usize]
    }

    pub fn chunk(&self, chunk: ChunkId) -> f32 {
        self.chunks[chunk as usize] / self.best_chunk
    }

    /// The signals of a file that cost too much to work out for all of them.
    pub fn look_closer(&self, index: &Index, file: FileId, evidence: &mut Evidence) {
        let name = words::module_path(index.path(file)).pop().unwrap_or_default();
        let term = words::whole(&name.replace(['-', '.'], ""));
        if let Some(word) = self.words.iter().find(|word| word.term == term) {
            evidence.for_file(file, Signal::Namesake, word.source_rarity / 7.0, word.text);
        } else if let Some(place) = self.spelling_out(name) {
            evidence.for_file(file, Signal::Namesake, place, name);
        }
        let mut best = 0.0;
        for id in index.file(file).chunks.clone() {
            if self.chunk(id) > best
                && let Some(chunk) = index.chunk(file, id)
            {
                best = f32::max(best, self.chunk(id) * (0.4 + chunk.logic()).min(1.0));
            }
        }
        let signals = evidence.files.entry(file).or_default();
        signals[Signal::BestLogic] = best;
        signals[Signal::NameCovered] = self.covers(name);
    }

    /// How clearly the task says a name of several words, such as `no-unused-vars`, in a row.
    fn spelling_out(&self, name: &str) -> Option<f32> {
        let parts = parts_of(name);
        let mut runs = self.spoken.windows(parts.len().max(2));
        Some(if runs.position(|run| run == parts)? < TITLE_PARTS { 1.0 } else { 0.6 })
    }

    /// The share of a name's parts that the task says.
    pub fn covers(&self, name: &str) -> f32 {
        let parts = || words::words(name).flat_map(words::parts);
        let is_said = |part: &&str| self.said.contains(&words::whole(part));
        parts().filter(is_said).count() as f32 / (parts().count() as f32 + 0.5)
    }

    /// Scores the chunks of the shortlist by the words that tell them from the rest of their file.
    /// Words that run through a whole file have done their work by then.
    pub fn contrast(&self, index: &Index, shortlist: &[FileId], evidence: &mut Evidence) {
        let mut listed = vec![false; index.files.len()];
        shortlist.iter().for_each(|&file| listed[file as usize] = true);
        // The score of a chunk's text, of its class's name, and of the words that it holds at all.
        let mut chunks: HashMap<(FileId, ChunkId), (f32, f32, f32)> = HashMap::default();
        let mut postings = Vec::new();
        for word in &self.words {
            postings.clear();
            index
                .postings(word.term)
                .filter(|it| listed[it.file as usize])
                .for_each(|it| postings.push(it));
            for group in by_file(&postings) {
                let file = group[0].file;
                let worth = word.weight * word.chunk_rarity;
                let shared = (worth * self.in_file(index, group), word.text.to_owned());
                evidence.words.entry(file).or_default().push(shared);
                let within = rarity(group.len(), index.file(file).chunks.len());
                let telling = word.weight * (word.chunk_rarity * within).sqrt();
                for posting in group {
                    let (text, owner, held) = chunks.entry((file, posting.chunk)).or_default();
                    *text += telling * self.in_chunk(posting);
                    *owner += worth * f32::from(posting.how.in_owner());
                    *held += worth;
                }
            }
        }
        let mut best_text: HashMap<FileId, f32> = HashMap::default();
        for (&(file, _), &(text, ..)) in &chunks {
            let best = best_text.entry(file).or_insert(1e-6);
            *best = best.max(text);
        }
        let best_owner = chunks.values().map(|it| it.1).fold(1e-6, f32::max);
        let best_held = chunks.values().map(|it| it.2).fold(1e-6, f32::max);
        for ((file, chunk), (text, owner, held)) in chunks {
            evidence.for_chunk(chunk, Signal::Coverage, held / best_held);
            let best = &mut evidence.files.entry(file).or_default()[Signal::Coverage];
            *best = best.max(held / best_held);
            evidence.for_chunk(chunk, Signal::TellingWords, (text / best_text[&file]).sqrt());
            evidence.for_chunk(chunk, Signal::NameWords, owner / best_owner);
        }
    }
}

/// How much the task stresses a word.
pub fn emphasis(word: &Word) -> f32 {
    let place = match (word.in_title, word.in_prose) {
        (true, _) => 1.8,
        (false, 0) => 0.33,
        (false, _) => 1.0,
    };
    let form = match word.form {
        Form::Joined => 0.55,
        Form::Part => 0.75,
        Form::Plain => 1.0,
        Form::Code => 1.35,
    };
    // A report opens with what is wrong, and goes on to listings and guesses.
    let earliness = (1.0 + word.offset as f32 / 200.0).powf(-0.15);
    let plainness = match word.form {
        Form::Code | Form::Joined => 1.0,
        Form::Part | Form::Plain => commonplace::weight(word.term),
    };
    place * form * earliness * plainness * (word.in_prose.max(1) as f32).powf(0.3)
}
