//! The scrolling parts of the full screen, and the pager.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::cell::{self, Fold};
use super::diff::{self, Names};
use super::feed::Feed;
use super::text::{self, ACCENT, BAD, BOLD, DIM, Flow, GOOD, Lines, PLAIN, Row, WARY, span};
use crate::agent::{ContextFile, StepReport, StepState};
use crate::verify::TestRun;

const WHEEL: isize = 3;

/// Rows that scroll. Only those on the screen are laid out.
#[derive(Default)]
pub struct Pager {
    rows: Vec<Row>,
    /// The first row on show, and how many of its lines are above the screen.
    top: (usize, usize),
    size: (usize, usize),
}

impl Pager {
    pub fn new(rows: Vec<Row>) -> Self {
        Self { rows, ..Self::default() }
    }

    fn set(&mut self, rows: Vec<Row>) {
        self.top = if self.top.0 < rows.len() { self.top } else { (0, 0) };
        self.rows = rows;
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn height(&self, width: usize, at_most: usize) -> usize {
        self.rows.iter().flat_map(|row| row.fit(width)).take(at_most).count()
    }

    pub fn position(&self) -> String {
        format!("{}/{}", (self.top.0 + 1).min(self.rows.len()), self.rows.len())
    }

    pub fn view(&mut self, width: usize, height: usize) -> Lines {
        self.size = (width, height);
        self.lines().take(height).collect()
    }

    fn lines(&self) -> impl Iterator<Item = ratatui::text::Line<'static>> {
        self.rows[self.top.0..].iter().flat_map(|row| row.fit(self.size.0)).skip(self.top.1)
    }

    fn scroll(&mut self, lines: isize) {
        let (width, height) = self.size;
        for _ in 0..lines.unsigned_abs() {
            self.top = match self.top {
                _ if lines > 0 && self.lines().nth(height).is_none() => break,
                (row, line) if lines > 0 && line + 1 < self.rows[row].fit(width).len() => {
                    (row, line + 1)
                }
                (row, _) if lines > 0 => (row + 1, 0),
                (0, 0) => break,
                (row, 0) => (row - 1, self.rows[row - 1].fit(width).len().saturating_sub(1)),
                (row, line) => (row, line - 1),
            };
        }
    }

    /// False for a key that closes it.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        let page = self.size.1.saturating_sub(1).max(1) as isize;
        match key.code {
            KeyCode::Esc | KeyCode::Char('q' | 'o' | 'c') => return false,
            KeyCode::Up | KeyCode::Char('k') => self.scroll(-1),
            KeyCode::Down | KeyCode::Char('j') | KeyCode::Enter => self.scroll(1),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll(-page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll(page),
            KeyCode::Home | KeyCode::Char('g') => self.top = (0, 0),
            KeyCode::End | KeyCode::Char('G') => {
                self.top = (self.rows.len(), 0);
                self.scroll(-(self.size.1 as isize));
            }
            _ => {}
        }
        true
    }

    pub fn wheel(&mut self, mouse: MouseEvent) {
        self.scroll(wheel(mouse));
    }
}

fn wheel(mouse: MouseEvent) -> isize {
    match mouse.kind {
        MouseEventKind::ScrollUp => -WHEEL,
        MouseEventKind::ScrollDown => WHEEL,
        _ => 0,
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Conversation,
    Files,
    Plan,
    Diff,
    Tests,
}

impl Pane {
    pub const ALL: [Self; 5] =
        [Self::Conversation, Self::Files, Self::Plan, Self::Diff, Self::Tests];

    /// Its title, and what it says while empty.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Conversation => ("Chat", ""),
            Self::Files => ("Files", "No file is in context yet."),
            Self::Plan => ("Plan", "/plan TASK makes one."),
            Self::Diff => ("Diff", "Nothing has changed yet."),
            Self::Tests => ("Tests", "/test runs them."),
        }
    }
}

/// A cell's number, and a line within it.
type Place = (usize, usize);

