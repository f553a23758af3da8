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
    (Signal::Words, [1.1, 1.0], [0.6, 0.9]),
    (Signal::TitleWords, [0.4, 2.0], [0.0, 0.0]),
    (Signal::NameWords, [0.4, 0.6], [0.7, 1.2]),
    (Signal::FolderWords, [0.9, 2.1], [0.0, 0.0]),
    (Signal::FileNameWords, [0.2, 0.2], [0.0, 0.0]),
    (Signal::BestChunk, [1.6, 3.4], [0.0, 0.0]),
    (Signal::BestLogic, [1.9, 1.7], [0.0, 0.0]),
    (Signal::Namesake, [2.0, 1.2], [0.0, 0.0]),
    (Signal::TellingWords, [0.0, 0.0], [3.4, 6.4]),
    (Signal::WordPairs, [0.7, 0.9], [0.0, 0.0]),
    (Signal::TitlePath, [3.3, 3.3], [0.0, 0.0]),
    (Signal::Path, [1.1, 1.2], [1.0, 0.9]),
    (Signal::ProseModule, [1.0, 0.7], [0.0, 0.0]),
    (Signal::Module, [0.1, 0.0], [0.0, 0.0]),
    (Signal::Frame, [0.3, 0.1], [0.5, 0.4]),
    (Signal::InnermostFrame, [1.7, 1.6], [0.6, 0.5]),
    (Signal::Diagnostic, [4.0, 4.0], [4.0, 4.0]),
    (Signal::DefinesInTitle, [1.8, 0.9], [0.7, 0.3]),
    (Signal::DefinesInProse, [1.4, 0.7], [0.4, 0.0]),
    (Signal::Defines, [0.2, 0.0], [1.0, 1.4]),
    (Signal::DefinesPlainWord, [0.2, 0.0], [0.6, 0.1]),
    (Signal::DefinesMember, [0.5, 0.0], [0.4, 0.8]),
    (Signal::Message, [2.3, 2.5], [1.5, 1.4]),
    (Signal::PastedLine, [2.0, 2.2], [1.4, 1.4]),
    (Signal::UnderTest, [7.0, 7.0], [4.0, 4.0]),
    (Signal::FailingTest, [7.0, 7.0], [6.0, 6.0]),
    (Signal::Imported, [2.0, 3.0], [0.0, 0.0]),
    (Signal::Beside, [0.2, 0.8], [0.0, 0.0]),
    (Signal::Changed, [2.0, 1.2], [0.0, 0.0]),
    (Signal::Recent, [1.2, 0.4], [0.0, 0.0]),
    (Signal::CoChanged, [0.7, 1.0], [0.0, 0.0]),
    (Signal::Logic, [1.5, 1.8], [1.9, 1.8]),
    (Signal::Base, [1.5, 1.4], [0.0, 0.0]),
    (Signal::NameCovered, [0.3, 0.0], [0.9, 0.5]),
    (Signal::Abbreviation, [0.4, 0.3], [0.8, 0.3]),
    (Signal::Coverage, [0.1, 0.0], [0.2, 0.0]),
    (Signal::Called, [0.5, 0.5], [0.4, 0.6]),
    (Signal::CalledByNamed, [1.5, 1.5], [2.0, 2.0]),
    (Signal::Calls, [0.0, 0.0], [0.3, 0.3]),
    (Signal::CommonFrame, [5.0, 5.0], [6.0, 6.0]),
    (Signal::PastCommit, [1.6, 0.5], [0.0, 0.0]),
    (Signal::PastWords, [1.2, 0.5], [0.0, 0.0]),
    (Signal::Size, [-0.4, -0.5], [1.6, -0.6]),
    (Signal::Adjacent, [0.0, 0.0], [0.0, 0.4]),
    (Signal::IsType, [0.0, 0.0], [0.0, -0.3]),
    (Signal::IsHead, [0.0, 0.0], [1.2, 0.9]),
    (Signal::IsInlineTest, [0.0, 0.0], [-0.7, -1.0]),
    (Signal::IsConstructor, [0.0, 0.0], [-0.5, 0.2]),
    (Signal::IsPrivate, [0.0, 0.0], [0.5, 0.6]),
    (Signal::IsFunction, [0.0, 0.0], [0.2, 4.4]),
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
