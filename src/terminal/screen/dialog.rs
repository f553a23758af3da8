//! What takes the prompt's place for a moment: an approval, or a picker.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tokio::sync::oneshot;

use super::diff::{self, Names};
use super::draft::Draft;
use super::menu::Menu;
use super::text::{BOLD, DIM, Flow, PLAIN, Row, STRONG, WARY, span};
use crate::chat::Choice;
use crate::session::{Answer, Detail, Question};
use crate::terminal::typing::PAUSE;

/// Nobody reads and answers faster than this, so an earlier key was meant for the draft.
pub const REACTION: Duration = Duration::from_millis(300);

pub struct Approval {
    pub question: Question,
    reply: oneshot::Sender<Answer>,
    pub stage: Stage,
    /// Whether the mode asks before each edit.
    pub edits_are_asked: bool,
}

pub enum Stage {
    /// Until then keys go to the draft, and each of them puts the moment off.
    Waiting(Instant),
    Asking,
    Reason(Draft),
    /// The answers so far.
    Hunks(Vec<bool>),
}

pub enum Pressed {
    Answered(Answer),
    AcceptedAllEdits,
    Taken,
    ForTheDraft,
}

impl Approval {
    pub fn new(question: Question, reply: oneshot::Sender<Answer>) -> Self {
        Self {
            question,
            reply,
            edits_are_asked: false,
            stage: Stage::Waiting(Instant::now() + REACTION),
        }
    }

    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }

    /// Takes no answer for a moment, nor until the typing has paused.
    pub fn hold(&mut self, typed: Option<Instant>) {
        let paused = typed.map(|at| at + PAUSE);
        self.stage = Stage::Waiting(paused.into_iter().fold(Instant::now() + REACTION, Ord::max));
    }

    fn may_accept_all(&self) -> bool {
        self.edits_are_asked && matches!(self.question.detail, Detail::Diff(_))
    }

    fn hunks(&self) -> Vec<&str> {
        match &self.question.detail {
            Detail::Diff(diff) => crate::workspace::diff::hunks(diff),
            Detail::Text(_) => Vec::new(),
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Pressed {
        let hunks = self.hunks().len();
        let may_accept_all = self.may_accept_all();
        let is_bare = (key.modifiers - KeyModifiers::SHIFT).is_empty();
        let letter = key.code.as_char().filter(|_| is_bare).map(|it| it.to_ascii_lowercase());
        match (&mut self.stage, letter) {
            (Stage::Asking, Some('y')) => return Pressed::Answered(Answer::Once),
            (Stage::Asking, Some('n')) => return Pressed::Answered(Answer::No(None)),
            (Stage::Asking, Some('a')) if self.question.always.is_some() => {
                return Pressed::Answered(Answer::Always);
            }
            (Stage::Asking, Some('e')) if may_accept_all => return Pressed::AcceptedAllEdits,
            (Stage::Asking, Some('r')) => self.stage = Stage::Reason(Draft::default()),
            (Stage::Asking, Some('h')) if hunks > 1 => self.stage = Stage::Hunks(Vec::new()),
            (Stage::Asking, None) if key.code == KeyCode::Enter => {}
            (Stage::Waiting(_) | Stage::Asking, _) => {
                self.hold(Some(Instant::now()));
                return Pressed::ForTheDraft;
            }
            (Stage::Reason(_) | Stage::Hunks(_), None) if key.code == KeyCode::Esc => {
                self.stage = Stage::Asking;
            }
            (Stage::Reason(draft), None) if key.code == KeyCode::Enter => {
                let reason = Some(draft.text().trim().to_owned()).filter(|it| !it.is_empty());
                return Pressed::Answered(Answer::No(reason));
            }
            (Stage::Reason(draft), _) => drop(draft.press(key)),
            (Stage::Hunks(kept), Some(letter @ ('y' | 'n'))) => {
                kept.push(letter == 'y');
                if kept.len() == hunks {
                    return Pressed::Answered(Answer::Hunks(kept.clone()));
                }
            }
            (Stage::Hunks(_), _) => {}
        }
        Pressed::Taken
    }

    /// The hunk that is being decided.
    pub fn hunk(&self) -> Option<Vec<Row>> {
        let Stage::Hunks(kept) = &self.stage else { return None };
        Some(diff::render(self.hunks().get(kept.len())?, Names::Hidden))
    }

    pub fn rows(&self) -> Vec<Row> {
        let Question { title, notes, always, .. } = &self.question;
        let hunks = self.hunks().len();
        let (title, keys) = match &self.stage {
            Stage::Waiting(_) => return vec![Row::words("A question is waiting…", WARY)],
            Stage::Reason(_) => {
                ("Why not, or what instead?".into(), vec![("Enter", "send"), ("Esc", "back")])
            }
            Stage::Hunks(kept) => (
                format!("Apply hunk {} of {hunks}?", kept.len() + 1),
                vec![("y", "yes"), ("n", "no"), ("Esc", "back")],
            ),
            Stage::Asking => {
                let mut keys = vec![("y", "yes"), ("n", "no"), ("r", "no, with a reason")];
                keys.extend((hunks > 1).then_some(("h", "hunk by hunk")));
                keys.extend(always.as_ref().map(|_| ("a", "always")));
                keys.push(("Esc", "stop"));
                (title.clone(), keys)
            }
        };
        let mut rows = vec![Row::words(title, BOLD)];
        rows.extend(notes.iter().map(|note| Row::words(note, WARY)));
        let keys = keys.into_iter().flat_map(|(key, what)| {
            [span(format!("[{key}]"), STRONG), span(format!(" {what}  "), PLAIN)]
        });
        rows.push(Row::new(Flow::Words, keys.collect()));
        if matches!(self.stage, Stage::Asking) && self.may_accept_all() {
            let offer = vec![span("[e]", STRONG), span(" accept all edits for this chat", PLAIN)];
            rows.push(Row::new(Flow::Words, offer));
        }
        if let (Stage::Asking, Some(rule)) = (&self.stage, always) {
            rows.push(Row::words(format!("always saves: {rule}"), DIM));
        }
        rows.into_iter().map(|row| row.within(span("▌ ", WARY), span("▌ ", WARY))).collect()
    }
}

pub struct Picker {
    pub title: String,
    pub query: Draft,
    pub menu: Menu,
    pub purpose: Purpose,
    choices: Vec<Choice>,
}

/// What becomes of the chosen value.
#[derive(Clone, Copy)]
pub enum Purpose {
    Send,
    Draft,
}

impl Picker {
    pub fn new(title: String, choices: Vec<Choice>, purpose: Purpose) -> Self {
        Self { title, query: Draft::default(), menu: Menu::of(&choices, ""), purpose, choices }
    }

    pub fn paste(&mut self, text: &str) {
        self.query.insert(text.trim());
        self.menu = Menu::of(&self.choices, self.query.text());
    }

    pub fn press(&mut self, key: KeyEvent) {
        if !self.menu.press(key) && self.query.press(key) {
            self.menu = Menu::of(&self.choices, self.query.text());
        }
    }
}
