//! The lines below the conversation: work under way, the prompt or a dialog, and the status.

use std::time::Duration;

use ratatui::text::Line;

use super::app::App;
use super::dialog::Stage;
use super::draft::Draft;
use super::text::{
    self, ACCENT, BAD, BOLD, DIM, Flow, GOOD, Lines, PLAIN, Row, STRONG, Spans, WARY, span,
};
use super::todos;
use crate::chat::{Handle, Status};
use crate::platform::text::Cut;
use crate::policy::Mode;
use crate::terminal::countdown;
use crate::terminal::plain::subject;
use crate::verify::Validity;

pub const SPIN: Duration = Duration::from_millis(120);
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
const MENU_LINES: usize = 8;
const MOST_LISTED: usize = 4;

/// Never empty, and never taller than the screen.
#[derive(Default)]
pub struct Footer {
    pub lines: Lines,
    /// Column and row.
    pub cursor: Option<(usize, usize)>,
}

pub fn of(app: &mut App, width: usize, height: usize) -> Footer {
    let mut footer = Footer { lines: vec![Line::default()], cursor: None };
    let mut menu = Lines::new();
    let menu_lines = MENU_LINES.min(height / 3).max(1);
    if let Some(approval) = app.approvals.front_mut() {
        let mut hunk = text::fit(&approval.hunk().unwrap_or_default(), width);
        let room = height.saturating_sub(8).max(1);
        if hunk.len() > room {
            hunk.truncate(room);
            hunk.push(span("… Ctrl-O shows the whole hunk", DIM).into());
        }
        footer.lines.extend(hunk.into_iter().chain(text::fit(&approval.rows(), width)));
        match &mut approval.stage {
            Stage::Reason(draft) => footer.prompt(draft, "", width, 3),
            Stage::Asking | Stage::Hunks(_) if app.composer.is_empty() => {}
            _ => footer.prompt(&mut app.composer.draft, "", width, 3),
        }
    } else if let Some(choosing) = &mut app.choosing {
        footer.lines.extend(text::fit(&choosing.rows(), width));
        if choosing.held_until.is_some() {
            footer.prompt(&mut app.composer.draft, "", width, 3);
        } else {
            let hint = "Enter takes the marked one; or type a number, or your own answer";
            footer.prompt(&mut choosing.words, hint, width, 3);
        }
    } else if let Some(picker) = &mut app.picker {
        footer.lines.push(span(&picker.title, BOLD).into());
        footer.prompt(&mut picker.query, "type to narrow, Enter to choose, Esc to close", width, 1);
        menu = picker.menu.lines(width, menu_lines);
    } else {
        footer.lines.extend(text::fit(&todos::rows(&app.todos, (height / 4).max(1)), width));
        footer.lines.extend(text::fit(&activity(app), width));
        let hint =
            if app.work.is_some() { "Type to steer" } else { "Describe a task, or ask a question" };
        footer.prompt(&mut app.composer.draft, hint, width, (height / 3).max(1));
        menu.extend(app.composer.menu.iter().flat_map(|it| it.lines(width, menu_lines)));
    }
    match app.flash {
        _ if !menu.is_empty() => footer.lines.extend(menu),
        Some(flash) => footer.lines.push(span(flash, WARY).into()),
        None if app.composer.is_in_normal_mode() => {
            footer.lines.push(span("  -- NORMAL --  i inserts", DIM).into());
        }
        None => footer.lines.extend(status(&app.status, &app.chat, width)),
    }
    footer.within(width, height.max(1))
}

impl Footer {
    fn prompt(&mut self, draft: &mut Draft, hint: &str, width: usize, height: usize) {
        let (mut lines, (column, row)) = draft.view(width.saturating_sub(3), height);
        if draft.text().is_empty() {
            lines = vec![span(hint, DIM).into()];
        }
        self.cursor = Some(((column + 2).min(width), self.lines.len() + row));
        for (number, line) in lines.into_iter().enumerate() {
            let lead = span(if number == 0 { "> " } else { "  " }, STRONG);
            self.lines.push([vec![lead], line.spans].concat().into());
        }
    }

    /// On a tiny screen the top goes first, as far as the cursor.
    fn within(self, width: usize, height: usize) -> Self {
        let over = self.lines.len().saturating_sub(height);
        let top = self.cursor.map_or(over, |(_, row)| over.min(row));
        let lines = self.lines.into_iter().skip(top).take(height);
        Self {
            lines: lines.map(|line| text::clip(line, width)).collect(),
            cursor: self.cursor.map(|(column, row)| (column, row - top)),
        }
    }
}

