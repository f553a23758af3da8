//! How one file appears in a pack. Lines count from 0.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use super::PackedFile;
use crate::index::chunk::{Chunk, Shape, is_remark};
use crate::index::{FileId, Index, Language, RankedFile, source, store};
use crate::provider::least_tokens;
use crate::workspace::ContentHash;

const MAX_SIGNATURE_LINES: usize = 20;
/// A gap of up to this size costs no more than the header after it.
const BRIDGED_BYTES: usize = 40;

/// One file, and which of its lines are shown so far.
pub struct Sheet {
    /// `None` for a file that the index leaves out.
    pub file: Option<FileId>,
    pub ranked: RankedFile,
    pub hash: ContentHash,
    pub lines: Vec<String>,
    /// Whether each line is blank or a comment.
    pub is_prose: Vec<bool>,
    /// In the order of their first lines.
    pub chunks: Vec<Chunk>,
    pub shown: Vec<bool>,
    /// Definitions that are only named.
    pub outline: Vec<Chunk>,
    pub cost: u64,
    /// The whole file costs no less, which spares rendering one that cannot fit.
    pub least_whole_cost: u64,
}

impl Sheet {
    pub fn read(index: &Index, ranked: RankedFile) -> Option<Self> {
        let bytes = index.bytes_at(&ranked.path)?;
        let text = source::decode(&ranked.path, &bytes)?;
        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let rendered = lines.iter().map(|line| line.len() + 1).sum();
        let file = index.find(&ranked.path);
        let is_prose = match Language::of(Path::new(&ranked.path), &text) {
            Some(_) => prose(&lines),
            None => vec![false; lines.len()],
        };
        let chunks = file.into_iter().flat_map(|file| index.chunks(file));
        let mut chunks: Vec<Chunk> = chunks.map(|(_, chunk)| chunk).collect();
        chunks.sort_by_key(|chunk| chunk.start_line);
        Some(Self {
            file,
            ranked,
            hash: ContentHash::of(&bytes),
            shown: vec![false; lines.len()],
            is_prose,
            lines,
            chunks,
            outline: Vec::new(),
            cost: 0,
            least_whole_cost: least_tokens(rendered),
        })
    }

    pub fn extent(&self, chunk: &Chunk) -> Range<usize> {
        let end = self.lines.len().min(chunk.end_line as usize);
        (chunk.start_line as usize).saturating_sub(1).min(end)..end
    }

    /// The stretches of a chunk between the chunks inside it, without blank lines at their ends.
    pub fn own_runs(&self, chunk: &Chunk) -> Vec<Range<usize>> {
        let whole = self.extent(chunk);
        let inner = self.chunks.iter().map(|other| self.extent(other));
        let inner = inner.filter(|it| whole.contains(&it.start) && it.len() < whole.len());
        let mut runs = Vec::new();
        let mut start = whole.start;
        for gap in inner.chain(std::iter::once(whole.end..whole.end)) {
            let mut worded = (start..gap.start).filter(|&at| !self.lines[at].trim().is_empty());
            if let Some(first) = worded.next() {
                runs.push(first..worded.next_back().unwrap_or(first) + 1);
            }
            start = start.max(gap.end);
        }
        runs
    }

    /// From the line of a definition's name to the one that closes its parameters.
    pub fn signature(&self, chunk: &Chunk) -> Range<usize> {
        let end = self.extent(chunk).end;
        let start = (chunk.name_line as usize).saturating_sub(1).min(end);
        let mut depth = 0;
        let last = (start..end).take(MAX_SIGNATURE_LINES).find(|&at| {
            let count = |bracket| self.lines[at].matches(bracket).count() as isize;
            depth += count('(') - count(')');
            depth <= 0 || self.lines[at].trim_end().ends_with(") {")
        });
        start..end.min(last.unwrap_or(start) + 1)
    }

    /// Shows `lines`, and the signatures of the definitions around them.
    pub fn show(&mut self, lines: Range<usize>) {
        let named = self.chunks.iter().filter(|chunk| chunk.shape != Shape::Lines);
        let around = named.filter(|chunk| self.extent(chunk).contains(&lines.start));
        let signatures: Vec<_> = around.map(|chunk| self.signature(chunk)).collect();
        for range in signatures.into_iter().chain([lines]) {
            self.shown[range].fill(true);
        }
    }

