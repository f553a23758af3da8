//! The inline renderer: finished lines go into the terminal's own scrollback once, and only the
//! few lines below them are ever redrawn.
//!
//! Ratatui's inline viewport has a fixed height and asks the terminal where the cursor is, so the
//! lines are written here, with relative moves alone.

use std::fmt::Write;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Line;

use super::app::App;
use super::cell::Fold;
use super::footer::{self, Footer};
use super::text::{self, Flow, Lines, spans_width};

const MOST_STREAMING_LINES: usize = 12;

pub struct Inline {
    coloured: bool,
    /// The first cell that is not wholly in the scrollback, and how many of its rows are.
    printed: (usize, usize),
    live: Lines,
    cursor: (usize, usize),
    size: (usize, usize),
}

impl Inline {
    pub fn new(coloured: bool) -> Self {
        Self { coloured, printed: (0, 0), live: Lines::new(), cursor: (0, 0), size: (0, 0) }
    }

    /// What to write to the terminal to bring it up to date.
    pub fn frame(&mut self, app: &mut App, size: (usize, usize)) -> String {
        let (width, height) = size;
        let (finished, mut live) = self.advance(app, width);
        let Footer { lines, cursor } = footer::of(app, width.saturating_sub(1), height);
        let room = height.saturating_sub(lines.len() + 1).min(MOST_STREAMING_LINES);
        live.drain(..live.len().saturating_sub(room));
        let place = cursor.map_or((0, live.len() + lines.len() - 1), |(x, y)| (x, live.len() + y));
        live.extend(lines);
        self.paint(&finished, live, place, size) + if cursor.is_some() { "\x1b[?25h" } else { "" }
    }

    /// Prints what is finished and takes the rest off the screen.
    pub fn withdraw(&mut self, app: &App, size: (usize, usize)) -> String {
        let (finished, _) = self.advance(app, size.0);
        self.paint(&finished, vec![Line::default()], (0, 0), size)
    }

    pub fn erase(&mut self, size: (usize, usize)) -> String {
        self.paint(&Lines::new(), vec![Line::default()], (0, 0), size)
    }

    /// The lines that are newly final, and those that may still change.
    fn advance(&mut self, app: &App, width: usize) -> (Lines, Lines) {
        let numbers = app.feed.numbers();
        self.printed = self.printed.max((numbers.start, 0));
        let (mut finished, mut live) = (Lines::new(), Lines::new());
        for number in self.printed.0..numbers.end {
            let (rows, settled) = app.feed.rows(number, width, Fold::Folded);
            let start = self.printed.1.min(rows.len());
            let end = settled.unwrap_or(rows.len()).max(start);
            for row in &rows[start..end] {
                match row.flow {
                    Flow::Code => finished.push(row.unbroken()),
                    _ => finished.extend(row.fit(width)),
                }
            }
            live = text::fit(&rows[end..], width);
            self.printed = if settled.is_some() { (number, end) } else { (number + 1, 0) };
        }
        (finished, live)
    }

    fn paint(
        &mut self,
        finished: &Lines,
        live: Lines,
        cursor: (usize, usize),
        size: (usize, usize),
    ) -> String {
        let mut out = String::from("\x1b[?2026h\x1b[?25l\r");
        // A terminal that got narrower has rewrapped the lines above the cursor.
        let height_of = |line: &Line| spans_width(&line.spans).div_ceil(size.0).max(1);
        let above: usize = self.live.iter().take(self.cursor.1).map(height_of).sum();
        up(&mut out, above + self.cursor.0 / size.0);
        let is_in_place = finished.is_empty() && size == self.size;
        if !is_in_place {
            // From the second column: tmux keeps a copy of a screen that is erased from its corner.
            out += " \x1b[J\r";
        }
        for (row, line) in finished.iter().chain(&live).enumerate() {
            out += if row > 0 { "\r\n" } else { "" };
            if !is_in_place || self.live.get(row) != Some(line) {
                out += "\x1b[2K";
                self.write_line(&mut out, line);
            }
        }
        if is_in_place && live.len() < self.live.len() {
            out += "\r\n\x1b[J\x1b[A";
        }
        up(&mut out, live.len() - 1 - cursor.1);
        let _ = write!(out, "\x1b[{}G\x1b[?2026l", cursor.0 + 1);
        (self.live, self.cursor, self.size) = (live, cursor, size);
        out
    }

    fn write_line(&self, out: &mut String, line: &Line) {
        for span in line.spans.iter().filter(|span| !span.content.is_empty()) {
            let _ = match self.codes(span.style).join(";").as_str() {
                "" => write!(out, "{}", span.content),
                codes => write!(out, "\x1b[{codes}m{}\x1b[0m", span.content),
            };
        }
    }

    fn codes(&self, style: Style) -> Vec<&'static str> {
        const MODIFIERS: [(Modifier, &str); 5] = [
            (Modifier::BOLD, "1"),
            (Modifier::DIM, "2"),
            (Modifier::ITALIC, "3"),
            (Modifier::UNDERLINED, "4"),
            (Modifier::CROSSED_OUT, "9"),
        ];
        let colour = match style.fg.filter(|_| self.coloured) {
            Some(Color::Red) => Some("31"),
            Some(Color::Green) => Some("32"),
            Some(Color::Blue) => Some("34"),
            Some(Color::Magenta) => Some("35"),
            Some(Color::Cyan) => Some("36"),
            _ => None,
        };
        let modifiers = MODIFIERS.iter().filter(|(it, _)| style.add_modifier.contains(*it));
        modifiers.map(|(_, code)| *code).chain(colour).collect()
    }
}

fn up(out: &mut String, rows: usize) {
    if rows > 0 {
        let _ = write!(out, "\x1b[{rows}A");
    }
}