#[derive(Default)]
pub struct Panes {
    pub focus: Pane,
    /// Where each pane, and each tab, was last drawn.
    pub areas: Vec<(Pane, Rect)>,
    pub tabs: Vec<(Pane, Rect)>,
    sides: [Pager; 4],
    steps: Vec<StepReport>,
    /// The diff, until it is first shown.
    fresh_diff: Option<String>,
    /// The conversation's top line. `None` follows its end.
    top: Option<Place>,
    /// The place of each of its lines on the screen.
    visible: Vec<Place>,
    size: (usize, usize),
    /// The cell chosen by keyboard.
    pub marked: Option<usize>,
}

impl Panes {
    pub fn side(&mut self, pane: Pane) -> &mut Pager {
        if let Some(diff) = self.fresh_diff.take_if(|_| pane == Pane::Diff) {
            self.side(pane).set(diff::render(&diff, Names::Shown));
        }
        &mut self.sides[(pane as usize).saturating_sub(1)]
    }

    pub fn set_files(&mut self, files: &[ContextFile]) {
        let rows = files.iter().flat_map(|file| {
            let reasons = Row::words(file.reasons.join("; "), DIM).after(span("  ", PLAIN));
            [Row::new(Flow::Exact, vec![span(&file.path, BOLD)]), reasons]
        });
        self.side(Pane::Files).set(rows.collect());
    }

    pub fn set_plan(&mut self, steps: Vec<StepReport>) {
        let rows = steps.iter().flat_map(|step| {
            let style = match step.state {
                StepState::Pending => DIM,
                StepState::Running => ACCENT,
                StepState::Done => GOOD,
                StepState::Failed => BAD,
                StepState::Retrying | StepState::Skipped => WARY,
            };
            let task = step.task.lines().next().unwrap_or_default();
            let task =
                Row::new(Flow::Words, vec![span(format!("{} ", step.id), BOLD), span(task, PLAIN)]);
            let reason =
                step.reason.iter().map(|it| Row::words(it, DIM).after(span(" ".repeat(9), DIM)));
            [task.after(span(format!("{:9}", step.state.word()), style))].into_iter().chain(reason)
        });
        self.side(Pane::Plan).set(rows.collect());
        self.steps = steps;
    }

    pub fn set_step(&mut self, step: StepReport) {
        let mut steps = std::mem::take(&mut self.steps);
        match steps.iter_mut().find(|known| known.id == step.id) {
            Some(known) => *known = step,
            None => steps.push(step),
        }
        self.set_plan(steps);
    }

    pub fn set_diff(&mut self, diff: String) {
        self.fresh_diff = Some(diff);
    }

    pub fn set_tests(&mut self, run: &TestRun) {
        *self.side(Pane::Tests) = Pager::new(cell::tests(run, Fold::Expanded));
    }

