//! Ranks files, and the symbols in them, for a task.
//!
//! Every file is scored from the stored index alone; only the leaders are then read. A score is a
//! weighted sum of signals and acts as log-odds, which is how the ranking knows when it is unsure.

mod calls;
mod clues;
mod code_lines;
mod commonplace;
mod evidence;
mod example;
mod failing;
mod focus;
mod lexical;
mod neighbours;
mod past_lines;
mod places;
mod ranking;
mod reading;
mod reasons;
mod repository;
mod scan;
mod signals_report;
mod spanish;
mod task;
mod weights;

pub use ranking::{RankedFile, Ranking, Symbol};
pub use scan::{Census, scan};
pub use spanish::english_for;

use super::activity::Activity;
use super::chunk::{Chunk, Shape};
use super::{ChunkId, FileId, Index, Role, source};
use calls::Start;
use evidence::{Evidence, Signal, Signals};
use focus::Focus;
use lexical::Lexical;
use task::Task;
use weights::Weights;

/// How many files are compared with each other, and how many of those are read.
const SHORTLIST: usize = 80;
const LEADERS: usize = 30;
/// The likeliest symbols across all files are listed; a file after them gets only its best one.
const LISTED_SYMBOLS: usize = 10;
/// Flattens the early scores, so that more files than the first get to vouch for others.
const SOFTENING: f32 = 1.5;
/// The history of lines is read for this many files.
const DATED_FILES: usize = 3;
const SPANS_PER_FILE: usize = 60;
/// Calls are followed from this many chunks of this many files.
const FOLLOWED_CHUNKS: usize = 6;
const FOLLOWED_FILES: usize = 5;
/// A function of up to this many branches only passes the work on.
const WRAPPER_BRANCHES: u32 = 1;
/// What the task names, and what that calls, is needed to understand it even where the change lies
/// elsewhere. So it counts as at least this likely.
const NEEDED: [(Signal, f32); 3] =
    [(Signal::DefinesMember, 0.05), (Signal::CalledByNamed, 0.04), (Signal::Called, 0.02)];
/// Below this chance that one of the first three files is right, the ranking is unsure.
const SURE: f32 = 0.35;

impl Index {
    /// The files that the task names, and the best others up to `limit` in all.
    pub fn rank(&self, task: &str, limit: usize) -> Ranking {
        let task = Task::read(task);
        let (mut scorer, activity) =
            rayon::join(|| Scorer::new(self, &task), || Activity::read(self));
        let scored = scorer.narrow(&task, &activity, limit.max(SHORTLIST));
        let chances = chances(scored.iter().map(|&(_, score)| score));
        let unsure = chances.iter().take(3).sum::<f32>() < SURE;
        let outside = places::outside_the_index(self, &task);
        let is_named = |file| scorer.named.contains(&file);
        let mut room = outside.len() + scored.iter().filter(|it| is_named(it.0)).count()..limit;
        let chosen =
            scored.iter().zip(chances).filter(|(it, _)| is_named(it.0) || room.next().is_some());

        let files = chosen.map(|(&(file, score), chance)| RankedFile {
            path: self.path(file).to_owned(),
            score: (score * 100.0).round() / 100.0,
            reasons: reasons::explain(&scorer.evidence, &scorer.weights, file),
            symbols: Vec::new(),
            pinned: is_named(file),
            is_named: is_named(file) || scorer.is_pointed_at(file),
            spans: scorer.spans(file, chance),
        });
        let mut files: Vec<RankedFile> = files.collect();
        list_symbols(&mut files);
        files
            .extend(outside.into_iter().filter_map(|path| self.pin("", path, "named in the task")));
        let unsure = unsure && !files.iter().any(|file| file.pinned);
        let terms = scorer.lexical.words.iter().map(|it| (it.term, it.weight * it.chunk_rarity));
        Ranking {
            example: files.first().and_then(|leader| scorer.example(leader)),
            changed: activity.changed.iter().map(|&file| self.path(file).to_owned()).collect(),
            terms: terms.collect(),
            files,
            unsure,
            exact: false,
        }
    }

    /// A file that someone chose, with the parts of it that suit `task`. `None` when `path` is no
    /// text file of the project, or is secret.
    pub fn pin(&self, task: &str, path: &str, reason: &str) -> Option<RankedFile> {
        source::decode(path, &self.bytes_at(path)?)?;
        let spans = self.find(path).map(|file| {
            let mut scorer = Scorer::new(self, &Task::read(task));
            scorer.lexical.contrast(self, &[file], &mut scorer.evidence);
            scorer.spans(file, 1.0)
        });
        let (path, reasons) = (path.to_owned(), vec![reason.to_owned()]);
        let mut file = RankedFile {
            path,
            reasons,
            pinned: true,
            is_named: true,
            spans: spans.unwrap_or_default(),
            ..RankedFile::default()
        };
        list_symbols(std::slice::from_mut(&mut file));
        Some(file)
    }

