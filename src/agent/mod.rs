//! The loop that reasons, calls tools and observes.
//!
//! Invariant: the system prompt and tools are fixed for a conversation, and between compactions
//! messages are only appended. That keeps the cached prefix and reasoning signatures valid. Only
//! the user's first link adds a tool, `web_fetch`.

mod budget;
mod compaction;
pub mod context;
mod conversation;
mod event;
mod hooks;
mod instructions;
mod lifecycle;
pub mod light;
pub mod primer;
mod profile;
mod progress;
pub mod prompt;
mod recollection;
mod repeats;
mod selection;
mod steering;
mod transcript;
mod trimming;

use std::sync::Arc;

use futures_util::future::join_all;

pub use budget::{Budget, Spent};
pub use compaction::ContextUse;
pub use conversation::{Conversation, Record};
pub use event::{ContextFile, Event, Events, Summary, TestRun, TestSummary};
pub use instructions::Instructions;
pub use progress::{StepReport, StepState};
use repeats::{Repeats, Standing};
pub use steering::Steering;
pub use transcript::{Conversations, Heading, Stored, Transcript};

use crate::platform::problem::{Exit, Problem};
use crate::provider::{
    Image, Message, Model, Progress, ProviderError, Reply, Request, Stop, ToolCall, ToolResult,
    ToolSpec,
};
use crate::tools::Gate;

pub struct Agent {
    model: Arc<dyn Model>,
    gate: Arc<Gate>,
    budget: Arc<Budget>,
    events: Events,
    system: String,
    tools: Vec<ToolSpec>,
    conversation: Conversation,
    transcript: Option<Transcript>,
    steering: Steering,
    /// Waiting to go out with the next input.
    notes: Vec<String>,
    images: Vec<Image>,
    /// The size at which the provider last said that a request was too long.
    learnt_window: Option<u64>,
    /// How many more tokens the provider counted in the last request than we estimated.
    undercount: u64,
    /// How many compactions in a row have left the request too long.
    futile_compactions: u32,
    /// `None` for the agent that the user talks to.
    role: Option<String>,
}

pub fn interrupted() -> Problem {
    Problem::new(Exit::Interrupted, "interrupted")
}

impl Agent {
    /// Counts a request that was made outside the loop.
    pub fn charge(&self, usage: crate::provider::Usage) {
        self.budget.record(usage, self.model.info().cost(&usage));
    }

    /// Works on `input` until the model answers without calling a tool, and returns that answer.
    pub async fn turn(&mut self, input: Vec<String>) -> Result<String, Problem> {
        self.open_turn(input);
        let answer = self.work().await;
        let changed = self.gate.session().recorder.changes().into_iter().map(|change| change.path);
        let changed: Vec<String> = changed.collect();
        if !changed.is_empty() {
            self.record(Record::Changed(changed));
        }
        answer
    }

    async fn work(&mut self) -> Result<String, Problem> {
        let mut repeats = Repeats::default();
        let (mut iteration, mut returns) = (0, 0);
        loop {
            iteration += 1;
            self.budget.allow_request()?;
            self.before_iteration(iteration).await?;
            let reply = self.ask_model().await?;
            let (text, calls, stop) = (reply.text.clone(), reply.calls.clone(), reply.stop.clone());
            let is_empty = text.trim().is_empty() && calls.is_empty();
            // Providers reject an empty turn in the history.
            if !is_empty {
                self.record(Record::Message(Message::Assistant(reply)));
            }
            let correction = match stop {
                Stop::Refused(why) => {
                    return Err(Problem::failed(format!("the model refused: {why}")));
                }
                Stop::OutputLimit => Some(prompt::CUT_OFF),
                Stop::EndTurn if is_empty => Some(prompt::EMPTY_REPLY),
                Stop::EndTurn if calls.is_empty() => {
                    self.after_iteration(iteration, &[], &[]).await;
                    if self.take_steering() || self.is_sent_back(&text, &mut returns).await {
                        continue;
                    }
                    return Ok(text);
                }
                Stop::EndTurn => None,
            };
            let results = self.run_calls(&calls).await;
            let standing = repeats.observe(&calls, &results);
            let remarks = self.after_iteration(iteration, &calls, &results).await;
            if !results.is_empty() {
                self.record(Record::Message(Message::ToolResults(results)));
            }
            let nudge = match standing {
                Standing::Stuck(why) => return Err(why),
                Standing::Repeating => Some(prompt::REPEATING),
                Standing::Advancing => None,
            };
            if let Some(note) = correction.or(nudge) {
                self.record(Record::Message(Message::User(vec![note.into()])));
            }
            self.hear(remarks);
            self.follow_into_folders();
            self.take_steering();
        }
    }

