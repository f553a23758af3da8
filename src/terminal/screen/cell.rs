//! One item of the conversation, and how it looks.

use serde_json::Value;

use super::diff::{self, Names};
use super::markdown;
use super::text::{self, BAD, BOLD, DIM, Flow, GOOD, PLAIN, Row, STRONG, WARY, span};
use crate::agent::{ASK_TOOL, PLAN_TOOL};
use crate::chat::Shown;
use crate::session::{Detail, Question};
use crate::terminal::command_ending;
use crate::terminal::plain::{some_of, subject};
use crate::verify::TestRun;
use crate::workspace::diff::count_changes;

const OWN_ROWS: usize = 12;
const EDIT_ROWS: usize = 40;
const PROPOSAL_ROWS: usize = 300;
const FAILURE_ROWS: usize = 3;

#[derive(Clone, Debug)]
pub enum Cell {
    Banner(String),
    User(String),
    Reply(String),
    Reasoning(String),
    Tool(Call, Outcome),
    Proposal(Question),
    Tests(TestRun),
    /// What the tests say of a turn.
    Receipt(String),
    Shown(Shown),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub ok: bool,
    pub output: String,
    pub diff: Option<String>,
    /// The diff stands just above, in the question that it was approved by.
    pub was_proposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Folded,
    Expanded,
}

impl Cell {
    pub fn rows(&self, width: usize, fold: Fold) -> Vec<Row> {
        match self {
            Self::Banner(root) => vec![
                Row::new(
                    Flow::Clipped,
                    vec![
                        span("SnapContext ", STRONG),
                        span(format!("{}  {root}", env!("CARGO_PKG_VERSION")), DIM),
                    ],
                ),
                Row::words("/ commands   @ files and symbols   ! shell   /help for keys", DIM),
            ],
            Self::User(text) => {
                let rows = at_most(text::rows(text, Flow::Words, BOLD), OWN_ROWS, fold);
                let lead = |number| span(if number == 0 { "> " } else { "  " }, STRONG);
                rows.into_iter().enumerate().map(|(number, row)| row.after(lead(number))).collect()
            }
            Self::Reply(text) => markdown::render(text, width),
            Self::Reasoning(text) => text::rows(text.trim(), Flow::Words, DIM).collect(),
            Self::Tool(call, outcome) => tool(call, outcome, fold),
            Self::Proposal(question) => proposal(question, fold),
            Self::Tests(run) => tests(run, fold),
            Self::Receipt(text) => at_most(text.lines().map(indented_words), PROPOSAL_ROWS, fold),
            Self::Shown(shown) => show(shown, width, fold),
        }
    }

    /// Whether it is set without a blank line after another such cell.
    pub fn is_minor(&self) -> bool {
        matches!(self, Self::Tool(..) | Self::Tests(_) | Self::Shown(Shown::Note(_)))
    }

    /// About the bytes that it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::Banner(text)
            | Self::Receipt(text)
            | Self::User(text)
            | Self::Reply(text)
            | Self::Reasoning(text) => text.len(),
            Self::Tool(_, it) => {
                it.output.len() + it.diff.as_ref().map_or(0, |diff| diff.len() * 2)
            }
            Self::Proposal(Question {
                detail: Detail::Diff(text) | Detail::Text(text), ..
            }) => text.len(),
            Self::Tests(run) => run.output.len(),
            Self::Shown(Shown::Problem(problem)) => problem.message.len(),
            Self::Shown(
                Shown::Note(text)
                | Shown::Warning(text)
                | Shown::Text(text)
                | Shown::Markdown(text)
                | Shown::Diff(text),
            ) => text.len(),
        }
    }
}

