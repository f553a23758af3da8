//! How one file appears in a pack.

use std::fmt::Write;

use super::PackedFile;
use crate::index::chunk::{Chunk, Shape};
use crate::index::{FileId, Index, RankedFile, source};
use crate::platform::text::Cut;
use crate::provider::least_tokens;
use crate::workspace::ContentHash;

const MAX_LISTED_LINE_BYTES: usize = 140;

/// One file, and which of its lines are shown so far.
pub struct Sheet {
    /// `None` for a file that the index leaves out.
    pub file: Option<FileId>,
    pub ranked: RankedFile,
    pub hash: ContentHash,
    pub lines: Vec<String>,
    pub shown: Vec<bool>,
    /// Lines that stand for a definition whose body is left out.
    pub outline: Vec<usize>,
    pub cost: u64,
    /// The whole file costs no less, which spares rendering one that cannot fit.
    pub least_whole_cost: u64,
}

impl Sheet {
    pub fn read(index: &Index, ranked: RankedFile) -> Option<Self> {
        let bytes = index.bytes_at(&ranked.path)?;
        let text = source::decode(&bytes)?;
        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let rendered = lines.iter().map(|line| line.len() + 1).sum();
        Some(Self {
            file: index.find(&ranked.path),
            ranked,
            hash: ContentHash::of(&bytes),
            shown: vec![false; lines.len()],
            lines,
            outline: Vec::new(),
            cost: 0,
            least_whole_cost: least_tokens(rendered),
        })
    }

    /// The lines of a chunk, counted from 0. A long type is shown by its head alone.
    pub fn extent(&self, chunk: &Chunk) -> std::ops::Range<usize> {
        const TYPE_HEAD_LINES: usize = 40;
        let end = self.lines.len().min(chunk.end_line as usize);
        let start = (chunk.start_line as usize).saturating_sub(1).min(end);
        let is_long_type = chunk.shape == Shape::Type && end - start > 2 * TYPE_HEAD_LINES;
        start..if is_long_type { start + TYPE_HEAD_LINES } else { end }
    }

    pub fn is_whole(&self) -> bool {
        self.shown.iter().all(|&shown| shown)
    }

    pub fn render(&self) -> String {
        let (path, total) = (&self.ranked.path, self.lines.len());
        if total == 0 {
            return format!("==> {path} (empty) <==\n\n");
        }
        let mut text = String::new();
        let mut next = 0;
        while let Some(start) = (next..total).find(|&line| self.shown[line]) {
            // Two spans with only blank lines between them read better as one.
            let stop =
                (start..total).find(|&it| !self.shown[it] && !self.lines[it].trim().is_empty());
            next = (start..stop.unwrap_or(total)).rfind(|&it| self.shown[it]).unwrap_or(start) + 1;
            _ = writeln!(text, "==> {path} (lines {}-{next} of {total}) <==", start + 1);
            self.lines[start..next].iter().for_each(|line| _ = writeln!(text, "{line}"));
        }
        let mut outline: Vec<usize> =
            self.outline.iter().copied().filter(|&it| !self.shown[it]).collect();
        outline.sort_unstable();
        if !outline.is_empty() {
            _ = writeln!(text, "==> {path} (outline) <==");
        }
        outline
            .into_iter()
            .for_each(|it| _ = writeln!(text, "{}: {}", it + 1, clip(&self.lines[it])));
        text + "\n"
    }

    pub fn packed(self) -> PackedFile {
        PackedFile {
            whole: self.is_whole(),
            path: self.ranked.path,
            hash: self.hash,
            reasons: self.ranked.reasons,
        }
    }
}

pub fn clip(line: &str) -> &str {
    line.first_bytes(MAX_LISTED_LINE_BYTES)
}
