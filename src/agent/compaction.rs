//! Makes room in the window without losing the thread.
//!
//! Old tool output goes first, then old turns are summarised. What must not be lost comes from
//! the product's own records, never from the summary. Each compaction frees a good part of the
//! window, so that it is rare and the cached prefix lasts.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::conversation::Record;
use super::{Agent, Event, trimming};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::platform::text::head_and_tail;
use crate::prompts::prompt;
use crate::provider::{Message, Progress, Request, WORKING_WINDOW, estimate_tokens};
use crate::tools::off_thread;
use crate::verify::Verdict;

const LARGEST_REPLY_ROOM: u64 = 32_000;
const SMALLEST_LEARNT_WINDOW: u64 = 8_000;
const SHORTEST_SAYING: usize = 400;
const MOST_FILES_NAMED: usize = 100;
const MOST_FUTILE_COMPACTIONS: u32 = 3;
const MOST_OVERFLOWS: u32 = 5;

/// An estimate of the next request, in tokens.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ContextUse {
    pub system: u64,
    pub tools: u64,
    pub history: u64,
    pub window: Option<u64>,
}

impl ContextUse {
    pub fn total(&self) -> u64 {
        self.system + self.tools + self.history
    }

    /// What the history may take, leaving room for the reply.
    fn history_room(&self) -> Option<u64> {
        let window = self.window?;
        Some(
            (window - (window / 4).min(LARGEST_REPLY_ROOM))
                .saturating_sub(self.system + self.tools),
        )
    }
}

