//! The loop that reasons, calls tools and observes.
//!
//! Invariant: the system prompt and tools are fixed when an agent is made, and messages are only
//! appended. That keeps the cached prefix, and the signatures on reasoning, valid.

mod budget;
pub mod context;
mod event;
mod instructions;
pub mod prompt;
mod repeats;

use std::sync::Arc;

use futures_util::future::join_all;

pub use budget::Budget;
pub use event::{ContextFile, Event, Events, Summary, TestRun, TestSummary};
pub use instructions::Instructions;
use repeats::{Repeats, Standing};

use crate::problem::{Exit, Problem};
use crate::provider::{
    Message, Model, Progress, Reply, Request, Stop, ToolCall, ToolResult, ToolSpec,
};
use crate::tools::Gate;

pub struct Agent {
    model: Arc<dyn Model>,
    gate: Arc<Gate>,
    budget: Arc<Budget>,
    events: Events,
    system: String,
    tools: Vec<ToolSpec>,
    messages: Vec<Message>,
}

pub fn interrupted() -> Problem {
    Problem::new(Exit::Interrupted, "interrupted")
}

impl Agent {
    pub fn new(
        model: Arc<dyn Model>,
        gate: Arc<Gate>,
        budget: Arc<Budget>,
        events: Events,
        system: String,
    ) -> Self {
        Self { tools: gate.offered(), messages: Vec::new(), model, gate, budget, events, system }
    }

    /// Works on `input` until the model answers without calling a tool, and returns that answer.
    pub async fn turn(&mut self, input: Vec<String>) -> Result<String, Problem> {
        self.messages.push(Message::User(input));
        let mut repeats = Repeats::default();
        loop {
            self.budget.allow_request()?;
            let reply = self.ask_model().await?;
            let (text, calls, stop) = (reply.text.clone(), reply.calls.clone(), reply.stop.clone());
            let is_empty = text.trim().is_empty() && calls.is_empty();
            // Providers reject an empty turn in the history.
            if !is_empty {
                self.messages.push(Message::Assistant(reply));
            }
            let correction = match stop {
                Stop::Refused(why) => {
                    return Err(Problem::failed(format!("the model refused: {why}")));
                }
                Stop::OutputLimit => Some(prompt::CUT_OFF),
                Stop::EndTurn if is_empty => Some(prompt::EMPTY_REPLY),
                Stop::EndTurn if calls.is_empty() => return Ok(text),
                Stop::EndTurn => None,
            };
            let results = self.run_calls(&calls).await;
            let standing = repeats.observe(&calls, &results);
            if !results.is_empty() {
                self.messages.push(Message::ToolResults(results));
            }
            let nudge = match standing {
                Standing::Stuck(why) => return Err(why),
                Standing::Repeating => Some(prompt::REPEATING),
                Standing::Advancing => None,
            };
            self.messages.extend(correction.or(nudge).map(|note| Message::User(vec![note.into()])));
        }
    }

    async fn ask_model(&self) -> Result<Reply, Problem> {
        let request =
            Request { system: &self.system, tools: &self.tools, messages: &self.messages };
        let progress = |progress: Progress| (self.events)(progress.into());
        let cancel = &self.gate.session().cancel;
        if cancel.is_cancelled() {
            return Err(interrupted());
        }
        let reply = cancel.run_until_cancelled(self.model.reply(request, &progress)).await;
        let reply = reply.ok_or_else(interrupted)??;
        self.budget.record(reply.usage, self.model.info().cost(&reply.usage));
        (self.events)(Event::Reply { model: reply.model.clone(), usage: reply.usage });
        Ok(reply)
    }

    /// Neighbouring read-only calls run side by side; everything else runs in order.
    async fn run_calls(&self, calls: &[ToolCall]) -> Vec<ToolResult> {
        let mut results = Vec::new();
        for group in calls.chunk_by(|a, b| self.gate.is_read_only(a) && self.gate.is_read_only(b)) {
            results.extend(join_all(group.iter().map(|call| self.run_call(call))).await);
        }
        results
    }

    async fn run_call(&self, call: &ToolCall) -> ToolResult {
        let (id, name) = (call.id.clone(), call.name.clone());
        let shown = self.gate.session().redactor.redact(&call.arguments);
        let arguments = serde_json::from_str(&shown).unwrap_or_else(|_| shown.into());
        (self.events)(Event::ToolCall { id: id.clone(), name: name.clone(), arguments });
        let output = self.gate.call(call).await;
        (self.events)(Event::ToolResult {
            id: id.clone(),
            name: name.clone(),
            ok: output.ok,
            output: output.text.clone(),
            diff: output.diff,
        });
        ToolResult { call_id: id, name, content: output.text, is_error: !output.ok }
    }
}