    fn open_turn(&mut self, input: Vec<String>) {
        // A caller that marks no turn gives its task as the last block.
        if self.conversation.users_words().next().is_none() {
            input.last().into_iter().for_each(|task| self.begin(task));
        }
        self.notes.extend(self.gate.session().take_hook_context(self.messages().is_empty()));
        for image in std::mem::take(&mut self.images) {
            self.record(Record::Message(Message::Image(image)));
        }
        let blocks = std::mem::take(&mut self.notes).into_iter().chain(input).collect();
        self.record(Record::Message(Message::User(blocks)));
    }

    /// Whether the user had typed anything. After an interrupt it stays theirs.
    fn take_steering(&mut self) -> bool {
        let session = self.gate.session().clone();
        let typed = if session.cancel.is_cancelled() { Vec::new() } else { self.steering.take() };
        for text in &typed {
            let text = session.redactor.redact(text).into_owned();
            self.record(Record::Steered(text.clone()));
            self.record(Record::Message(Message::User(vec![text.clone()])));
            (self.events)(Event::Steered { text });
        }
        !typed.is_empty()
    }

    async fn ask_model(&mut self) -> Result<Reply, Problem> {
        self.make_room().await?;
        let reply = match self.send().await? {
            Err(error) if error.is_overflow() => {
                let before = self.context_use().history;
                self.after_overflow().await?;
                if self.context_use().history < before { self.send().await? } else { Err(error) }
            }
            other => other,
        }?;
        if !reply.usage.estimated {
            let estimate = self.context_use().total() - self.undercount;
            self.undercount = reply.usage.input.saturating_sub(estimate).min(estimate);
        }
        self.budget.record(reply.usage, self.model.info().cost(&reply.usage));
        (self.events)(Event::Reply { model: reply.model.clone(), usage: reply.usage });
        Ok(reply)
    }

    /// The outer error is an interrupt.
    async fn send(&self) -> Result<Result<Reply, ProviderError>, Problem> {
        let cancel = &self.gate.session().cancel;
        if cancel.is_cancelled() {
            return Err(interrupted());
        }
        (self.events)(Event::ContextUse(self.context_use()));
        let request =
            Request { system: &self.system, tools: &self.tools, messages: self.messages() };
        let progress = |progress: Progress| (self.events)(progress.into());
        cancel
            .run_until_cancelled(self.model.reply(request, &progress))
            .await
            .ok_or_else(interrupted)
    }

    /// Neighbouring read-only calls run side by side; everything else runs in order.
    async fn run_calls(&self, calls: &[ToolCall]) -> Vec<ToolResult> {
        let mut results = Vec::new();
        for group in calls.chunk_by(|a, b| self.gate.is_read_only(a) && self.gate.is_read_only(b)) {
            group.iter().for_each(|call| self.announce(call));
            results.extend(
                join_all(group.iter().map(|call| run_call(&self.gate, &self.events, call))).await,
            );
        }
        results
    }

    fn announce(&self, call: &ToolCall) {
        let shown = self.gate.session().redactor.redact(&call.arguments);
        let arguments = serde_json::from_str(&shown).unwrap_or_else(|_| shown.into());
        (self.events)(Event::ToolCall { id: call.id.clone(), name: call.name.clone(), arguments });
    }
}

pub async fn run_call(gate: &Gate, events: &Events, call: &ToolCall) -> ToolResult {
    let (id, name) = (call.id.clone(), call.name.clone());
    let output = gate.call(call).await;
    events(Event::ToolResult {
        id: id.clone(),
        name: name.clone(),
        ok: output.ok,
        output: output.text.clone(),
        diff: output.diff,
    });
    let (content, images) = (output.text, output.images);
    ToolResult { call_id: id, name, content, is_error: !output.ok, images }
}
