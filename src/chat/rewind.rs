//! Going back to an earlier turn, and going on from here twice.

use super::{Chat, Choice, Update};
use crate::agent::{Conversations, OpenConversation, PastTurn};
use crate::platform::problem::Problem;
use crate::platform::text::Cut;
use crate::tools::off_thread;
use crate::undo::one_line;

const WIDEST_MESSAGE: usize = 44;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Both,
    Conversation,
    Files,
    Fork,
}

/// Each with its word, its label and what it does.
const PARTS: [(Part, &str, &str, &str); 4] = [
    (Part::Both, "both", "Files and conversation", ""),
    (Part::Conversation, "conversation", "Conversation only", "the files stay as they are"),
    (Part::Files, "files", "Files only", "the model remembers what it tried"),
    (Part::Fork, "fork", "In a fork", "the files stay, and so does this conversation"),
];

impl Chat {
    /// `TURN PART` goes back to just before that turn. What is left out is chosen from a list.
    pub(super) async fn rewind(&mut self, words: &str) -> Result<(), Problem> {
        self.take_up_conversation().await?;
        let turns = self.runner.conversation.records().turns();
        if turns.is_empty() {
            return Err(Problem::failed("there is nothing to rewind in this conversation"));
        }
        if words.is_empty() {
            self.offer_turns(&turns);
            return Ok(());
        }
        let (number, word) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        let number = number.parse().ok().filter(|it| (1..=turns.len()).contains(it));
        let number: usize = number.ok_or_else(|| {
            Problem::usage(format!("the turns of this conversation are 1 to {}", turns.len()))
                .hint("/rewind alone lists them")
        })?;
        if word.is_empty() {
            self.offer_parts(number, &turns[number - 1]);
            return Ok(());
        }
        let part = PARTS.iter().find(|it| it.1 == word.trim()).map(|it| it.0);
        let part =
            part.ok_or(Problem::usage("rewind `both`, `conversation`, `files` or `fork`"))?;
        self.go_back(number, &turns[number - 1..], part).await
    }

    fn offer_turns(&self, turns: &[PastTurn]) {
        let choice = |(at, turn): (usize, &PastTurn)| {
            let number = at + 1;
            let detail = match turn.changed.len() {
                0 => String::new(),
                1 => turn.changed.iter().cloned().collect(),
                count => format!("{count} files"),
            };
            Choice::new(
                format!("#{number} {}", start_of(turn)),
                detail,
                format!("/rewind {number}"),
            )
        };
        let choices = turns.iter().enumerate().rev().map(choice).collect();
        self.report.send(Update::Choose { title: "Go back to before which turn?".into(), choices });
    }

    fn offer_parts(&self, number: usize, turn: &PastTurn) {
        let choices = PARTS.map(|(_, word, label, detail)| {
            Choice::new(label, detail, format!("/rewind {number} {word}"))
        });
        let title = format!("Go back to before #{number} {}", start_of(turn));
        self.report.send(Update::Choose { title, choices: choices.into() });
    }

    /// The files go first, since a conflict there must leave the conversation alone.
    async fn go_back(
        &mut self,
        number: usize,
        left: &[PastTurn],
        part: Part,
    ) -> Result<(), Problem> {
        let restores_files = matches!(part, Part::Both | Part::Files);
        let mut reverted = None;
        if restores_files {
            self.require_snapshots(number, left).await?;
            let records = self.runner.conversation.records();
            let runs = left.iter().find_map(|it| it.run.as_deref()).map(|it| records.runs_from(it));
            reverted = self.revert(runs.unwrap_or_default()).await.map_err(|problem| Problem {
                hint: Some(format!("`/rewind {number} conversation` leaves the files alone")),
                ..problem
            })?;
        }
        if part == Part::Fork {
            self.fork("").await?;
        }
        if part != Part::Files {
            let session = self.session().clone();
            self.runner.conversation.rewind_turns(left.len(), &session);
            session.seen().forget();
            self.report.note(format!("The conversation is back before turn {number}."));
            self.report.send(Update::Unsent(vec![left[0].text.clone()]));
        }
        match reverted {
            Some(reverted) => self.tell_of_revert(reverted),
            None if restores_files => self.report.note("No file was left to restore."),
            None => {}
        }
        self.measure().await
    }

    /// Restoring only the turns whose steps are still stored would give a tree that never was.
    async fn require_snapshots(&self, number: usize, left: &[PastTurn]) -> Result<(), Problem> {
        let session = self.session().clone();
        let log = off_thread(move || Ok(session.turn.recorder.log()?)).await?;
        let is_lost = |turn: &PastTurn| {
            let is_stored = log.iter().any(|it| Some(&it.heading.run) == turn.run.as_ref());
            !turn.changed.is_empty() && !is_stored
        };
        let Some(at) = left.iter().rposition(is_lost) else { return Ok(()) };
        let lost = number + at;
        Err(Problem::failed(format!("nothing was changed: the snapshots of turn {lost} are gone"))
            .hint("old steps are pruned; choose a later turn, or rewind only the conversation"))
    }

    /// Goes on in a copy of the conversation.
    pub(super) async fn fork(&mut self, name: &str) -> Result<(), Problem> {
        self.take_up_conversation().await?;
        let id = self.conversation_id();
        let id = id.ok_or(Problem::failed("there is nothing to fork before the first message"))?;
        let conversations = Conversations::of(self.project());
        let name = Some(self.session().redactor.redact(name)).filter(|it| !it.is_empty());
        let copy = conversations.fork(&id, name.as_deref())?;
        let new = copy.heading.handle().to_owned();
        self.runner.conversation = OpenConversation::resumed(copy, self.session())?;
        let old = conversations.name_of(&id).unwrap_or_else(|| id.clone());
        self.counted.push(id);
        self.report.note(format!(
            "This is now the fork {new}, on the same files. `/resume {old}` goes back."
        ));
        Ok(())
    }

    pub fn rename(&mut self, name: &str) -> Result<String, Problem> {
        let id = self.conversation_id().unwrap_or_else(|| self.runner.conversation.promise_id());
        let name = self.session().redactor.redact(name);
        Conversations::of(self.project()).give_name(&id, &name)
    }
}

fn start_of(turn: &PastTurn) -> String {
    one_line(&turn.text).abridged_to_chars(WIDEST_MESSAGE)
}
