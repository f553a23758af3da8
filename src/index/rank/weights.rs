//! What each signal adds to the log-odds of a file, and of a chunk within its file.
//!
//! A sentence and a full report are read differently, so each has its weights, and a task between
//! them gets a blend. `benchmarks/fit.py` writes the table.

use super::evidence::{SIGNALS, Signal, Signals};
use super::task::{Form, Task};

/// A task of up to this many different words is short.
const SHORT_WORDS: f32 = 15.0;
const LONG_WORDS: f32 = 60.0;

/// The weights for a file and then for a chunk, each in a short and in a long task.
pub const TABLE: [(Signal, [f32; 2], [f32; 2]); SIGNALS] = [
    (Signal::Words, [1.3, 0.0], [0.5, 0.5]),
    (Signal::TitleWords, [0.2, 2.5], [0.0, 0.0]),
    (Signal::NameWords, [0.4, 0.5], [0.8, 1.1]),
    (Signal::FolderWords, [1.1, 2.3], [0.0, 0.0]),
    (Signal::FileNameWords, [0.4, 0.1], [0.0, 0.0]),
    (Signal::BestChunk, [0.3, 4.0], [0.0, 0.0]),
    (Signal::BestLogic, [1.5, 1.4], [0.0, 0.0]),
    (Signal::Namesake, [2.3, 0.9], [0.0, 0.0]),
    (Signal::TellingWords, [0.0, 0.0], [2.7, 7.1]),
    (Signal::WordPairs, [0.7, 0.6], [0.3, 0.2]),
    (Signal::TitlePath, [3.6, 3.5], [0.0, 0.0]),
    (Signal::Path, [1.4, 1.5], [1.0, 0.7]),
    (Signal::ProseModule, [2.0, 0.2], [0.0, 0.0]),
    (Signal::Module, [0.4, 0.0], [0.0, 0.0]),
    (Signal::Frame, [0.6, 0.3], [0.6, 0.3]),
    (Signal::InnermostFrame, [2.2, 1.6], [0.7, 0.4]),
    (Signal::Diagnostic, [4.0, 4.0], [4.0, 4.0]),
    (Signal::DefinesInTitle, [2.6, 0.6], [0.3, 0.0]),
    (Signal::DefinesInProse, [2.4, 0.4], [0.6, 0.0]),
    (Signal::Defines, [0.4, 0.0], [0.0, 1.5]),
    (Signal::DefinesPlainWord, [0.1, 0.0], [0.4, 0.0]),
    (Signal::DefinesMember, [0.6, 0.0], [0.9, 0.6]),
    (Signal::Message, [1.8, 2.6], [1.3, 1.3]),
    (Signal::PastedLine, [2.1, 2.7], [1.7, 1.6]),
    (Signal::UnderTest, [7.0, 7.0], [4.0, 4.0]),
    (Signal::FailingTest, [7.0, 7.0], [6.0, 6.0]),
    (Signal::Imported, [2.7, 3.5], [0.0, 0.0]),
    (Signal::Beside, [0.5, 0.8], [0.0, 0.0]),
    (Signal::Changed, [2.0, 1.2], [0.0, 0.0]),
    (Signal::Recent, [1.2, 0.5], [0.0, 0.0]),
    (Signal::CoChanged, [0.2, 1.2], [0.0, 0.0]),
    (Signal::Logic, [1.4, 2.4], [1.5, 1.7]),
    (Signal::Base, [1.7, 1.6], [0.0, 0.0]),
    (Signal::NameCovered, [0.0, 0.0], [1.0, 0.3]),
    (Signal::Abbreviation, [0.7, 0.3], [1.1, 0.4]),
    (Signal::Coverage, [0.9, 0.0], [0.1, 0.0]),
    (Signal::Called, [0.3, 0.5], [0.4, 1.0]),
    (Signal::CalledByNamed, [1.5, 1.5], [2.0, 2.0]),
    (Signal::Calls, [0.0, 0.0], [0.0, 0.2]),
    (Signal::CommonFrame, [5.0, 5.0], [6.0, 6.0]),
    (Signal::PastCommit, [2.2, 0.6], [0.0, 0.0]),
    (Signal::PastWords, [0.8, 0.7], [0.0, 0.0]),
    (Signal::Importers, [-0.8, -0.1], [0.0, 0.0]),
    (Signal::Verbatim, [1.0, 1.0], [0.4, 0.8]),
    (Signal::CodeWords, [1.3, 0.0], [0.6, 0.0]),
    (Signal::CodeLines, [0.0, 0.0], [0.7, 0.0]),
    (Signal::PastLines, [0.0, 0.0], [1.7, 0.4]),
    (Signal::Size, [-0.4, -1.5], [1.2, -1.4]),
    (Signal::Adjacent, [0.0, 0.0], [0.3, 0.7]),
    (Signal::IsType, [0.0, 0.0], [-0.6, -1.0]),
    (Signal::IsHead, [0.0, 0.0], [0.9, 1.0]),
    (Signal::IsInlineTest, [0.0, 0.0], [-0.4, -1.0]),
    (Signal::IsConstructor, [0.0, 0.0], [-1.2, 0.3]),
    (Signal::IsPrivate, [0.0, 0.0], [0.7, 0.6]),
    (Signal::IsFunction, [0.0, 0.0], [0.1, 3.8]),
];

pub struct Weights {
    /// From 0 for a short task to 1 for a long one.
    pub length: f32,
    pub file: Signals,
    pub chunk: Signals,
}

impl Weights {
    pub fn of(task: &Task) -> Self {
        let words = task.terms.iter().filter(|word| word.form != Form::Joined).count() as f32;
        let length = ((words - SHORT_WORDS) / (LONG_WORDS - SHORT_WORDS)).clamp(0.0, 1.0);
        let blend = |[short, long]: [f32; 2]| short + (long - short) * length;
        let mut weights = Self { length, file: Signals::default(), chunk: Signals::default() };
        for (signal, file, chunk) in TABLE {
            weights.file[signal] = blend(file);
            weights.chunk[signal] = blend(chunk);
        }
        weights
    }
}
