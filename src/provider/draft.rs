//! A reply while it is being streamed.

use std::collections::HashSet;

use serde_json::Value;

use super::dialect::{Dialect, Prompt};
use super::failure::{Failure, one_line};
use super::frames::Frame;
use super::json::Lookup;
use super::message::Native;
use super::refusal::Refusal;
use super::{Progress, Reply, StopReason, ToolCall, Usage, estimate_tokens, printed};

#[derive(Default)]
pub(super) struct Draft {
    pub text: String,
    pub reasoning: String,
    pub refusal: String,
    pub calls: Vec<ToolCall>,
    /// The provider's own form of the reply.
    pub blocks: Vec<Value>,
    /// The stream's index of each block or call, where a dialect numbers them.
    pub indices: Vec<u64>,
    /// Of the request under way.
    pub usage: Option<Usage>,
    /// In US dollars, from a service that says.
    pub reported_cost: Option<f64>,
    /// The part of `cache_written` that is kept for an hour, from a service that says.
    pub written_for_an_hour: Option<u64>,
    /// How many events added to the reply, as no keep-alive does.
    pub steps: u64,
    pub model: String,
    /// Why the model stopped, where that is said before the event that ends the reply.
    pub pending_stop: StopReason,
    /// Set by the event that ends the reply.
    pub stop: Option<StopReason>,
    /// The reply has failed, but its usage may be yet to come.
    pub failure: Option<Failure>,
    /// No further event will follow.
    pub closed: bool,
    pub continuation: Option<Value>,
    inline: Inline,
    held: String,
    reported: (usize, usize),
}

/// Open models may write their reasoning at the start of the text, between tags.
#[derive(Default, PartialEq)]
enum Inline {
    #[default]
    Undecided,
    Thinking,
    AfterThinking,
    Text,
}

impl Draft {
    pub fn read(
        &mut self,
        dialect: Dialect,
        frames: Vec<Frame>,
        report: &dyn Fn(Progress),
    ) -> Result<(), Failure> {
        for frame in frames {
            match frame {
                _ if self.closed => {}
                Frame::Done => {
                    self.closed = true;
                    if dialect == Dialect::Chat && self.has_begun() {
                        self.stop.get_or_insert_default();
                    }
                }
                Frame::Event(event)
                    if event.given("/error").is_some() || event["type"] == "error" =>
                {
                    if dialect == Dialect::Chat {
                        // For the usage that may come with it. The error says all else.
                        drop(dialect.read(&event, self));
                    }
                    return Err(Refusal::from_event(&event).into());
                }
                Frame::Event(event) => {
                    let before = self.size();
                    dialect.read(&event, self)?;
                    // The Responses API's pieces of a call are not kept, since it is repeated whole.
                    self.steps +=
                        u64::from(self.size() != before || !event.text("/delta").is_empty());
                }
            }
            self.report(report);
        }
        Ok(())
    }