    /// Whether a ranking could hold this path.
    pub fn offers(&self, path: &str) -> bool {
        self.find(path).is_some_and(|file| self.in_scope(file))
    }

    /// Paths for a model to choose from: the best for `task`, then the largest source files.
    pub fn candidates(&self, task: &str, count: usize) -> Vec<&str> {
        let in_scope = || (0..self.files.len() as FileId).filter(|&file| self.in_scope(file));
        let best = Scorer::new(self, &Task::read(task)).best(in_scope(), count.div_ceil(2));
        let best: Vec<FileId> = best.into_iter().map(|(file, _)| file).collect();
        let mut rest: Vec<FileId> = in_scope().filter(|file| !best.contains(file)).collect();
        rest.sort_by_key(|&it| {
            (self.file(it).role != Role::Source, std::cmp::Reverse(self.file(it).length))
        });
        best.into_iter().chain(rest).take(count).map(|file| self.path(file)).collect()
    }
}

struct Scorer<'a> {
    index: &'a Index,
    focus: Focus,
    weights: Weights,
    lexical: Lexical<'a>,
    evidence: Evidence,
    named: Vec<FileId>,
    has_failures: bool,
}

impl<'a> Scorer<'a> {
    fn new(index: &'a Index, task: &Task<'a>) -> Self {
        let focus = Focus::of(task);
        let gather = || {
            let mut evidence = Evidence::default();
            let places = places::find(index, task, &mut evidence);
            clues::defined_names(index, task, &focus, &mut evidence);
            clues::messages(index, task, &mut evidence);
            clues::abbreviations(index, task, &mut evidence);
            failing::follow(index, task, &places.frames, &focus, &mut evidence);
            (evidence, places.named)
        };
        let (lexical, (evidence, named)) =
            rayon::join(|| Lexical::score(index, task, &focus), gather);
        let has_failures = evidence.notes.iter().any(|note| note.signal == Signal::FailingTest);
        Self { index, focus, weights: Weights::of(task), lexical, evidence, named, has_failures }
    }

    /// Takes a closer look at the `count` best files, and returns them in their final order.
    fn narrow(&mut self, task: &Task, activity: &Activity, count: usize) -> Vec<(FileId, f32)> {
        let index = self.index;
        repository::changes(activity, &mut self.evidence);
        let everything = (0..index.files.len() as FileId)
            .filter(|it| index.in_scope(*it) || self.named.contains(it));
        let ids = |scored: &[(FileId, f32)]| scored.iter().map(|it| it.0).collect::<Vec<_>>();
        let shortlist = ids(&self.best(everything, count));
        self.lexical.contrast(index, &shortlist, &mut self.evidence);
        shortlist.iter().for_each(|&it| self.lexical.look_closer(index, it, &mut self.evidence));
        let likeness =
            repository::past(index, activity, &self.lexical, &shortlist, &mut self.evidence);

        let scored = self.best(shortlist.into_iter(), usize::MAX);
        let mut shortlist = ids(&scored);
        let leaders = &shortlist[..shortlist.len().min(LEADERS)];
        reading::look(index, task, &self.focus, &self.lexical, leaders, &mut self.evidence);
        let softened = chances(scored.iter().map(|it| it.1 / SOFTENING));
        let likely: Vec<_> = shortlist.iter().copied().zip(softened).collect();
        neighbours::vouch(index, &likely, &mut self.evidence);
        if let Some(&leader) = shortlist.first() {
            shortlist.extend(repository::companions(index, activity, leader, &mut self.evidence));
        }
        shortlist.extend(self.follow_calls(&likely).into_iter().filter(|&it| index.in_scope(it)));
        shortlist.sort_unstable();
        shortlist.dedup();
        let scored = self.best(shortlist.into_iter(), usize::MAX);
        let leaders = ids(&scored[..scored.len().min(DATED_FILES)]);
        past_lines::credit(index, activity, &likeness, &leaders, &mut self.evidence);
        scored
    }

