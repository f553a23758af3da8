//! Asks the person at the terminal.

use std::io::{self, IsTerminal};

use futures_util::future::BoxFuture;

use super::output::{notice, write_stderr};
use super::style::{Tone, inert, paint, paint_diff};
use super::typing;
use crate::session::{Answer, Detail, Person, Question};

const TRIES: usize = 3;

pub struct Terminal(());

impl Terminal {
    /// `None` when nobody could see a question or answer it.
    pub fn open() -> Option<Self> {
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(Self(()))
    }

    /// One typed line, or `None` at the end of input.
    pub fn ask_line(prompt: &str) -> Option<String> {
        write_stderr(&paint(Tone::Bold, prompt));
        let mut line = String::new();
        (io::stdin().read_line(&mut line).ok()? > 0).then(|| line.trim().to_owned())
    }

    /// Anything but a yes is a no.
    pub fn confirm(prompt: &str) -> bool {
        Self::ask_line(prompt).is_some_and(|line| is_yes(&line))
    }

    /// For a question that comes in the middle of work: what was typed before it is no answer.
    pub async fn pass_over_typing() {
        if !typing::until_a_pause(typing::PAUSE).await.trim().is_empty() {
            notice("what you typed before this question does not answer it");
        }
    }

    fn ask_now(question: &Question) -> Answer {
        match &question.detail {
            Detail::Diff(diff) => write_stderr(&format!("{}\n", paint_diff(diff))),
            // The bar keeps a many-line command from posing as our own text.
            Detail::Text(text) => {
                text.split('\n').for_each(|line| write_stderr(&format!("  | {}\n", inert(line))));
            }
        }
        let one_line = |text: &str| text.replace('\n', "\\n");
        for note in &question.notes {
            write_stderr(&format!("{}\n", paint(Tone::Yellow, &one_line(note))));
        }
        let always = question.always.as_deref().map(one_line);
        let always = always.map(|rule| format!(", [a]lways ({rule})")).unwrap_or_default();
        let title = one_line(&question.title);
        let prompt = format!("{title} [y]es, once{always}, [n]o (add a reason if you like): ");
        for _ in 0..TRIES {
            let Some(line) = Self::ask_line(&prompt) else { break };
            match parse_answer(&line) {
                Some(Answer::Always) if question.always.is_none() => {}
                Some(answer) => return answer,
                None => {}
            }
        }
        Answer::No(None)
    }
}

impl Person for Terminal {
    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        Box::pin(async {
            Self::pass_over_typing().await;
            let asking = tokio::task::spawn_blocking(move || Self::ask_now(&question));
            asking.await.unwrap_or(Answer::No(None))
        })
    }
}

pub fn is_yes(line: &str) -> bool {
    matches!(parse_answer(line), Some(Answer::Once))
}

/// A no that gives no reason.
pub fn is_no(line: &str) -> bool {
    matches!(parse_answer(line), Some(Answer::No(None)))
}

fn parse_answer(line: &str) -> Option<Answer> {
    let (word, reason) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    // `s` and `t` are the original's keys for yes and always.
    match (word.to_lowercase().as_str(), reason) {
        ("y" | "yes" | "o" | "once" | "s" | "si" | "sí", None) => Some(Answer::Once),
        ("a" | "always" | "t", None) => Some(Answer::Always),
        ("n" | "no", reason) => Some(Answer::No(reason)),
        _ => None,
    }
}
