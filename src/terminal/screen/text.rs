//! Styled text that is safe to show, and how it is fitted to a width.
//!
//! Invariant: foreign text reaches a screen only through [`span`], which spells out control
//! characters. Colours are the terminal's own, so they follow its light or dark theme.

use ratatui::buffer::CellWidth;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::terminal::inert;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const DIM: Style = PLAIN.add_modifier(Modifier::DIM);
pub const MARKED: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const STRONG: Style = BOLD.fg(Color::Cyan);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const BAD: Style = PLAIN.fg(Color::Red);
pub const WARY: Style = PLAIN.fg(Color::Magenta);

pub type Lines = Vec<Line<'static>>;
pub type Spans = Vec<Span<'static>>;

pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(inert(text.as_ref()).replace('\t', "    ").replace('\n', "\\n"), style)
}

pub fn width_of(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.graphemes(true).map(|grapheme| usize::from(grapheme.cell_width())).sum()
}

pub fn spans_width(spans: &[Span]) -> usize {
    spans.iter().map(|span| width_of(&span.content)).sum()
}

/// One line of content, before it is fitted to a width.
#[derive(Clone, Debug, Default)]
pub struct Row {
    lead: Spans,
    /// Starts each line after the first.
    hang: Spans,
    body: Spans,
    /// Further lines, which stay below the first at any width.
    below: Vec<Spans>,
    pub flow: Flow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Words,
    /// Breaks anywhere.
    Exact,
    /// Like `Exact`, but left to the terminal where it can wrap, so that it copies as one line.
    Code,
    /// Like `Words`, but a later row may still change its columns.
    Table,
    /// Never more than one line.
    Clipped,
}

impl Row {
    pub fn new(flow: Flow, body: Spans) -> Self {
        Self { body, flow, ..Self::default() }
    }

    pub fn stacked(flow: Flow, lines: Vec<Spans>) -> Self {
        let mut lines = lines.into_iter();
        let body = lines.next().unwrap_or_default();
        Self { body, below: lines.collect(), flow, ..Self::default() }
    }

    pub fn words(text: impl AsRef<str>, style: Style) -> Self {
        Self::new(Flow::Words, vec![span(text, style)])
    }

    /// Puts `lead` in front, and indents the following lines to match.
    pub fn after(self, lead: Span<'static>) -> Self {
        let hang = Span::raw(" ".repeat(width_of(&lead.content)));
        self.within(lead, hang)
    }

    pub fn within(mut self, lead: Span<'static>, hang: Span<'static>) -> Self {
        self.lead.insert(0, lead);
        self.hang.insert(0, hang);
        self
    }

    pub fn unbroken(&self) -> Line<'static> {
        Line::from([&self.lead[..], &self.body].concat())
    }

    pub fn fit(&self, width: usize) -> Lines {
        let mut lines = self.fit_first(width);
        for body in &self.below {
            let row = Self::new(self.flow, body.clone());
            lines.extend(
                Self { lead: self.hang.clone(), hang: self.hang.clone(), ..row }.fit(width),
            );
        }
        lines
    }

    fn fit_first(&self, width: usize) -> Lines {
        let indent = spans_width(&self.lead);
        if indent + spans_width(&self.body) <= width {
            return vec![self.unbroken()];
        }
        if self.flow == Flow::Clipped {
            return vec![clip(self.unbroken(), width)];
        }
        if indent * 2 > width {
            return Self::new(self.flow, self.unbroken().spans).fit(width);
        }
        let by_words = matches!(self.flow, Flow::Words | Flow::Table);
        let pieces = pieces(&self.body);
        let mut lines = Lines::new();
        let mut rest = &pieces[..];
        while !rest.is_empty() {
            let (shown, next) = line_end(rest, width - indent, by_words);
            let mut spans = if lines.is_empty() { self.lead.clone() } else { self.hang.clone() };
            spans.extend(joined(&rest[..shown]));
            lines.push(spans.into());
            rest = &rest[next..];
        }
        lines
    }
}

pub fn fit(rows: &[Row], width: usize) -> Lines {
    rows.iter().flat_map(|row| row.fit(width)).collect()
}

/// A row for each line of `text`.
pub fn rows(text: &str, flow: Flow, style: Style) -> impl Iterator<Item = Row> {
    text.lines().map(move |line| Row::new(flow, vec![span(line, style)]))
}

pub fn clip(line: Line<'static>, width: usize) -> Line<'static> {
    if spans_width(&line.spans) <= width {
        return line;
    }
    let pieces = pieces(&line.spans);
    let mut spans = joined(&pieces[..fitting(&pieces, width.saturating_sub(1))]);
    spans.extend((width > 0).then(|| span("…", DIM)));
    spans.into()
}

type Piece<'a> = (&'a str, Style);

fn pieces<'a>(spans: &'a [Span]) -> Vec<Piece<'a>> {
    spans.iter().flat_map(|span| span.content.graphemes(true).map(|it| (it, span.style))).collect()
}

fn joined(pieces: &[Piece]) -> Spans {
    let runs = pieces.chunk_by(|a, b| a.1 == b.1);
    runs.map(|run| Span::styled(run.iter().map(|it| it.0).collect::<String>(), run[0].1)).collect()
}

fn fitting(pieces: &[Piece], width: usize) -> usize {
    let mut used = 0;
    let fits = |piece: &&Piece| {
        used += width_of(piece.0);
        used <= width
    };
    pieces.iter().take_while(fits).count()
}

/// How many pieces go on this line, and where the next line starts.
fn line_end(pieces: &[Piece], width: usize, by_words: bool) -> (usize, usize) {
    let end = fitting(pieces, width).max(1);
    if !by_words || end == pieces.len() {
        return (end, end);
    }
    // Scripts with wide characters have no spaces, and break between any two.
    let gap = |at: usize| match pieces[at].0 {
        " " => Some((at, at + 1)),
        _ => (width_of(pieces[at - 1].0) > 1).then_some((at, at)),
    };
    (1..=end).rev().find_map(gap).unwrap_or((end, end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn words_wrap_under_their_lead() {
        let lines = Row::words("one two three", PLAIN).after(span("- ", PLAIN)).fit(9);
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), ["- one two", "  three"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn fitting_loses_nothing_and_obeys_nothing(
            text in "(a|b| |日|é|e\u{301}|👩‍👩‍👧|\x1b|\u{9b}|\r|\t){0,40}",
            width in 0..30usize,
        ) {
            let row = Row::words(&text, PLAIN).after(span("> ", PLAIN));
            let lines = row.fit(width);
            let shown: String = lines.iter().map(Line::to_string).collect();
            prop_assert_eq!(shown.replace(' ', ""), row.unbroken().to_string().replace(' ', ""));
            prop_assert!(!shown.contains(char::is_control));
            prop_assert!(lines.iter().all(|line| spans_width(&line.spans) <= width.max(2)));
        }
    }
}