    /// Returns the files that the likeliest functions call into.
    fn follow_calls(&mut self, likely: &[(FileId, f32)]) -> Vec<FileId> {
        let index = self.index;
        let mut starts = Vec::new();
        let mut named = Vec::new();
        for &(file, file_chance) in likely.iter().take(FOLLOWED_FILES) {
            let chunks = self.chunk_signals(file);
            let chances = chances(chunks.iter().map(|it| it.2.weighed(&self.weights.chunk)));
            for ((id, chunk, signals), chance) in chunks.into_iter().zip(chances) {
                if chunk.shape != Shape::Function {
                    continue;
                }
                let naming =
                    [Signal::DefinesInTitle, Signal::DefinesInProse, Signal::DefinesMember];
                let strength = naming.map(|it| signals[it]).into_iter().fold(0.0, f32::max);
                if strength >= 0.5 {
                    named.push(Start { file, id, chunk: chunk.clone(), strength });
                }
                starts.push(Start { file, id, chunk, strength: (chance * file_chance).sqrt() });
            }
        }
        let strongest = |mut starts: Vec<Start>| {
            starts.sort_by(|a, b| b.strength.total_cmp(&a.strength));
            starts.into_iter().take(FOLLOWED_CHUNKS)
        };
        let mut files: Vec<FileId> = Vec::new();
        for start in strongest(starts) {
            let called = calls::credit_callees(
                index,
                &self.focus,
                &start,
                Signal::Called,
                &mut self.evidence,
            );
            files.extend(called.iter().filter(|it| it.strength > 0.3).map(|it| it.file));
            calls::credit_callers(index, &start, &mut self.evidence);
        }
        let mut follow = |start: &Start| {
            let signal = Signal::CalledByNamed;
            calls::credit_callees(index, &self.focus, start, signal, &mut self.evidence)
        };
        let mut reached: Vec<Start> = strongest(named).flat_map(|start| follow(&start)).collect();
        files.extend(reached.iter().map(|callee| callee.file));
        reached.retain(|callee| callee.chunk.branches <= WRAPPER_BRANCHES && callee.strength > 0.5);
        let further = strongest(reached).flat_map(|wrapper| follow(&wrapper));
        further.map(|callee| callee.file).chain(files).collect()
    }

    /// `None` when nothing speaks for the file.
    fn signals(&self, file: FileId) -> Option<Signals> {
        let mut signals = self.evidence.files.get(&file).copied().unwrap_or_default();
        self.lexical.fill_file(file, &mut signals);
        if signals.0.iter().all(|&strength| strength == 0.0) {
            return None;
        }
        let file = self.index.file(file);
        signals[Signal::Size] = (file.length as f32 / 100.0).ln_1p() / 5.0;
        signals[Signal::Logic] =
            (file.branches as f32 * 30.0 / (file.length as f32 + 100.0)).min(1.0);
        signals[Signal::Base] = 1.0;
        Some(signals)
    }

    fn share(&self, file: FileId) -> f32 {
        let share = self.focus.share(self.index.file(file).role);
        let is_pointed_at =
            self.named.contains(&file) || self.evidence.has(file, Signal::FailingTest);
        // A failure's output is full of words that every other test shares.
        let is_other_test = self.has_failures && self.index.file(file).role == Role::Test;
        if is_pointed_at {
            share.max(0.75)
        } else if is_other_test {
            share * 0.3
        } else {
            share
        }
    }

    fn is_pointed_at(&self, file: FileId) -> bool {
        const POINTERS: [Signal; 10] = [
            Signal::TitlePath,
            Signal::ProseModule,
            Signal::Frame,
            Signal::DefinesInTitle,
            Signal::DefinesInProse,
            Signal::DefinesMember,
            Signal::Message,
            Signal::PastedLine,
            Signal::UnderTest,
            Signal::FailingTest,
        ];
        let signals = self.evidence.files.get(&file).copied().unwrap_or_default();
        // "Reset the password" names `reset_password`, where one word alone would not.
        let is_spelt_out = |(id, chunk): (_, Chunk)| {
            self.lexical.chunk(id) > 0.3 && self.lexical.covers(chunk.own_name()) > 0.75
        };
        POINTERS.iter().any(|&signal| signals[signal] >= 0.3)
            || self.index.file(file).role == Role::Source
                && self.index.chunks(file).any(is_spelt_out)
    }

    fn score(&self, file: FileId) -> Option<f32> {
        Some(self.signals(file)?.weighed(&self.weights.file) * self.share(file))
    }