    pub fn follow(&mut self) {
        (self.top, self.marked, self.focus) = (None, None, Pane::Conversation);
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// Only the cells on the screen are laid out.
    pub fn conversation(&mut self, feed: &mut Feed, width: usize, height: usize) -> Lines {
        self.size = (width, height);
        let (first, skipped) = self.top_line(feed);
        let (mut lines, mut marked) = (Lines::new(), self.marked);
        self.visible.clear();
        for number in first..feed.numbers().end {
            let all = feed.lines(number, width).iter().enumerate();
            let own = all.skip(if number == first { skipped } else { 0 });
            for (at, line) in own.take(height - lines.len()) {
                let is_heading = marked.take_if(|it| *it == number && line.width() > 0).is_some();
                lines.push(if is_heading {
                    line.clone().patch_style(text::MARKED)
                } else {
                    line.clone()
                });
                self.visible.push((number, at));
            }
            if lines.len() == height {
                break;
            }
        }
        lines
    }

    fn top_line(&mut self, feed: &mut Feed) -> Place {
        let numbers = feed.numbers();
        let end = self.above(feed, (numbers.end, 0), self.size.1);
        self.top = self.top.map(|top| top.max((numbers.start, 0))).filter(|top| *top < end);
        self.top.unwrap_or(end)
    }

    fn above(&self, feed: &mut Feed, (mut number, mut line): Place, mut lines: usize) -> Place {
        while lines > line && number > feed.numbers().start {
            lines -= line;
            number -= 1;
            line = feed.lines(number, self.size.0).len();
        }
        (number, line.saturating_sub(lines))
    }

    fn scroll(&mut self, pane: Pane, lines: isize, feed: &mut Feed) {
        if pane != Pane::Conversation {
            return self.side(pane).scroll(lines);
        }
        let top = self.top_line(feed);
        let (mut number, mut line) = (top.0, top.1 + lines.max(0) as usize);
        while number < feed.numbers().end && line >= feed.lines(number, self.size.0).len() {
            line -= feed.lines(number, self.size.0).len();
            number += 1;
        }
        self.top = Some(if lines < 0 {
            self.above(feed, top, lines.unsigned_abs())
        } else {
            (number, line)
        });
    }

    /// Whether the key was for the panes.
    pub fn press(&mut self, key: KeyEvent, feed: &mut Feed) -> bool {
        let area = self.areas.iter().find(|(pane, _)| *pane == self.focus);
        let page = area.map_or(1, |(_, area)| area.height.saturating_sub(2).max(1) as isize);
        let (alt, is_side) = (key.modifiers == KeyModifiers::ALT, self.focus != Pane::Conversation);
        match key.code {
            KeyCode::Tab => self.focus = Pane::ALL[(self.focus as usize + 1) % Pane::ALL.len()],
            KeyCode::F(number @ 1..=5) => self.focus = Pane::ALL[usize::from(number) - 1],
            KeyCode::PageUp => self.scroll(self.focus, -page, feed),
            KeyCode::PageDown => self.scroll(self.focus, page, feed),
            KeyCode::Up if is_side => self.scroll(self.focus, -1, feed),
            KeyCode::Down if is_side => self.scroll(self.focus, 1, feed),
            KeyCode::End if key.modifiers == KeyModifiers::CONTROL => self.follow(),
            KeyCode::Up | KeyCode::Down if alt => self.mark(key.code == KeyCode::Up, feed),
            KeyCode::Enter if let Some(number) = self.marked => self.toggle(number, feed),
            KeyCode::Esc if self.marked.is_some() => self.marked = None,
            _ => {
                self.marked = None;
                return false;
            }
        }
        true
    }

    fn mark(&mut self, upwards: bool, feed: &mut Feed) {
        let from = self.marked.unwrap_or(feed.numbers().end);
        let mut foldable = feed.numbers().filter(|number| feed.is_foldable(*number));
        let next =
            if upwards { foldable.rfind(|it| *it < from) } else { foldable.find(|it| *it > from) };
        self.marked = next.or(self.marked);
        if let Some(number) = next.filter(|number| !self.visible.contains(&(*number, 0))) {
            self.top = Some((number, 0));
        }
    }

    /// The screen stays where it is, so the cell opens downwards.
    fn toggle(&mut self, number: usize, feed: &mut Feed) {
        self.top = Some(self.top_line(feed).min((number, 0)));
        feed.toggle(number);
    }

    pub fn point(&mut self, mouse: MouseEvent, feed: &mut Feed) {
        let under = |areas: &[(Pane, Rect)]| {
            areas
                .iter()
                .copied()
                .find(|(_, it)| it.contains(Position::new(mouse.column, mouse.row)))
        };
        let is_click = mouse.kind == MouseEventKind::Down(MouseButton::Left);
        match (under(&self.tabs), under(&self.areas)) {
            (Some((pane, _)), _) if is_click => self.focus = pane,
            (_, Some((pane, area))) if is_click => {
                self.focus = pane;
                let place = self.visible.get(usize::from(mouse.row - area.y)).copied();
                let is_foldable = |it: &Place| pane == Pane::Conversation && feed.is_foldable(it.0);
                if let Some((number, _)) = place.filter(is_foldable) {
                    self.toggle(number, feed);
                }
            }
            (_, Some((pane, _))) if wheel(mouse) != 0 => self.scroll(pane, wheel(mouse), feed),
            _ => {}
        }
    }
}
