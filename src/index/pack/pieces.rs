//! Cuts a span into the pieces that are packed, each with its share of the span's chance.
//!
//! A function of usual length is one piece. A long one is cut between statements, so that the part
//! which matches the task can go in without the rest. Long documentation is a piece apart.

use std::ops::Range;

use foldhash::HashMap;

use super::sheet::Sheet;
use crate::index::chunk::{Chunk, Shape, is_remark};
use crate::index::words::{self, Term, Vocabulary};

const WHOLE_LINES: usize = 45;
const PIECE_LINES: Range<usize> = 12..28;
/// Documentation of up to this many lines stays with its code.
const SHORT_REMARK_LINES: usize = 3;
const SHORT_DOCSTRING_LINES: usize = 8;
const REMARK_SHARE: f32 = 0.05;
/// What a piece with no word of the task is worth, against 1 more for the best match.
const UNMATCHED: f32 = 0.3;
/// A change to a long function often touches several of its pieces.
const OVERLAP: f32 = 1.6;

pub struct Piece {
    pub lines: Range<usize>,
    pub share: f32,
}

pub struct Cutter {
    terms: HashMap<Term, f32>,
    vocabulary: Vocabulary,
}

impl Cutter {
    pub fn new(terms: &[(Term, f32)]) -> Self {
        Self { terms: terms.iter().copied().collect(), vocabulary: Vocabulary::default() }
    }

    pub fn pieces(&mut self, sheet: &Sheet, chunk: &Chunk) -> Vec<Piece> {
        let mut remarks = Vec::new();
        let mut code = Vec::new();
        for mut run in sheet.own_runs(chunk) {
            if chunk.shape != Shape::Section {
                let above = run.clone().take_while(|&line| sheet.is_prose[line]);
                let end = run.start + above.count();
                if end - run.start > SHORT_REMARK_LINES {
                    remarks.push(run.start..end);
                    run.start = end;
                }
                // The signature before it is shown with any piece.
                if let Some(docstring) = long_docstring(sheet, chunk, &run) {
                    run.start = docstring.end;
                    remarks.push(docstring);
                }
            }
            code.extend(cut(&sheet.lines, run));
        }
        let mut pieces: Vec<Piece> =
            remarks.into_iter().map(|lines| Piece { lines, share: REMARK_SHARE }).collect();
        if let [lines] = &code[..] {
            pieces.push(Piece { lines: lines.clone(), share: 1.0 });
            return pieces;
        }
        let matches: Vec<f32> =
            code.iter().map(|it| self.matching(&sheet.lines[it.clone()])).collect();
        let best = matches.iter().copied().fold(1e-6, f32::max);
        let worth = |(lines, found): (&Range<usize>, &f32)| {
            (lines.len() as f32).sqrt() * (UNMATCHED + (found / best).powi(2))
        };
        let worths: Vec<f32> = code.iter().zip(&matches).map(worth).collect();
        let total: f32 = worths.iter().sum();
        let share = |(lines, worth)| Piece { lines, share: f32::min(1.0, OVERLAP * worth / total) };
        pieces.extend(code.into_iter().zip(worths).map(share));
        pieces
    }

    /// What the task's words in these lines are worth, each counted once.
    fn matching(&mut self, lines: &[String]) -> f32 {
        let mut found = Vec::new();
        for word in lines.iter().flat_map(|line| words::words(line)) {
            let terms = self.vocabulary.terms(word).iter();
            found.extend(terms.filter(|term| self.terms.contains_key(term)).copied());
        }
        found.sort_unstable();
        found.dedup();
        found.iter().map(|term| self.terms[term]).sum()
    }
}

fn long_docstring(sheet: &Sheet, chunk: &Chunk, run: &Range<usize>) -> Option<Range<usize>> {
    const QUOTES: &str = "\"\"\"";
    let start = if chunk.name.is_empty() { run.start } else { sheet.signature(chunk).end };
    let opening = sheet.lines.get(start).filter(|_| run.contains(&start))?;
    let rest = opening.trim_start().trim_start_matches('r').strip_prefix(QUOTES)?;
    let last = (start + 1..run.end).find(|&line| sheet.lines[line].contains(QUOTES))?;
    (!rest.contains(QUOTES) && last - start >= SHORT_DOCSTRING_LINES).then_some(start..last + 1)
}

/// Cuts before the least indented statement within reach, and rather after a blank line.
fn cut(lines: &[String], mut run: Range<usize>) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let is_long = run.len() > WHOLE_LINES;
    while is_long && run.len() >= PIECE_LINES.start + PIECE_LINES.end {
        let awkwardness = |&at: &usize| {
            let code = lines[at].trim_start();
            let continues = code.is_empty() || code.starts_with(['}', ')', ']', '.']);
            let indent = lines[at].len() - code.len();
            (continues || is_remark(&lines[at - 1]), indent, !lines[at - 1].trim().is_empty())
        };
        let reach = run.start + PIECE_LINES.start..run.start + PIECE_LINES.end;
        let end = reach.rev().min_by_key(awkwardness).unwrap_or(run.end);
        pieces.push(run.start..end);
        run.start = end;
    }
    pieces.extend((!run.is_empty()).then_some(run));
    pieces
}