impl Agent<'_> {
    pub fn context_use(&self) -> ContextUse {
        let windows = [self.job.model.info().window, self.conversation.fit.learnt_window];
        ContextUse {
            system: estimate_tokens(self.system()),
            tools: estimate_tokens(&json!(self.tools_in_this_mode()).to_string()),
            history: trimming::size(self.messages()) + self.conversation.fit.undercount,
            window: windows.into_iter().flatten().min(),
        }
    }

    /// Compacts if the next request would not fit.
    pub(super) async fn make_room(&mut self) -> Result<(), Problem> {
        if let Some(messages) = trimming::with_fewer_images(self.messages()) {
            self.record(Record::Compacted(messages));
        }
        let used = self.context_use();
        let futile = std::mem::take(&mut self.conversation.fit.futile_compactions);
        let used = ContextUse { window: used.window.or(Some(WORKING_WINDOW)), ..used };
        let Some(room) = used.history_room().filter(|room| used.history > *room) else {
            return Ok(());
        };
        if futile >= MOST_FUTILE_COMPACTIONS {
            let window = used.window.unwrap_or_default();
            return Err(Problem::new(
                Stop::ContextLimit,
                format!("stopped: compaction cannot fit the work into a window of {window} tokens"),
            )
            .hint("raise --context-window, or choose a model with a larger one"));
        }
        self.shrink(room, Depth::AsNeeded).await?;
        if self.context_use().history > room {
            self.conversation.fit.futile_compactions = futile + 1;
        }
        Ok(())
    }

    /// The provider says that the request is too long, whatever we estimated, as it has said
    /// `earlier` times of larger ones. Returns whether a smaller one is worth sending.
    pub(super) async fn shrink_after_overflow(&mut self, earlier: u32) -> Result<bool, Problem> {
        let used = self.context_use();
        let is_small = used.total() < SMALLEST_LEARNT_WINDOW;
        if earlier >= MOST_OVERFLOWS || (earlier > 0 && is_small) {
            return Ok(false);
        }
        self.conversation.fit.learnt_window = Some(used.total().max(SMALLEST_LEARNT_WINDOW));
        // A second refusal shows that the window is far smaller than we thought.
        let room = if earlier == 0 { used.history * 3 / 4 } else { used.history / 2 };
        self.shrink(room, Depth::AsNeeded).await?;
        Ok(self.context_use().history < used.history)
    }

    /// Summarises all but the latest steps now, keeping `focus` above all if there is one.
    pub async fn compact(&mut self, focus: &str) -> Result<(), Problem> {
        let used = self.context_use();
        let room = used.history_room().unwrap_or(used.history.max(4000));
        let outcome = self.shrink(room, Depth::Summary(focus)).await;
        self.store_spending();
        outcome
    }

    /// Nothing is changed unless it succeeds.
    async fn shrink(&mut self, room: u64, depth: Depth<'_>) -> Result<(), Problem> {
        let before = self.context_use().total();
        // Where the provider counts more than we do, the room is that much smaller in our terms.
        let estimate = trimming::size(self.messages()).max(1);
        let room = room * estimate / (estimate + self.conversation.fit.undercount);
        let mut messages = self.messages().to_vec();
        let focus = if let Depth::Summary(focus) = depth { Some(focus) } else { None };
        let kept = if focus.is_some() { 0 } else { room / 4 };
        let recent = trimming::recent_start(&messages, kept);
        trimming::drop_output(&mut messages[..recent]);
        let mut records = None;
        if recent > 0 && (focus.is_some() || trimming::size(&messages) > room * 2 / 3) {
            let summary =
                self.summarise(&self.messages()[..recent], room, focus.unwrap_or_default()).await?;
            records = Some(self.carried_over(room, summary).await);
            messages.drain(..recent);
        }
        let first = records.map(Message::User);
        let room = room.saturating_sub(trimming::size(first.as_slice()));
        trimming::squeeze(&mut messages, room);
        if first.is_none() && messages == self.messages() {
            return Ok(());
        }
        self.conversation.fit.undercount = 0;
        self.record(Record::Compacted(first.into_iter().chain(messages).collect()));
        self.job.emit(Event::Compacted { before, after: self.context_use().total() });
        Ok(())
    }

    async fn summarise(&self, old: &[Message], room: u64, focus: &str) -> Result<String, Problem> {
        let bytes = usize::try_from(room).unwrap_or(usize::MAX / 2).min(100_000);
        let digest = trimming::digest(old, bytes * 2);
        let messages = [Message::User(vec![digest.clone()])];
        let mut system = prompt!(compaction::summarise).to_owned();
        if !focus.is_empty() {
            let focus = self.job.session().redactor.redact(focus);
            system = format!("{system}\n\n{}", prompt!(compaction::focus, focus));
        }
        let request = Request { system: &system, tools: &[], messages: &messages };
        let cancel = &self.job.session().turn.cancel;
        let progress = |progress: Progress| match progress {
            Progress::Text(_) | Progress::Reasoning(_) => {}
            other => self.job.emit(other.into()),
        };
        let asking = self.job.model.reply_on(self.terms(), request, &progress);
        let reply = cancel.run_until_cancelled(asking).await;
        let text = match reply.ok_or_else(Problem::interrupted)? {
            Err(error) if error.is_overflow() => String::new(),
            other => other?.text,
        };
        let summary = if text.trim().is_empty() { &digest } else { &text };
        Ok(self
            .job
            .session()
            .redactor
            .redact(&head_and_tail(summary.trim(), bytes / 2))
            .into_owned())
    }

    /// The first message of the compacted history.
    async fn carried_over(&self, room: u64, summary: String) -> Vec<String> {
        let session = self.job.session();
        let mut facts = vec![prompt!(compaction::compacted).to_owned()];
        let bytes = usize::try_from(room).unwrap_or(usize::MAX);
        facts.extend(fit(self.conversation.records.users_words().collect(), bytes));

        let mut changed = self.conversation.records.changed_files();
        changed.extend(session.turn.recorder.changes().into_iter().map(|change| change.path));
        if !changed.is_empty() {
            let names: Vec<String> = changed.into_iter().take(MOST_FILES_NAMED).collect();
            facts.push(prompt!(compaction::files_changed, paths = names.join(", ")));
        }
        let project = &session.project;
        let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
        if let Ok(Some(verdict)) = off_thread(move || Ok(Verdict::last(&root, &data)?)).await {
            let result = if verdict.passed { "passed" } else { "failed" };
            facts.push(prompt!(
                compaction::last_test_run,
                command = verdict.command,
                result,
                reason = verdict.reason
            ));
        }
        let instructions =
            self.conversation.records.setup().map_or("", |(_, instructions)| instructions);
        let longest = bytes.saturating_mul(2);
        if instructions.len() > longest {
            let message = "the project's instructions were shortened to fit the window".into();
            self.job.emit(Event::Notice { message });
        }
        let blocks = [
            head_and_tail(instructions, longest),
            facts.join("\n\n"),
            super::todo::reminder(self.messages()).unwrap_or_default(),
            prompt!(compaction::progress, summary),
        ];
        blocks.into_iter().filter(|block| !block.is_empty()).collect()
    }
}

#[derive(Clone, Copy)]
enum Depth<'a> {
    AsNeeded,
    /// With what the user wants kept, which may be nothing.
    Summary(&'a str),
}

/// All that the user said. Past `room` bytes the longest are cut first, so that a pasted log
/// cannot crowd out a one-line rule; past that, the middle ones go.
fn fit(mut said: Vec<&str>, room: usize) -> Vec<String> {
    let total = |said: &[&str], longest: usize| -> usize {
        said.iter().map(|text| text.len().min(longest) + 20).sum()
    };
    let mut longest = room;
    while total(&said, longest) > room && longest > SHORTEST_SAYING {
        longest = longest * 3 / 4;
    }
    while total(&said, longest) > room && said.len() > 2 {
        said.remove(said.len() / 2);
    }
    said.iter()
        .map(|text| prompt!(compaction::user_said, words = head_and_tail(text, longest)))
        .collect()
}