    /// The lines that open the blocks around a line, innermost first. A test may get its input from
    /// one that is no definition, such as `withHeader('a', () => {`.
    pub fn openers(&self, line: usize) -> Vec<usize> {
        let indent = |at: usize| self.lines[at].len() - self.lines[at].trim_start().len();
        let outer = |&inner: &usize| {
            (0..inner).rfind(|&at| indent(at) < indent(inner) && !self.lines[at].trim().is_empty())
        };
        let start = (line < self.lines.len()).then_some(line);
        std::iter::successors(start, outer).skip(1).collect()
    }

    /// From the first import to the last, among the lines before the first definition.
    pub fn imports(&self) -> Range<usize> {
        let first = self.chunks.iter().find(|it| matches!(it.shape, Shape::Function | Shape::Type));
        let head = first.map_or(self.lines.len(), |chunk| self.extent(chunk).start);
        let mut imports = (0..head).filter(|&at| store::is_import(self.lines[at].trim()));
        let Some(first) = imports.next() else { return 0..0 };
        let mut end = imports.next_back().unwrap_or(first) + 1;
        let open = |end| {
            let text = self.lines[first..end].concat();
            text.matches(['(', '{']).count() > text.matches([')', '}']).count()
        };
        while end < head && open(end) {
            end += 1;
        }
        first..end
    }

    pub fn is_whole(&self) -> bool {
        self.shown.iter().all(|&shown| shown)
    }

    pub fn shows(&self, lines: Range<usize>) -> bool {
        lines.into_iter().all(|at| self.shown[at] || self.lines[at].trim().is_empty())
    }

    fn ranges(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let is_slight = |gap: Range<usize>| {
            let mut bytes = 0;
            self.lines[gap].iter().all(|line| {
                bytes += line.len() + 1;
                bytes <= BRIDGED_BYTES
            })
        };
        for at in (0..self.lines.len()).filter(|&at| self.shown[at]) {
            match ranges.last_mut() {
                Some(last) if is_slight(last.end..at) => last.end = at + 1,
                _ => ranges.push(at..at + 1),
            }
        }
        ranges
    }

    pub fn render(&self) -> String {
        let path = &self.ranked.path;
        let total = self.lines.len();
        if total == 0 {
            return format!("==> {path} (empty) <==\n\n");
        }
        let mut text = String::new();
        for range in self.ranges() {
            let numbers = format!("lines {}-{}", range.start + 1, range.end);
            _ = if text.is_empty() {
                writeln!(text, "==> {path} ({numbers} of {total}) <==")
            } else {
                writeln!(text, "==> {numbers} <==")
            };
            self.lines[range].iter().for_each(|line| text.extend([line, "\n"]));
        }
        let mut hidden: Vec<&Chunk> =
            self.outline.iter().filter(|chunk| !self.shows(self.signature(chunk))).collect();
        hidden.sort_by_key(|chunk| chunk.start_line);
        if !hidden.is_empty() {
            let entry = |it: &&Chunk| format!("{} {}-{}", it.name, it.name_line, it.end_line);
            let entries: Vec<String> = hidden.iter().map(entry).collect();
            let title =
                if text.is_empty() { format!("{path} defines") } else { "not shown".into() };
            _ = writeln!(text, "==> {title}: {} <==", entries.join(", "));
        }
        text + "\n"
    }

    pub fn packed(self) -> PackedFile {
        PackedFile {
            whole: self.is_whole(),
            shown: self.shown,
            path: self.ranked.path,
            hash: self.hash,
            reasons: self.ranked.reasons,
        }
    }
}

/// Attributes and decorators are code.
fn prose(lines: &[String]) -> Vec<bool> {
    let mut in_comment = false;
    let judge = |line: &String| {
        let line = line.trim();
        let is_comment =
            in_comment || is_remark(line) && !line.starts_with('@') && !line.starts_with("#[");
        in_comment = (in_comment || line.starts_with("/*")) && !line.contains("*/");
        is_comment || line.is_empty()
    };
    lines.iter().map(judge).collect()
}
