//! The answer to a task.

use std::fmt;

use serde::Serialize;

use crate::index::chunk::Chunk;
use crate::index::words::Term;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Ranking {
    /// Best first.
    pub files: Vec<RankedFile>,
    /// No file stands out.
    pub unsure: bool,
    /// A pack adds no other file, even where the whole project would fit.
    #[serde(skip)]
    pub exact: bool,
    /// A test to take as a pattern for a new one.
    #[serde(skip)]
    pub example: Option<RankedFile>,
    /// The files with uncommitted changes, among those that were written last.
    #[serde(skip)]
    pub changed: Vec<String>,
    /// The task's terms, each with what it is worth.
    #[serde(skip)]
    pub(crate) terms: Vec<(Term, f32)>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RankedFile {
    pub path: String,
    pub score: f32,
    pub reasons: Vec<String>,
    /// Best first.
    pub symbols: Vec<Symbol>,
    /// A person or a model chose it, so it is packed whatever its score.
    #[serde(skip)]
    pub pinned: bool,
    /// The task points at it or at something in it, and does not merely share words with it.
    #[serde(skip)]
    pub is_named: bool,
    /// The parts worth showing, best first, each with its chance of being the place to change.
    #[serde(skip)]
    pub(crate) spans: Vec<(Chunk, f32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Symbol {
    pub name: String,
    pub start_line: u32,
    pub end_line: u32,
}

impl From<&Chunk> for Symbol {
    fn from(chunk: &Chunk) -> Self {
        Self { name: chunk.name.clone(), start_line: chunk.start_line, end_line: chunk.end_line }
    }
}

impl RankedFile {
    /// The parts worth showing, best first. A run of lines has no name.
    pub fn spans(&self) -> impl Iterator<Item = Symbol> {
        self.spans.iter().map(|(chunk, _)| chunk.into())
    }
}

impl Ranking {
    pub fn put_first(&mut self, file: RankedFile) {
        self.files.retain(|other| other.path != file.path);
        self.files.insert(0, file);
    }

    /// Drops the last files that are not pinned.
    pub fn shorten_to(&mut self, limit: usize) {
        let mut room = self.files.iter().filter(|file| file.pinned).count()..limit;
        self.files.retain(|file| file.pinned || room.next().is_some());
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, file) in (1..).zip(&self.files) {
            writeln!(f, "{number:>2}. {}: {}", file.path, file.reasons.join("; "))?;
            for symbol in &file.symbols {
                writeln!(f, "      {} ({}-{})", symbol.name, symbol.start_line, symbol.end_line)?;
            }
        }
        Ok(())
    }
}
