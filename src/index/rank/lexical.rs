//! BM25 over whole files, over chunks, over the names defined and over paths.

use super::evidence::{Signal, Signals};
use super::task::{Task, Word};
use super::{Focus, tune};
use crate::index::words::Space;
use crate::index::{ChunkId, FileId, Index, Posting};

/// The scores of one file or chunk: for all words, for the title's, and for those in prose.
type Scores = [f32; 3];

pub struct Lexical {
    files: Vec<[f32; 11]>,
    /// All words, title, prose, then all words and title in the chunk's name.
    chunks: Vec<[f32; 5]>,
    best_chunk: [f32; 5],
}

fn rarity(holders: usize, population: usize) -> f32 {
    (1.0 + (population as f32 - holders as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

fn saturate(count: f32, k: f32) -> f32 {
    count * (k + 1.0) / (count + k)
}

impl Lexical {
    pub fn score(index: &Index, task: &Task, focus: &Focus) -> Self {
        let chunk_count: usize = index.files.iter().map(|file| file.chunks.len()).sum();
        let length: f32 = index.files.iter().map(|file| f64::from(file.length)).sum::<f64>() as f32;
        let usual_file = (length / index.files.len() as f32).max(1.0);
        let usual_chunk = (length / chunk_count as f32).max(1.0);
        let slots = index.store.segments.iter().map(|it| it.chunk_count() as usize).sum();
        let mut files = vec![[0.0; 11]; index.files.len()];
        let mut chunks = vec![[0.0; 5]; slots];
        let mut postings: Vec<Posting> = Vec::new();
        let (fk, fb, ck, cb) =
            (tune("fk", 1.2), tune("fb", 0.75), tune("ck", 1.2), tune("cb", 0.8));
        let (nw, ow, mixr, pw) =
            (tune("nw", 3.0), tune("ow", 1.0), tune("mixr", 0.0), tune("pw", 1.0));
        for word in &task.terms {
            postings.clear();
            index.postings(word.term).for_each(|posting| postings.push(posting));
            let by_file = || postings.chunk_by(|a, b| a.file == b.file);
            let weights = weights(word);
            let file_rarity = rarity(by_file().count(), index.files.len()).powf(pw);
            let chunk_rarity =
                rarity(postings.len(), chunk_count).powf(pw) * (1.0 - mixr) + file_rarity * mixr;
            let namers =
                by_file().filter(|it| it.iter().any(|posting| posting.how.in_name())).count();
            let name_rarity = rarity(namers, index.files.len());
            for group in by_file() {
                let (mut count, mut named) = (0, 0);
                for posting in group {
                    let how = posting.how;
                    count += how.count();
                    named += u32::from(how.in_name());
                    let length = 1.0 - cb + cb * posting.chunk_length as f32 / usual_chunk;
                    let frequency = how.count() as f32 / length
                        + nw * f32::from(how.in_name())
                        + ow * f32::from(how.in_owner());
                    let scores = &mut chunks[posting.chunk as usize];
                    add(&mut scores[..3], weights, chunk_rarity * saturate(frequency, ck));
                    if how.in_name() {
                        add(&mut scores[3..], weights, name_rarity);
                    }
                }
                let file = index.file(group[0].file);
                let scores = &mut files[group[0].file as usize];
                let length = 1.0 - fb + fb * file.length as f32 / usual_file;
                add(&mut scores[..3], weights, file_rarity * saturate(count as f32 / length, fk));
                let length = 0.5
                    + 0.5 * file.chunks.len() as f32 * index.files.len() as f32
                        / chunk_count as f32;
                add(&mut scores[3..5], weights, name_rarity * saturate(named as f32 / length, 1.2));
            }
            postings.clear();
            postings.extend(index.postings(Space::Path.narrow(word.term.into())));
            let path_rarity = rarity(postings.len(), index.files.len());
            for posting in &postings {
                let strength = path_rarity * saturate(posting.how.count() as f32, tune("pk", 3.0));
                add(&mut files[posting.file as usize][5..7], weights, strength);
            }
        }
        let mut lexical = Self { files, chunks, best_chunk: [0.0; 5] };
        lexical.summarise(index, focus);
        lexical
    }

    /// Gives each file the scores of its best chunks, and scales every score by the best one.
    fn summarise(&mut self, index: &Index, focus: &Focus) {
        let mut best = [f32::MIN_POSITIVE; 11];
        self.best_chunk = [f32::MIN_POSITIVE; 5];
        for (file, scores) in
            index.files.iter().zip(&mut self.files).filter(|(_, it)| it[0] + it[5] > 0.0)
        {
            let share = focus.share(file.role);
            for chunk in &self.chunks[file.chunks.start as usize..file.chunks.end as usize] {
                scores[8] = scores[8].max(scores[7].min(chunk[0]));
                scores[7] = scores[7].max(chunk[0]);
                scores[9] = scores[9].max(chunk[1]);
                scores[10] = scores[10].max(chunk[2]);
                self.best_chunk
                    .iter_mut()
                    .zip(chunk)
                    .for_each(|(best, it)| *best = best.max(it * share));
            }
            best.iter_mut().zip(*scores).for_each(|(best, score)| *best = best.max(score * share));
        }
        best[8] = best[7];
        for scores in &mut self.files {
            scores.iter_mut().zip(best).for_each(|(score, best)| *score /= best);
        }
    }

    pub fn fill_file(&self, file: FileId, signals: &mut Signals) {
        signals.0[..11].copy_from_slice(&self.files[file as usize]);
    }

    pub fn fill_chunk(&self, chunk: ChunkId, signals: &mut Signals) {
        let scaled =
            self.chunks[chunk as usize].iter().zip(self.best_chunk).map(|(it, best)| it / best);
        signals.0[..=Signal::TitleNameWords as usize]
            .iter_mut()
            .zip(scaled)
            .for_each(|(to, it)| *to = it);
    }
}

fn weights(word: &Word) -> Scores {
    let title = f32::from(word.in_title);
    let all =
        saturate(word.in_prose as f32 + tune("codew", 1.0) * word.in_code as f32, tune("k3", 8.0))
            + tune("title", 4.0) * title;
    [all, title, saturate(word.in_prose as f32, tune("k3p", 8.0))]
}

fn add(scores: &mut [f32], weights: Scores, strength: f32) {
    scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * strength);
}
