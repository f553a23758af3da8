//! A question with choices, which takes the prompt's place. It can also be answered in words.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use tokio::sync::oneshot;

use super::app::App;
use super::dialog::REACTION;
use super::draft::Draft;
use super::text::{BOLD, PLAIN, Row, STRONG, WARY, span};
use crate::chat::{MultipleChoice, Picked};
use crate::terminal::typing::PAUSE;

pub struct Choosing {
    question: MultipleChoice,
    reply: oneshot::Sender<Picked>,
    selected: usize,
    pub words: Draft,
    /// Until then keys go to the message that was being typed, and each puts the moment off.
    pub held_until: Option<Instant>,
}

impl Choosing {
    pub fn new(
        question: MultipleChoice,
        reply: oneshot::Sender<Picked>,
        typed: Option<Instant>,
    ) -> Self {
        let paused = typed.map(|at| at + PAUSE);
        let held_until = Some(paused.into_iter().fold(Instant::now() + REACTION, Ord::max));
        Self { question, reply, selected: 0, words: Draft::default(), held_until }
    }

    fn picked(&self) -> Picked {
        match self.words.text().trim() {
            "" => Picked::Choice(self.selected),
            typed => self.question.read(typed),
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        if self.held_until.is_some() {
            return vec![Row::words("A question is waiting…", WARY)];
        }
        let picked = self.picked();
        let choices = self.question.choices.iter().enumerate().map(|(at, choice)| {
            let (mark, style) =
                if picked == Picked::Choice(at) { ("›", STRONG) } else { (" ", PLAIN) };
            Row::words(choice, style).after(span(format!("{mark} {}. ", at + 1), style))
        });
        let rows = [Row::words(&self.question.title, BOLD)].into_iter().chain(choices);
        rows.map(|row| row.within(span("▌ ", WARY), span("▌ ", WARY))).collect()
    }
}

impl App {
    /// Whether the question took the key.
    pub(super) fn choose(&mut self, key: KeyEvent) -> bool {
        let Some(choosing) = self.choosing.as_mut().filter(|_| key.code != KeyCode::Esc) else {
            return false;
        };
        if choosing.held_until.is_some() {
            choosing.held_until = Some(Instant::now() + PAUSE);
            return false;
        }
        let count = choosing.question.choices.len();
        match (key.code, choosing.picked()) {
            (KeyCode::Enter, picked) => {
                if let Some(choosing) = self.choosing.take() {
                    let _ = choosing.reply.send(picked);
                }
            }
            (KeyCode::Up | KeyCode::Down, Picked::Choice(at)) => {
                let step = if key.code == KeyCode::Up { count - 1 } else { 1 };
                choosing.selected = (at + step) % count;
                choosing.words.set("");
            }
            _ => drop(choosing.words.press(key)),
        }
        true
    }
}
