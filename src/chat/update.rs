//! What a chat tells its front end, besides the events of the loop.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::agent::{ContextFile, ContextUse, Event, Record, Spent};
use crate::config::Effort;
use crate::platform::problem::Problem;
use crate::provider::ModelInfo;
use crate::sandbox::{Finished, SandboxError};
use crate::session::{Answer, Question};
use crate::verify::Verdict;

pub enum Update {
    /// Work on this line has started.
    Began(String),
    Event(Event),
    Show(Shown),
    Ask(Question, oneshot::Sender<Answer>),
    Pick(MultipleChoice, oneshot::Sender<Picked>),
    /// A process to run on the user's terminal.
    Attach(Box<std::process::Command>, oneshot::Sender<Result<Finished, SandboxError>>),
    /// The chosen value is to be sent as a line.
    Choose {
        title: String,
        choices: Vec<Choice>,
    },
    /// A file to open in the user's editor.
    Edit(PathBuf),
    /// The settings lead to no model, as was just reported.
    NoModel,
    /// Asks for `snapcontext init` on the user's terminal, and whether it saved a provider.
    SetUp(oneshot::Sender<bool>),
    /// Text for the clipboard, which no program could take.
    Copy(String),
    /// Text for the draft.
    Insert(String),
    /// Switches between vi's keys and the usual ones.
    ToggleVim,
    /// Nothing is left to do.
    Idle,
    /// Lines that were waiting when the work was interrupted.
    Unsent(Vec<String>),
    /// Another conversation, of which these are the last records.
    Switched(Vec<Record>),
    Status(Box<Status>),
    /// All that the chat has changed so far.
    Diff(String),
    Commands(Vec<Choice>),
    /// The project's files and symbols.
    Names(Arc<Vec<Choice>>),
}

pub struct MultipleChoice {
    pub title: String,
    pub choices: Vec<String>,
}

impl MultipleChoice {
    /// A choice's number, or else the user's own words.
    pub fn read(&self, typed: &str) -> Picked {
        let typed = typed.trim();
        match typed.parse::<usize>() {
            Ok(number) if (1..=self.choices.len()).contains(&number) => Picked::Choice(number - 1),
            _ if typed.is_empty() => Picked::Nothing,
            _ => Picked::Words(typed.to_owned()),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Picked {
    /// Its position, from 0.
    Choice(usize),
    Words(String),
    Nothing,
}

#[derive(Clone, Debug)]
pub enum Shown {
    Note(String),
    Warning(String),
    Text(String),
    Markdown(String),
    Diff(String),
    Problem(Problem),
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    pub detail: String,
    pub value: String,
}

impl Choice {
    pub fn new(
        label: impl Into<String>,
        detail: impl Into<String>,
        value: impl Into<String>,
    ) -> Self {
        Self { label: label.into(), detail: detail.into(), value: value.into() }
    }
}

#[derive(Clone, Default)]
pub struct Status {
    pub model: Option<ModelInfo>,
    pub effort: Option<Effort>,
    /// The kind that runs; until one does, the kind that is set.
    pub sandbox: String,
    pub context: Option<ContextUse>,
    /// By this chat, whose budgets it counts against.
    pub spent: Spent,
    /// What the conversation had cost before this chat took it up.
    pub earlier_cost: Option<f64>,
    /// Whether the tests passed, and whether that still holds.
    pub verdict: Option<Verdict>,
    pub files: Vec<ContextFile>,
}

impl Status {
    /// In US dollars, with what a resumed conversation had cost.
    pub fn cost(&self) -> Option<f64> {
        self.spent.cost.into_iter().chain(self.earlier_cost).reduce(|a, b| a + b)
    }
}
