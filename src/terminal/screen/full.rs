//! The full-screen renderer. A wide window shows every pane at once, a narrow one a tab at a time.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Color;
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Padding};

use super::app::App;
use super::footer::{self, Footer};
use super::pane::{Pager, Pane};
use super::text::{DIM, Lines, MARKED, PLAIN, STRONG, WARY, span};

const WIDE: u16 = 120;

pub fn draw(frame: &mut Frame, app: &mut App, coloured: bool) {
    match &mut app.pager {
        Some(pager) => draw_pager(frame, pager),
        None => draw_panes(frame, app),
    }
    if !coloured {
        frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
}

fn draw_pager(frame: &mut Frame, pager: &mut Pager) {
    let [body, foot] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    put(frame, body, pager.view(body.width.into(), body.height.into()));
    let keys = format!(" {}  Up, Down, PgUp, PgDn scroll · q closes ", pager.position());
    put(frame, foot, vec![span(keys, MARKED).into()]);
}

fn draw_panes(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    let Footer { lines, cursor } =
        footer::of(app, area.width.saturating_sub(1).into(), area.height.into());
    let foot_height = lines.len() as u16;
    let head_height = u16::from(area.height > foot_height);
    let heights =
        [Constraint::Length(head_height), Constraint::Fill(1), Constraint::Length(foot_height)];
    let [head, body, foot] = Layout::vertical(heights).areas(area);
    put(frame, foot, lines);
    if let Some((column, row)) = cursor {
        frame.set_cursor_position((foot.x + column as u16, foot.y + row as u16));
    }

    app.panes.areas.clear();
    if area.width < WIDE {
        draw_pane(frame, app, app.panes.focus, body);
    } else {
        let columns = Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).spacing(1);
        let [left, right] = columns.areas(body);
        draw_pane(frame, app, Pane::Conversation, left);
        draw_sides(frame, app, right);
    }
    draw_tabs(frame, app, head);
}

fn draw_sides(frame: &mut Frame, app: &mut App, area: Rect) {
    let sides = &Pane::ALL[1..];
    let (width, height) = (area.width.saturating_sub(2).into(), area.height.into());
    // A title above, and an empty line below.
    let needs = sides.iter().map(|pane| app.panes.side(*pane).height(width, height).max(1) + 2);
    let needs: Vec<usize> = needs.collect();
    let mut heights = vec![0; sides.len()];
    for _ in 0..height {
        let weight = |at: usize| if sides[at] == app.panes.focus { 1 } else { 4 };
        let wanting = (0..sides.len()).filter(|at| heights[*at] < needs[*at]);
        let neediest = wanting.min_by_key(|at| heights[*at] * weight(*at));
        neediest.into_iter().for_each(|at| heights[at] += 1);
    }
    let areas =
        Layout::vertical(heights.iter().map(|it| Constraint::Length(*it as u16))).split(area);
    let edge = Block::new().borders(Borders::LEFT).border_style(DIM);
    frame.render_widget(edge, area);
    for (pane, area) in sides.iter().zip(areas.iter()) {
        let style = if *pane == app.panes.focus { STRONG } else { PLAIN };
        let title = span(format!("{} ", pane.words().0), style.remove_modifier(DIM.add_modifier));
        let block = Block::new().borders(Borders::TOP).border_style(DIM).title(title);
        let area = Block::new().padding(Padding::left(2)).inner(*area);
        draw_pane(frame, app, *pane, block.inner(area));
        frame.render_widget(block, area);
    }
}

fn draw_pane(frame: &mut Frame, app: &mut App, pane: Pane, area: Rect) {
    let (width, height) = (area.width.into(), area.height.into());
    app.panes.areas.push((pane, area));
    let lines = match pane {
        Pane::Conversation => app.panes.conversation(&mut app.feed, width, height),
        _ if app.panes.side(pane).is_empty() => vec![span(pane.words().1, DIM).into()],
        _ => app.panes.side(pane).view(width, height),
    };
    put(frame, area, lines);
}

fn draw_tabs(frame: &mut Frame, app: &mut App, area: Rect) {
    app.panes.tabs.clear();
    let mut line = Line::default();
    for pane in Pane::ALL {
        let tab = span(
            format!(" {} ", pane.words().0),
            if pane == app.panes.focus { MARKED } else { PLAIN },
        );
        let place = Rect { x: area.x + line.width() as u16, width: tab.width() as u16, ..area };
        app.panes.tabs.push((pane, place));
        line.spans.push(tab);
    }
    line.spans.push(match app.panes.is_following() {
        true => span("  Tab switches · PgUp scrolls · Ctrl-T inline", DIM),
        false => span("  more below · Ctrl-End follows", WARY),
    });
    put(frame, area, vec![super::text::clip(line, area.width.into())]);
}

fn put(frame: &mut Frame, area: Rect, lines: Lines) {
    for (line, row) in lines.iter().zip(area.rows()) {
        frame.render_widget(line, row);
    }
}