    /// The stream is over: a reply without its last event has failed.
    pub fn end(&mut self, report: &dyn Fn(Progress)) -> Result<(), Failure> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.stop.as_ref().ok_or(Failure::Cut)?;
        let rest =
            if self.inline == Inline::Thinking { &mut self.reasoning } else { &mut self.text };
        rest.push_str(&std::mem::take(&mut self.held));
        self.report(report);
        Ok(())
    }

    /// The token with which the rest of a paused reply is asked for.
    pub fn resume(&mut self) -> Option<Value> {
        let token = self.continuation.take()?;
        (self.stop, self.closed) = (None, false);
        Some(token)
    }

    pub fn has_begun(&self) -> bool {
        [&self.text, &self.reasoning, &self.held].iter().any(|text| !text.is_empty())
            || !self.calls.is_empty()
    }

    fn size(&self) -> usize {
        let arguments = self.calls.iter().map(|call| &call.arguments);
        let texts = arguments.chain([&self.text, &self.reasoning, &self.refusal, &self.held]);
        texts.map(String::len).sum::<usize>() + self.blocks.len()
    }

    /// Takes the cost from a reply's figures, where a router such as OpenRouter states it.
    pub fn note_cost(&mut self, usage: &Value) {
        // With the user's own key at the vendor, OpenRouter's `cost` is only its fee.
        let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
        let upstream = upstream.filter(|_| usage["is_byok"] == true).unwrap_or_default();
        let cost = usage["cost"].as_f64().map(|it| it + upstream).filter(|it| *it >= 0.0);
        self.reported_cost = cost.or(self.reported_cost);
    }

    pub fn name_model(&mut self, model: &str) {
        if self.model.is_empty() {
            self.model = one_line(model);
        }
    }

    /// Takes text that may open with `<think>…</think>`.
    pub fn push_content(&mut self, content: &str) {
        const OPEN: &str = "<think>";
        const CLOSE: &str = "</think>";
        self.held.push_str(content);
        if self.inline == Inline::Undecided {
            let start = self.held.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                (self.held, self.inline) = (rest.to_owned(), Inline::Thinking);
            } else if !OPEN.starts_with(start) {
                self.inline = Inline::Text;
            }
        }
        if self.inline == Inline::Thinking {
            if let Some((thought, rest)) = self.held.split_once(CLOSE) {
                self.reasoning.push_str(thought);
                (self.held, self.inline) = (rest.to_owned(), Inline::AfterThinking);
            } else {
                let maybe_tag =
                    self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
                self.reasoning.extend(self.held.drain(..maybe_tag.unwrap_or(self.held.len())));
            }
        }
        if self.inline == Inline::AfterThinking {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.inline = Inline::Text;
            }
        }
        if self.inline == Inline::Text {
            self.text.push_str(&std::mem::take(&mut self.held));
        }
    }

    fn report(&mut self, report: &dyn Fn(Progress)) {
        let (reasoning, text) = self.reported;
        if reasoning < self.reasoning.len() {
            report(Progress::Reasoning(self.reasoning[reasoning..].to_owned()));
        }
        if text < self.text.len() {
            report(Progress::Text(self.text[text..].to_owned()));
        }
        self.reported = (self.reasoning.len(), self.text.len());
    }

    /// Its usage and cost are the bill's to fill in.
    pub fn into_reply(mut self, prompt: &Prompt, prefix: Option<String>) -> Reply {
        let target = prompt.target;
        let stop = match self.stop.unwrap_or_default() {
            _ if !self.refusal.is_empty() => StopReason::Refused(one_line(&self.refusal)),
            StopReason::Refused(reason) => StopReason::Refused(one_line(&reason)),
            stop => stop,
        };
        let whole = stop == StopReason::EndTurn;
        if !whole {
            self.calls.clear();
        }
        let mut native = Some(Native { origin: target.origin(), prefix, blocks: self.blocks });
        // The large hosted models call tools natively, so a call in their text is a quotation.
        let may_print = matches!(target.endpoint.dialect, Dialect::Chat | Dialect::Ollama);
        if let Some(constraint) = prompt.constraint.filter(|_| self.calls.is_empty()) {
            (self.text, self.calls) =
                if whole { constraint.read(self.text) } else { Default::default() };
        } else if whole && may_print && self.calls.is_empty() {
            (self.text, self.calls) = printed::recover(self.text, prompt.tools);
        }
        let mut seen = HashSet::new();
        for (at, call) in self.calls.iter_mut().enumerate() {
            if call.id.is_empty() || !seen.insert(call.id.clone()) {
                call.id = format!("call_{}_{at}", prompt.turns.len());
            }
        }
        native.take_if(|_| !whole);
        let model = if self.model.is_empty() { target.model.clone() } else { self.model };
        let Self { text, reasoning, calls, .. } = self;
        let native = native.map(Box::new);
        Reply { text, reasoning, calls, stop, model, native, ..Reply::default() }
    }

    pub fn estimate_output(&self) -> u64 {
        let arguments = self.calls.iter().map(|call| &call.arguments);
        arguments.chain([&self.text, &self.reasoning]).map(|text| estimate_tokens(text)).sum()
    }
}