fn tool(call: &Call, outcome: &Outcome, fold: Fold) -> Vec<Row> {
    let mut head = vec![
        if outcome.ok { span("✓ ", GOOD) } else { span("✗ ", BAD) },
        span(format!("{} ", call.name), BOLD),
        span(subject(&call.arguments), PLAIN),
    ];
    match (outcome.diff.as_deref().map(count_changes), outcome.output.lines().count()) {
        (Some((added, removed)), _) => {
            head.extend([span(format!("  +{added}"), GOOD), span(format!(" -{removed}"), BAD)]);
        }
        (None, 0 | 1) => {}
        (None, lines) => head.push(span(format!("  {lines} lines"), DIM)),
    }
    let mut rows = vec![Row::new(Flow::Clipped, head)];
    let indented = |row: Row| row.after(span("  ", PLAIN));
    if fold == Fold::Expanded {
        if outcome.diff.is_none() {
            rows.push(indented(Row::new(Flow::Exact, vec![span(call.arguments.to_string(), DIM)])));
        }
        rows.extend(text::rows(&outcome.output, Flow::Exact, PLAIN).map(indented));
    } else if let Some(ending) = command_ending::of(&call.name, outcome.ok, &outcome.output) {
        let printed = ending.printed.iter().map(|it| Row::new(Flow::Clipped, vec![span(it, DIM)]));
        let style = if outcome.ok { DIM } else { WARY };
        let status = ending.status.iter().map(|line| Row::words(line, style));
        rows.extend(printed.chain(status).map(indented));
    } else if !outcome.ok || [ASK_TOOL, PLAN_TOOL].contains(&call.name.as_str()) {
        let flow = if outcome.output.lines().count() > 1 { Flow::Clipped } else { Flow::Words };
        rows.extend(text::rows(&outcome.output, flow, DIM).take(FAILURE_ROWS).map(indented));
    }
    if let Some(diff) = &outcome.diff
        && (fold == Fold::Expanded || !outcome.was_proposed)
    {
        rows.extend(at_most(diff::render(diff, Names::Hidden), EDIT_ROWS, fold));
    }
    rows
}

/// Wraps under its own indent.
fn indented_words(line: &str) -> Row {
    let words = line.trim_start();
    Row::words(words, PLAIN).after(span(&line[..line.len() - words.len()], PLAIN))
}

fn proposal(question: &Question, fold: Fold) -> Vec<Row> {
    match &question.detail {
        Detail::Diff(diff) => at_most(diff::render(diff, Names::Shown), PROPOSAL_ROWS, fold),
        // Never shortened, and behind a bar so that no line of it can pose as our own.
        Detail::Text(text) => text::rows(text, Flow::Exact, PLAIN)
            .map(|row| row.within(span("  | ", WARY), span("  | ", WARY)))
            .collect(),
    }
}

pub fn tests(run: &TestRun, fold: Fold) -> Vec<Row> {
    let (mark, style) = if run.passed { ("✓ ", GOOD) } else { ("✗ ", BAD) };
    let head = vec![
        span("tests ", BOLD),
        span(&run.status, style),
        span(format!("  {} ({:.1} s)", run.command, run.seconds), DIM),
    ];
    let mut details = Vec::from_iter(
        (!run.failures.is_empty()).then(|| Row::words(some_of(run.failures.clone()), BAD)),
    );
    if fold == Fold::Expanded || details.is_empty() {
        details.extend(at_most(text::rows(&run.output, Flow::Exact, PLAIN), OWN_ROWS, fold));
    }
    let details = details.into_iter().map(|row| row.after(span("  ", PLAIN)));
    [Row::new(Flow::Words, head).after(span(mark, style))].into_iter().chain(details).collect()
}

fn show(shown: &Shown, width: usize, fold: Fold) -> Vec<Row> {
    let labelled = |label: &str, style, text: &str| {
        let lead = |number| if number == 0 { label.to_owned() } else { " ".repeat(label.len()) };
        let rows = text::rows(text, Flow::Words, PLAIN).enumerate();
        rows.map(|(number, row)| row.after(span(lead(number), style))).collect::<Vec<_>>()
    };
    match shown {
        Shown::Note(text) => text::rows(text, Flow::Words, DIM).collect(),
        Shown::Warning(text) => labelled("warning: ", WARY, text),
        Shown::Text(text) => at_most(text::rows(text, Flow::Code, PLAIN), PROPOSAL_ROWS, fold),
        Shown::Markdown(text) => markdown::render(text, width),
        Shown::Diff(diff) => at_most(diff::render(diff, Names::Shown), PROPOSAL_ROWS, fold),
        Shown::Problem(problem) => {
            let hint = labelled("hint: ", STRONG, problem.hint.as_deref().unwrap_or_default());
            [labelled("error: ", BAD, &problem.message), hint].concat()
        }
    }
}

fn at_most(rows: impl IntoIterator<Item = Row>, most: usize, fold: Fold) -> Vec<Row> {
    let mut rows: Vec<Row> = rows.into_iter().collect();
    if fold == Fold::Folded && rows.len() > most + 1 {
        let more = rows.split_off(most).len();
        rows.push(Row::words(format!("… {more} more lines (Ctrl-O shows them)"), DIM));
    }
    rows
}
