//! The signals that speak for a file or for a chunk, and what each is worth.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use crate::index::{ChunkId, FileId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Words,
    TitleWords,
    ProseWords,
    NameWords,
    TitleNameWords,
    PathWords,
    TitlePathWords,
    BestChunk,
    SecondChunk,
    BestTitleChunk,
    BestProseChunk,
    Path,
    Module,
    ProseModule,
    Frame,
    InnermostFrame,
    Defines,
    DefinesInProse,
    DefinesInTitle,
    DefinesPlainWord,
    DefinesMember,
    Message,
    PastedLine,
    UnderTest,
    FailingTest,
    Changed,
    Recent,
    CoChanged,
    Size,
    IsFunction,
}

pub const SIGNALS: usize = Signal::IsFunction as usize + 1;

/// What a signal adds to the log-odds of a file, and of a chunk within its file.
pub const WEIGHTS: [(Signal, f32, f32); SIGNALS] = [
    (Signal::Words, 3.0, 5.0),
    (Signal::TitleWords, 0.5, 0.5),
    (Signal::ProseWords, 0.0, 0.0),
    (Signal::NameWords, 0.5, 0.5),
    (Signal::TitleNameWords, 0.0, 0.0),
    (Signal::PathWords, 1.0, 0.0),
    (Signal::TitlePathWords, 0.0, 0.0),
    (Signal::BestChunk, 3.0, 0.0),
    (Signal::SecondChunk, 1.5, 0.0),
    (Signal::BestTitleChunk, 0.0, 0.0),
    (Signal::BestProseChunk, 0.0, 0.0),
    (Signal::Path, 3.0, 1.0),
    (Signal::Module, 1.0, 0.0),
    (Signal::ProseModule, 1.0, 0.0),
    (Signal::Frame, 0.7, 1.0),
    (Signal::InnermostFrame, 1.0, 1.0),
    (Signal::Defines, 0.5, 0.5),
    (Signal::DefinesInProse, 0.5, 0.5),
    (Signal::DefinesInTitle, 0.5, 0.5),
    (Signal::DefinesPlainWord, 0.3, 0.3),
    (Signal::DefinesMember, 0.5, 1.0),
    (Signal::Message, 2.0, 1.0),
    (Signal::PastedLine, 1.5, 1.0),
    (Signal::UnderTest, 5.0, 4.0),
    (Signal::FailingTest, 5.0, 6.0),
    (Signal::Changed, 1.2, 0.0),
    (Signal::Recent, 0.4, 0.0),
    (Signal::CoChanged, 1.0, 0.0),
    (Signal::Size, 0.0, 1.0),
    (Signal::IsFunction, 0.0, 1.5),
];

impl Signal {
    pub fn file_weight(self) -> f32 {
        WEIGHTS[self as usize].1
    }
}

/// The strength of each signal, mostly from 0 to 1.
#[derive(Clone, Copy, Default)]
pub struct Signals(pub [f32; SIGNALS]);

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

    pub fn has(&self, file: FileId, signal: Signal) -> bool {
        self.files.get(&file).is_some_and(|signals| signals[signal] > 0.0)
    }
}
