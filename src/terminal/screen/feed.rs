//! The conversation as it is shown. It keeps only the newest cells, so that neither a frame nor
//! the memory grows with the conversation; all of it is in the stored transcript.

use std::collections::VecDeque;
use std::ops::Range;

use super::cell::{Call, Cell, Fold, Outcome};
use super::markdown;
use super::text::{self, Lines, Row};
use crate::chat::Shown;
use crate::session::Detail;

const MOST_CELLS: usize = 1_000;
const MOST_BYTES: usize = 4 << 20;
const MOST_LAYOUTS: usize = 256;

#[derive(Default)]
pub struct Feed {
    entries: VecDeque<Entry>,
    /// The number of the oldest cell that is kept. Numbers are never reused.
    first: usize,
    /// Whether the last cell is still streaming.
    is_open: bool,
    laid_out: VecDeque<usize>,
    pub running: Vec<Call>,
    proposed: Option<String>,
}

struct Entry {
    cell: Cell,
    has_gap: bool,
    fold: Fold,
    layout: Option<(usize, Lines)>,
}

impl Feed {
    pub fn numbers(&self) -> Range<usize> {
        self.first..self.first + self.entries.len()
    }

    pub fn push(&mut self, cell: Cell) {
        if let Cell::Proposal(question) = &cell
            && let Detail::Diff(diff) = &question.detail
        {
            self.proposed = Some(diff.clone());
        }
        let last = self.entries.back();
        let has_gap = last.is_some_and(|last| !(last.cell.is_minor() && cell.is_minor()));
        self.entries.push_back(Entry { cell, has_gap, fold: Fold::Folded, layout: None });
        self.is_open = false;
    }

    /// Adds a piece of a reply or of its reasoning.
    pub fn stream(&mut self, piece: Cell) {
        let open = self.entries.back_mut().filter(|_| self.is_open);
        match (open.map(|it| (&mut it.cell, &mut it.layout)), piece) {
            (Some((Cell::Reply(text), layout)), Cell::Reply(more))
            | (Some((Cell::Reasoning(text), layout)), Cell::Reasoning(more)) => {
                *text += &more;
                *layout = None;
            }
            (_, Cell::Reply(text) | Cell::Reasoning(text)) if text.trim().is_empty() => {}
            (_, piece) => {
                self.push(piece);
                self.is_open = true;
            }
        }
    }

    /// Takes back a reply that will be sent again.
    pub fn retract(&mut self) {
        if let Some(entry) = self.entries.back_mut().filter(|_| self.is_open) {
            (entry.cell, entry.layout) =
                (Cell::Shown(Shown::Note("The reply broke off.".into())), None);
        }
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn finish_call(&mut self, id: &str, mut outcome: Outcome) {
        if let Some(at) = self.running.iter().position(|call| call.id == id) {
            outcome.was_proposed = outcome.diff.is_some() && self.proposed.take() == outcome.diff;
            let call = self.running.remove(at);
            self.push(Cell::Tool(call, outcome));
        }
    }

    /// Forgets the oldest cells that are over the limits.
    pub fn trim(&mut self) {
        let mut bytes = 0;
        let fits = |entry: &&Entry| {
            let fitted = bytes <= MOST_BYTES;
            bytes += entry.cell.size();
            fitted
        };
        let kept = self.entries.iter().rev().take(MOST_CELLS).take_while(fits).count();
        self.forget(self.entries.len() - kept);
    }

    pub fn clear(&mut self) {
        self.forget(self.entries.len());
        self.is_open = false;
    }

    fn forget(&mut self, count: usize) {
        self.entries.drain(..count);
        self.first += count;
    }

    /// A cell's rows, and how many of them are final while it still streams.
    pub fn rows(&self, number: usize, width: usize, fold: Fold) -> (Vec<Row>, Option<usize>) {
        let entry = &self.entries[number - self.first];
        let mut rows = Vec::from_iter(entry.has_gap.then(Row::default));
        rows.extend(entry.cell.rows(width, fold));
        let is_open = self.is_open && number + 1 == self.numbers().end;
        let settled = is_open.then(|| markdown::settled(&rows));
        (rows, settled)
    }

    /// A cell's lines, remembered from the last frame.
    pub fn lines(&mut self, number: usize, width: usize) -> &Lines {
        let at = number - self.first;
        if self.entries[at].layout.as_ref().is_none_or(|(known, _)| *known != width) {
            self.laid_out.retain(|other| *other != number);
            self.laid_out.push_back(number);
            if self.laid_out.len() > MOST_LAYOUTS
                && let Some(old) =
                    self.laid_out.pop_front().and_then(|it| it.checked_sub(self.first))
            {
                self.entries[old].layout = None;
            }
            let lines = text::fit(&self.rows(number, width, self.entries[at].fold).0, width);
            self.entries[at].layout = Some((width, lines));
        }
        &self.entries[at].layout.get_or_insert_default().1
    }

    pub fn is_foldable(&self, number: usize) -> bool {
        let entry = number.checked_sub(self.first).and_then(|at| self.entries.get(at));
        entry.is_some_and(|it| {
            !matches!(
                it.cell,
                Cell::Banner(_) | Cell::Reply(_) | Cell::Reasoning(_) | Cell::Shown(Shown::Note(_))
            )
        })
    }

    pub fn toggle(&mut self, number: usize) {
        if let Some(entry) = number.checked_sub(self.first).and_then(|at| self.entries.get_mut(at))
        {
            entry.fold = if entry.fold == Fold::Folded { Fold::Expanded } else { Fold::Folded };
            entry.layout = None;
        }
    }

    /// Everything since the user last spoke, with nothing folded.
    pub fn last_turn(&self, width: usize) -> Vec<Row> {
        let start = self.entries.iter().rposition(|it| matches!(it.cell, Cell::User(_)));
        let numbers = self.numbers().skip(start.unwrap_or(0));
        numbers.flat_map(|number| self.rows(number, width, Fold::Expanded).0).collect()
    }
}