fn activity(app: &App) -> Vec<Row> {
    let Some(work) = &app.work else { return Vec::new() };
    let elapsed = work.since.elapsed();
    let frame = SPINNER[(elapsed.as_millis() / SPIN.as_millis()) as usize % SPINNER.len()];
    let clipped = |spans: Spans| Row::new(Flow::Clipped, spans);
    let calls = app.feed.running.iter().take(MOST_LISTED).map(|call| {
        clipped(vec![
            span(format!("  {} ", call.name), BOLD),
            span(subject(&call.arguments), PLAIN),
        ])
    });
    let mut output = Vec::new();
    if let Some((live, heard)) = &work.command {
        let lines = text::rows(&live.tail, Flow::Clipped, DIM).filter(|_| !live.tail.is_empty());
        output.extend(lines.map(|row| row.after(span("  | ", DIM))));
        let seconds = live.seconds + heard.elapsed().as_secs();
        let key = if app.chat.jobs().is_awaited() { " · Ctrl-B goes on without it" } else { "" };
        output.push(clipped(vec![span(format!("  running for {seconds} s{key}"), DIM)]));
    }
    let wait = work.retry_due.and_then(countdown::time_left);
    let doing = clipped(vec![
        span(format!("{frame} {}", wait.as_ref().unwrap_or(&work.doing)), ACCENT),
        span(format!("  {} s · Esc interrupts", elapsed.as_secs()), DIM),
    ]);
    let waiting = app.chat.waiting().into_iter().take(MOST_LISTED).map(|line| {
        let start = line.first_chars(300).to_owned();
        clipped(vec![span("  queued: ", DIM), span(start, PLAIN)])
    });
    calls.chain(output).chain([doing]).chain(waiting).chain([Row::default()]).collect()
}

/// One line where it fits, else as many as it takes.
fn status(status: &Status, chat: &Handle, width: usize) -> Lines {
    let mut parts = vec![match chat.mode() {
        Mode::ConfirmEdits => span("ask", ACCENT),
        Mode::AcceptEdits => span("accept edits", WARY),
        Mode::ReadOnly => span("read-only", GOOD),
        Mode::Plan => span("plan mode", GOOD),
    }];
    parts.extend(match chat.jobs().running() {
        0 => None,
        1 => Some(span("1 job", ACCENT)),
        jobs => Some(span(format!("{jobs} jobs"), ACCENT)),
    });
    let effort =
        status.effort.map(|effort| format!(" {effort:?}").to_lowercase()).unwrap_or_default();
    parts.extend(status.model.iter().map(|it| span(format!("{}{effort}", it.model), DIM)));
    parts.extend(match status.sandbox.as_str() {
        "" => None,
        "off" => Some(span("no sandbox", WARY)),
        name => Some(span(format!("{name} sandbox"), DIM)),
    });
    let used = status.context.map_or(0, |used| used.total());
    let window =
        status.context.and_then(|it| it.window).or(status.model.as_ref().and_then(|it| it.window));
    parts.push(match window.map(|window| (used * 100).div_ceil(window.max(1))) {
        Some(percent) => span(format!("context {percent}%"), if percent < 70 { DIM } else { WARY }),
        None => span(format!("context {:.1}k", used as f64 / 1000.0), DIM),
    });
    parts.push(match status.cost() {
        None if status.spent.requests > 0 => span("cost ?", DIM),
        cost => span(format!("${:.2}", cost.unwrap_or(0.0)), DIM),
    });
    parts.push(match &status.verdict {
        None => span("untested", DIM),
        Some(verdict) if verdict.is_valid_pass() => span(verdict.words(), GOOD),
        Some(verdict) if verdict.validity == Validity::Valid => span(verdict.words(), BAD),
        Some(verdict) => span(verdict.words(), WARY),
    });
    let mut lines = Lines::new();
    for part in parts {
        let needed = text::width_of(&part.content) + 3;
        match lines.last_mut().filter(|line| text::spans_width(&line.spans) + needed <= width) {
            Some(line) => line.spans.extend([span(" · ", DIM), part]),
            None => lines.push(vec![span("  ", PLAIN), part].into()),
        }
    }
    lines
}