    /// The `count` best of `files` and any that the task names, best first.
    fn best(&self, files: impl Iterator<Item = FileId>, count: usize) -> Vec<(FileId, f32)> {
        let mut scored: Vec<_> = files.filter_map(|file| Some((file, self.score(file)?))).collect();
        let order = |a: &(FileId, f32), b: &(FileId, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if count < scored.len() {
            scored.select_nth_unstable_by(count, order);
            let rest = scored.split_off(count);
            scored.extend(rest.into_iter().filter(|(file, _)| self.named.contains(file)));
        }
        scored.sort_unstable_by(order);
        scored
    }

    fn chunk_signals(&self, file: FileId) -> Vec<(ChunkId, Chunk, Signals)> {
        let all = &self.index.file(file).chunks;
        let telling = |id: ChunkId| {
            let signals = self.evidence.chunks.get(&id).filter(|_| all.contains(&id));
            signals.map_or(0.0, |signals| signals[Signal::TellingWords])
        };
        let chunks: Vec<_> = self.index.chunks(file).collect();
        let definitions = chunks.iter().filter(|(_, chunk)| chunk.shape != Shape::Lines);
        let first = definitions.map(|(_, chunk)| chunk.start_line).min();
        let describe = |(id, chunk): (_, Chunk)| {
            let mut signals = self.evidence.chunks.get(&id).copied().unwrap_or_default();
            let name = chunk.own_name();
            signals[Signal::Words] = self.lexical.chunk(id);
            signals[Signal::Logic] = chunk.logic();
            if signals[Signal::Words] > 0.0 && !name.is_empty() {
                signals[Signal::NameCovered] = self.lexical.covers(name);
            }
            signals[Signal::Adjacent] = telling(id.wrapping_sub(1)).max(telling(id + 1)).powi(2);
            signals[Signal::Size] = (self.index.chunk_length(file, id) as f32 / 10.0).ln_1p() / 5.0;
            signals[Signal::IsPrivate] = f32::from(name.starts_with('_'));
            signals[Signal::IsFunction] = f32::from(chunk.is_code());
            signals[Signal::IsType] = f32::from(chunk.shape == Shape::Type);
            signals[Signal::IsHead] =
                f32::from(chunk.shape == Shape::Lines && Some(chunk.start_line) < first);
            signals[Signal::IsInlineTest] = f32::from(chunk.is_of_inline_tests());
            signals[Signal::IsConstructor] = f32::from(
                matches!(name, "__init__" | "new" | "constructor" | "initialize")
                    || chunk.name.rsplit('.').nth(1) == Some(name),
            );
            (id, chunk, signals)
        };
        chunks.into_iter().map(describe).collect()
    }

    fn spans(&self, file: FileId, file_chance: f32) -> Vec<(Chunk, f32)> {
        // A failing test outshines the code in its own file, so the two are weighed apart.
        let holds_both = self.evidence.has(file, Signal::FailingTest)
            && self.index.file(file).role != Role::Test;
        let (tests, code): (Vec<_>, Vec<_>) = self
            .chunk_signals(file)
            .into_iter()
            .partition(|(_, chunk, _)| holds_both && chunk.is_of_inline_tests());
        let mut spans: Vec<(Chunk, f32)> = Vec::new();
        for chunks in [code, tests] {
            let chances = chances(chunks.iter().map(|it| it.2.weighed(&self.weights.chunk)));
            let weighed = chunks.into_iter().zip(chances);
            spans.extend(weighed.map(|((_, chunk, signals), chance)| {
                let least = NEEDED.map(|(signal, worth)| worth * signals[signal].powi(2));
                (chunk, least.into_iter().fold(chance * file_chance, f32::max))
            }));
        }
        spans.sort_by(|a, b| b.1.total_cmp(&a.1));
        spans.truncate(SPANS_PER_FILE);
        spans
    }
}

/// Turns log-odds into chances that add up to 1.
fn chances(scores: impl Iterator<Item = f32> + Clone) -> Vec<f32> {
    let best = scores.clone().fold(f32::MIN, f32::max);
    let total: f32 = scores.clone().map(|score| (score - best).exp()).sum();
    scores.map(|score| (score - best).exp() / total).collect()
}

fn list_symbols(files: &mut [RankedFile]) {
    fn named(file: &RankedFile) -> impl Iterator<Item = &(Chunk, f32)> {
        file.spans.iter().filter(|(chunk, _)| !chunk.name.is_empty())
    }
    let mut all: Vec<(f32, usize)> = Vec::new();
    for (position, file) in files.iter().enumerate() {
        all.extend(named(file).map(|&(_, chance)| (chance, position)));
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.truncate(LISTED_SYMBOLS);
    let last = all.iter().map(|it| it.1).max().unwrap_or(0);
    for (position, file) in files.iter_mut().enumerate() {
        let least = usize::from(position > last || file.pinned);
        let count = all.iter().filter(|it| it.1 == position).count().max(least);
        file.symbols = named(file).take(count).map(|(chunk, _)| chunk.into()).collect();
    }
}
