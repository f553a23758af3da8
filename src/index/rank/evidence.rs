//! The signals that speak for a file or for a chunk.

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
    /// The score of its best chunk, counting in full only for one with some logic in it.
    BestLogic,
    /// The task holds the file's whole name, and few files use that word.
    Namesake,
    /// BM25 of a chunk by the words that the rest of its file lacks.
    TellingWords,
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
    /// How much it branches: faults are in logic more often than in declarations.
    Logic,
    /// Always 1, so that a file's role counts even where the evidence is thin.
    Base,
    /// How much of its own name the task says.
    NameCovered,
    /// It is named by the start of a word of the task, as `param` for "parameter".
    Abbreviation,
    /// The share of the task's words that it holds, however long it is.
    Coverage,
    /// Likely code calls it.
    Called,
    /// A function that the task names calls it.
    CalledByNamed,
    /// It calls likely code.
    Calls,
    /// Many failures pass through it.
    CommonFrame,
    /// The title of one of its commits is like the task.
    PastCommit,
    /// The titles of all its commits are.
    PastWords,
    /// How many files import it. What many rely on is seldom at fault.
    Importers,
    /// It holds a name, option or quotation exactly as the task writes it.
    Verbatim,
    /// The task's words that it holds outside comments.
    CodeWords,
    /// How many lines it has outside comments.
    CodeLines,
    /// A commit with a title like the task wrote some of its lines.
    PastLines,
    Size,
    /// The chunk before or after it matches.
    Adjacent,
    IsType,
    /// The lines that open a file, with its imports.
    IsHead,
    IsInlineTest,
    IsConstructor,
    IsPrivate,
    IsFunction,
}

pub const SIGNALS: usize = Signal::IsFunction as usize + 1;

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
    pub fn weighed(&self, weights: &Self) -> f32 {
        self.0.iter().zip(&weights.0).map(|(strength, weight)| strength * weight).sum()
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
