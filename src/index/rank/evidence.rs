//! The signals that speak for a file or for a chunk, and what each is worth.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use super::Focus;
use crate::index::{self, ChunkId, FileId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// BM25 of the file, or of the chunk.
    Words,
    /// How many of the title's words it holds at all.
    TitleWords,
    /// The words in the names that a file defines, or in the name of a chunk's class.
    NameWords,
    FolderWords,
    FileNameWords,
    BestChunk,
    /// BM25 by the words that its rivals lack.
    TellingWords,
    TellingChunk,
    WordPairs,
    TitlePath,
    Path,
    ProseModule,
    Module,
    Frame,
    InnermostFrame,
    /// A compiler points at it.
    Diagnostic,
    DefinesInTitle,
    DefinesInProse,
    Defines,
    DefinesPlainWord,
    /// It defines the `b` of an `A.b`.
    DefinesMember,
    Message,
    PastedLine,
    UnderTest,
    FailingTest,
    Imported,
    Beside,
    Changed,
    Recent,
    CoChanged,
    Size,
    /// How much it branches: faults are in logic more often than in declarations.
    Logic,
    /// Always 1, so that a file's role counts even where the evidence is thin.
    Base,
    IsPrivate,
    IsFunction,
}

pub const SIGNALS: usize = Signal::IsFunction as usize + 1;

/// What a signal adds to the log-odds of a file, and of a chunk within its file.
pub const WEIGHTS: [(Signal, f32, f32); SIGNALS] = [
    (Signal::Words, 1.0, 1.5),
    (Signal::TitleWords, 0.7, 0.0),
    (Signal::NameWords, 0.7, 1.0),
    (Signal::FolderWords, 1.5, 0.0),
    (Signal::FileNameWords, 1.0, 0.0),
    (Signal::BestChunk, 3.5, 0.0),
    (Signal::TellingWords, 1.5, 4.0),
    (Signal::TellingChunk, 1.2, 0.0),
    (Signal::WordPairs, 1.0, 0.0),
    (Signal::TitlePath, 4.0, 0.0),
    (Signal::Path, 2.0, 1.0),
    (Signal::ProseModule, 1.2, 0.0),
    (Signal::Module, 0.2, 0.0),
    (Signal::Frame, 0.3, 0.4),
    (Signal::InnermostFrame, 2.0, 1.0),
    (Signal::Diagnostic, 4.0, 4.0),
    (Signal::DefinesInTitle, 1.0, 0.3),
    (Signal::DefinesInProse, 0.6, 0.2),
    (Signal::Defines, 0.1, 0.6),
    (Signal::DefinesPlainWord, 0.1, 0.1),
    (Signal::DefinesMember, 0.2, 1.0),
    (Signal::Message, 2.5, 1.2),
    (Signal::PastedLine, 1.2, 1.2),
    (Signal::UnderTest, 5.0, 4.0),
    (Signal::FailingTest, 5.0, 6.0),
    (Signal::Imported, 2.0, 0.0),
    (Signal::Beside, 1.5, 0.0),
    (Signal::Changed, 1.2, 0.0),
    (Signal::Recent, 0.4, 0.0),
    (Signal::CoChanged, 1.0, 0.0),
    (Signal::Size, 1.5, 2.0),
    (Signal::Logic, 2.0, 2.5),
    (Signal::Base, 2.0, 0.0),
    (Signal::IsPrivate, 0.0, 0.4),
    (Signal::IsFunction, 0.0, 3.0),
];

impl Signal {
    pub fn file_weight(self) -> f32 {
        WEIGHTS[self as usize].1
    }
}

/// The strength of each signal, mostly from 0 to 1.
#[derive(Clone, Copy)]
pub struct Signals(pub [f32; SIGNALS]);

impl Default for Signals {
    fn default() -> Self {
        Self([0.0; SIGNALS])
    }
}

impl Index<Signal> for Signals {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        &self.0[signal as usize]
    }
}

impl IndexMut<Signal> for Signals {
    fn index_mut(&mut self, signal: Signal) -> &mut f32 {
        &mut self.0[signal as usize]
    }
}

impl Signals {
    pub fn file_score(&self) -> f32 {
        WEIGHTS.iter().map(|&(signal, weight, _)| self[signal] * weight).sum()
    }

    pub fn chunk_score(&self) -> f32 {
        WEIGHTS.iter().map(|&(signal, _, weight)| self[signal] * weight).sum()
    }

    /// Two clues for one signal count for more than either, and never for more than 1.
    pub fn add(&mut self, signal: Signal, strength: f32) {
        self[signal] += (1.0 - self[signal]) * strength.min(1.0);
    }
}

/// The signals that few files have, with the words that explain them.
#[derive(Default)]
pub struct Evidence {
    pub files: HashMap<FileId, Signals>,
    pub chunks: HashMap<ChunkId, Signals>,
    pub notes: Vec<Note>,
    /// The words that a file shares with the task, each with what it is worth.
    pub words: HashMap<FileId, Vec<(f32, String)>>,
}

pub struct Note {
    pub file: FileId,
    pub signal: Signal,
    pub strength: f32,
    pub detail: String,
}

impl Evidence {
    pub fn for_file(&mut self, file: FileId, signal: Signal, strength: f32, detail: &str) {
        self.files.entry(file).or_default().add(signal, strength);
        self.notes.push(Note { file, signal, strength, detail: detail.to_owned() });
    }

    pub fn for_chunk(&mut self, chunk: ChunkId, signal: Signal, strength: f32) {
        self.chunks.entry(chunk).or_default().add(signal, strength);
    }

    /// Records scores as shares of the best one.
    pub fn scaled(
        &mut self,
        index: &index::Index,
        focus: &Focus,
        signal: Signal,
        scores: Vec<(FileId, f32)>,
    ) {
        let weighted =
            scores.iter().map(|&(file, score)| score * focus.share(index.file(file).role));
        let best = weighted.fold(1e-6, f32::max);
        scores
            .into_iter()
            .for_each(|(file, score)| self.files.entry(file).or_default()[signal] = score / best);
    }

    pub fn has(&self, file: FileId, signal: Signal) -> bool {
        self.files.get(&file).is_some_and(|signals| signals[signal] > 0.0)
    }
}
