//! The text being typed. Every move and deletion is by whole graphemes.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::text::{Lines, PLAIN, span, width_of};

const MOST_UNDOS: usize = 100;

#[derive(Default)]
pub struct Draft {
    text: String,
    cursor: usize,
    killed: String,
    undo: Vec<(String, usize)>,
    /// As of the last frame, for moving up and down through wrapped lines.
    width: usize,
}

impl Draft {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.cursor..self.cursor, text);
    }

    pub fn move_to(&mut self, place: usize) {
        self.cursor = place;
    }

    /// Makes the text as it is now a step to undo to.
    pub fn mark_undo(&mut self) {
        self.undo.drain(..self.undo.len().saturating_sub(MOST_UNDOS));
        self.undo.push((self.text.clone(), self.cursor));
    }

    /// Goes back to the last step whose text differs.
    pub fn undo(&mut self) {
        while let Some((text, cursor)) = self.undo.pop() {
            if text != self.text {
                self.text = text;
                return self.move_to(cursor);
            }
        }
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        let goes_on_a_word = range.is_empty() && text.chars().all(char::is_alphanumeric);
        if !goes_on_a_word || self.undo.is_empty() {
            self.mark_undo();
        }
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    /// The usual line-editing keys. False for any other, and for Up and Down at the edges.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        use KeyCode::{Backspace, Char, Delete, Down, End, Home, Left, Right, Up};
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);
        let at = self.cursor;
        match (key.code, control, alt) {
            // Both together are AltGr.
            (Char(c), false, false) | (Char(c), true, true) => self.insert(&c.to_string()),
            (Left, false, false) | (Char('b'), true, _) => self.cursor = self.previous(),
            (Right, false, false) | (Char('f'), true, _) => self.cursor = self.next(),
            (Left, ..) | (Char('b'), ..) => self.cursor = self.word_start(),
            (Right, ..) | (Char('f'), ..) => self.cursor = self.word_end(),
            (Home, ..) | (Char('a'), true, _) => self.cursor = self.line().start,
            (End, ..) | (Char('e'), true, _) => self.cursor = self.line().end,
            (Backspace, false, false) | (Char('h'), true, _) => {
                self.replace(self.previous()..at, "")
            }
            (Delete, false, false) | (Char('d'), true, _) => self.replace(at..self.next(), ""),
            (Backspace, ..) | (Char('w'), true, _) => self.kill(self.word_start()..at),
            (Delete, ..) | (Char('d'), ..) => self.kill(at..self.word_end()),
            (Char('u'), true, _) => self.kill(self.line().start.min(self.previous())..at),
            (Char('k'), true, _) => self.kill(at..self.line().end.max(self.next())),
            (Char('y'), true, _) => self.insert(&self.killed.clone()),
            (Char('_' | '7'), true, _) => self.undo(),
            (Up, ..) | (Char('p'), true, _) => return self.move_rows(-1),
            (Down, ..) | (Char('n'), true, _) => return self.move_rows(1),
            _ => return false,
        }
        true
    }

    /// At most `height` lines around the cursor, and the cursor's column and row among them.
    pub fn view(&mut self, width: usize, height: usize) -> (Lines, (usize, usize)) {
        self.width = width;
        let rows = self.rows();
        let (column, row) = self.place(&rows);
        let top = (row + 1).saturating_sub(height.max(1));
        let shown = rows.into_iter().skip(top).take(height.max(1));
        (
            shown.map(|range| Line::from(span(&self.text[range], PLAIN))).collect(),
            (column, row - top),
        )
    }

    fn kill(&mut self, range: Range<usize>) {
        self.killed = self.text[range.clone()].to_owned();
        self.replace(range, "");
    }

    fn previous(&self) -> usize {
        self.before_cursor().grapheme_indices(true).next_back().map_or(0, |(at, _)| at)
    }

    fn next(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        let mut words = self.before_cursor().split_word_bound_indices();
        words.rfind(|(_, word)| !word.trim().is_empty()).map_or(0, |(at, _)| at)
    }

    fn word_end(&self) -> usize {
        let mut words = self.text[self.cursor..].split_word_bound_indices();
        let word = words.find(|(_, word)| !word.trim().is_empty());
        word.map_or(self.text.len(), |(at, word)| self.cursor + at + word.len())
    }

    fn line(&self) -> Range<usize> {
        let start = self.before_cursor().rfind('\n').map_or(0, |at| at + 1);
        start..self.text[self.cursor..].find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }

    /// The text of each row on the screen. A row ends after a space where it can.
    fn rows(&self) -> Vec<Range<usize>> {
        let (mut rows, mut start, mut used, mut gap) = (Vec::new(), 0, 0, None);
        for (at, grapheme) in self.text.grapheme_indices(true) {
            if grapheme.ends_with('\n') {
                rows.push(start..at);
                (start, used, gap) = (at + grapheme.len(), 0, None);
                continue;
            }
            let cells = columns(grapheme);
            while used + cells > self.width && at > start {
                let end = gap.take().unwrap_or(at);
                rows.push(start..end);
                (start, used) = (end, columns(&self.text[end..at]));
            }
            used += cells;
            gap = if grapheme == " " { Some(at + 1) } else { gap };
        }
        rows.push(start..self.text.len());
        rows
    }

    fn place(&self, rows: &[Range<usize>]) -> (usize, usize) {
        let row = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        (columns(&self.text[rows[row].start..self.cursor]), row)
    }

    fn move_rows(&mut self, by: isize) -> bool {
        let rows = self.rows();
        let (column, row) = self.place(&rows);
        let Some(target) = row.checked_add_signed(by).and_then(|row| rows.get(row)) else {
            return false;
        };
        let text = &self.text[target.clone()];
        let stops = text.grapheme_indices(true).map(|(at, _)| at);
        // The end of a wrapped row is the start of the next.
        let end = (!rows.iter().any(|row| row.start == target.end)).then_some(text.len());
        let stop = stops.chain(end).take_while(|at| columns(&text[..*at]) <= column).last();
        self.cursor = target.start + stop.unwrap_or(0);
        true
    }
}

fn columns(text: &str) -> usize {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.len();
    }
    width_of(&span(text, PLAIN).content)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_grapheme_moves_and_goes_as_one() {
        let mut draft = Draft::default();
        draft.set("日e\u{301}👩‍👩‍👧x");
        for code in [KeyCode::Left, KeyCode::Backspace, KeyCode::Left] {
            draft.press(code.into());
        }
        assert_eq!((draft.view(20, 1).1, draft.text()), ((2, 0), "日e\u{301}x"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn the_cursor_stays_in_view_at_any_size(
            text in "(ab| |日|e\u{301}|👩‍👩‍👧|\n|\r|\t){0,30}",
            keys in "[abdefhknpuwy_]{0,30}",
            width in 0..12usize,
        ) {
            let mut draft = Draft::default();
            draft.set(&text);
            for key in keys.chars() {
                draft.press(KeyEvent::new(KeyCode::Char(key), KeyModifiers::CONTROL));
                let (lines, (_, row)) = draft.view(width, 3);
                prop_assert!(row < lines.len() && lines.len() <= 3);
            }
        }
    }
}
