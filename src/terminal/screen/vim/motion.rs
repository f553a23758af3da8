//! Where vi's motions lead in a text, and what its text objects cover. Places are byte offsets,
//! always between graphemes.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// How much an operator takes of the way to a motion's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Before,
    Through,
    Lines,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Blank,
    Word,
    Mark,
}

#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'a str);

impl Text<'_> {
    pub fn next(self, at: usize) -> usize {
        at + self.0[at..].graphemes(true).next().map_or(0, str::len)
    }

    pub fn previous(self, at: usize) -> usize {
        self.0[..at].grapheme_indices(true).next_back().map_or(0, |(start, _)| start)
    }

    pub fn line(self, at: usize) -> Range<usize> {
        let start = self.0[..at].rfind('\n').map_or(0, |end| end + 1);
        start..self.0[at..].find('\n').map_or(self.0.len(), |end| at + end)
    }

    pub fn first_word(self, at: usize) -> usize {
        let line = self.line(at);
        line.end - self.0[line].trim_start().len()
    }

    pub fn is_blank(self, at: usize) -> bool {
        self.class(at, true) == Class::Blank
    }

    /// With `by_blanks`, as for `W`, marks count as letters.
    fn class(self, at: usize, by_blanks: bool) -> Class {
        match self.0[at..].chars().next() {
            Some(c) if c.is_alphanumeric() || c == '_' => Class::Word,
            Some(c) if !c.is_whitespace() && by_blanks => Class::Word,
            Some(c) if !c.is_whitespace() => Class::Mark,
            _ => Class::Blank,
        }
    }

    /// The graphemes around `at` that are of its class.
    pub fn run(self, at: usize, by_blanks: bool) -> Range<usize> {
        let is_alike = |other: usize| self.class(other, by_blanks) == self.class(at, by_blanks);
        let mut run = at..at;
        while run.start > 0 && is_alike(self.previous(run.start)) {
            run.start = self.previous(run.start);
        }
        while run.end < self.0.len() && is_alike(run.end) {
            run.end = self.next(run.end);
        }
        run
    }

    fn past_blanks(self, at: usize) -> usize {
        if self.is_blank(at) { self.run(at, true).end } else { at }
    }

    /// One step. `argument` is the letter after `f`, `t` or `g`. `None` where it cannot be taken.
    pub fn step(self, at: usize, key: char, argument: Option<char>) -> Option<(usize, Reach)> {
        let line = self.line(at);
        let by_blanks = key.is_uppercase();
        let to_column = |other: Range<usize>| {
            let column = self.0[line.start..at].graphemes(true).count();
            let stop = self.0[other.clone()].grapheme_indices(true).nth(column);
            (stop.map_or(other.end, |(offset, _)| other.start + offset), Reach::Lines)
        };
        Some(match key {
            'h' if at > line.start => (self.previous(at), Reach::Before),
            'l' | ' ' if at < line.end => (self.next(at), Reach::Before),
            '0' => (line.start, Reach::Before),
            '^' => (self.first_word(at), Reach::Before),
            '$' => (line.end, Reach::Before),
            'j' if line.end < self.0.len() => to_column(self.line(line.end + 1)),
            'k' if line.start > 0 => to_column(self.line(line.start - 1)),
            'G' => (self.first_word(self.0.len()), Reach::Lines),
            'g' if argument == Some('g') => (self.first_word(0), Reach::Lines),
            'w' | 'W' => (self.past_blanks(self.run(at, by_blanks).end), Reach::Before),
            'e' | 'E' => {
                let word = self.run(self.past_blanks(self.next(at)), by_blanks);
                (self.previous(word.end).max(at), Reach::Through)
            }
            'b' | 'B' => {
                let before = self.0[..at].trim_end().len();
                (self.run(self.previous(before), by_blanks).start, Reach::Before)
            }
            'f' | 't' => {
                let from = self.next(at).min(line.end);
                let found = from + self.find(from..line.end, argument?).next()?;
                (if key == 'f' { found } else { self.previous(found) }, Reach::Through)
            }
            'F' | 'T' => {
                let found = line.start + self.find(line.start..at, argument?).last()?;
                (if key == 'F' { found } else { self.next(found) }, Reach::Before)
            }
            _ => return None,
        })
    }

    fn find(self, within: Range<usize>, letter: char) -> impl Iterator<Item = usize> {
        let graphemes = self.0[within].grapheme_indices(true);
        graphemes.filter(move |(_, it)| it.starts_with(letter)).map(|(offset, _)| offset)
    }

    /// `iw`, `a"`, `i(` and the like. `side` is the `i` or the `a`.
    pub fn object(self, at: usize, side: char, kind: char) -> Option<Range<usize>> {
        let line = self.line(at);
        let (open, close) = match kind {
            'w' | 'W' => {
                let word = self.run(at, kind == 'W');
                let mut end = word.end;
                if side == 'a' {
                    end = self.past_blanks(end);
                }
                return Some(word.start.max(line.start)..end.min(line.end));
            }
            '"' | '\'' | '`' => {
                let marks: Vec<usize> =
                    self.find(line.clone(), kind).map(|offset| line.start + offset).collect();
                let pair = marks.chunks(2).find(|pair| pair.len() == 2 && pair[1] >= at)?;
                (pair[0], pair[1])
            }
            '(' | ')' | 'b' => self.brackets(at, '(', ')')?,
            '[' | ']' => self.brackets(at, '[', ']')?,
            '{' | '}' | 'B' => self.brackets(at, '{', '}')?,
            _ => return None,
        };
        Some(if side == 'a' { open..self.next(close) } else { self.next(open)..close })
    }

    /// The innermost pair around `at`.
    fn brackets(self, at: usize, opening: char, closing: char) -> Option<(usize, usize)> {
        let mut open = Vec::new();
        for (place, grapheme) in self.0.grapheme_indices(true) {
            if grapheme.starts_with(opening) {
                open.push(place);
            } else if grapheme.starts_with(closing)
                && let Some(start) = open.pop()
                && (start..=place).contains(&at)
            {
                return Some((start, place));
            }
        }
        None
    }
}
