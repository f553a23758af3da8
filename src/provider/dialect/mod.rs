//! The wire formats. Each file writes a request and reads stream events, and does no I/O.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;

use reqwest::Url;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::constrained::{self, Constraint};
use super::draft::Draft;
use super::failure::Failure;
use super::message_order::{Answer, Said, Turn};
use super::target::Target;
use super::{Image, ToolSpec};
use crate::config::CacheTtl;

pub const ANTHROPIC_VERSION: &str = "2026-10-21";

/// Asked for even when the window seems full, since the size of the input is only a guess.
const LEAST_OUTPUT: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Anthropic,
    Responses,
    Chat,
    Gemini,
    Ollama,
}

pub(super) struct Prompt<'a> {
    pub target: &'a Target,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// Stands in for `tools`.
    pub constraint: Option<&'a Constraint>,
    pub turns: Vec<Turn<'a>>,
    pub input_tokens: u64,
    /// The largest output limit that the server has said it takes.
    pub output_cap: Option<u64>,
    pub conversation: Option<&'a str>,
}

pub(super) struct Outgoing {
    pub body: Value,
    /// A digest of the prompt, where the reply's reasoning will be bound to it.
    pub prefix: Option<String>,
}

impl Dialect {
    /// Stored with replies, so a name must never change.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "messages",
            Self::Responses => "responses",
            Self::Chat => "chat",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }

    pub fn url(self, target: &Target) -> Url {
        match self {
            Self::Anthropic => target.endpoint.url("v1/messages"),
            Self::Responses => target.endpoint.url("responses"),
            Self::Chat => target.endpoint.url("chat/completions"),
            Self::Gemini => gemini::url(target),
            Self::Ollama => target.endpoint.url("api/chat"),
        }
    }

    pub fn write(self, prompt: &Prompt) -> Outgoing {
        let body = match self {
            Self::Anthropic => return anthropic::write(prompt),
            Self::Responses => responses::write(prompt),
            Self::Chat => chat::write(prompt),
            Self::Gemini => gemini::write(prompt),
            Self::Ollama => ollama::write(prompt),
        };
        Outgoing { body, prefix: None }
    }

    pub fn read(self, event: &Value, draft: &mut Draft) -> Result<(), Failure> {
        match self {
            Self::Anthropic => anthropic::read(event, draft),
            Self::Responses => responses::read(event, draft),
            Self::Chat => chat::read(event, draft),
            Self::Gemini => gemini::read(event, draft),
            Self::Ollama => {
                ollama::read(event, draft);
                Ok(())
            }
        }
    }
}

impl Prompt<'_> {
    /// The configured output limit, if there is one, kept inside the window.
    fn output_limit(&self) -> Option<u64> {
        self.target.max_output.map(|wanted| self.fit_output(wanted))
    }

    fn fit_output(&self, wanted: u64) -> u64 {
        let room = self.target.window.map(|window| window.saturating_sub(self.input_tokens));
        let limits = room.map(|room| room.max(LEAST_OUTPUT)).into_iter().chain(self.output_cap);
        limits.fold(wanted, u64::min)
    }

    /// Claude caches only up to such a mark.
    fn cache_mark(&self) -> Value {
        match self.target.cache_ttl {
            CacheTtl::FiveMinutes => json!({"type": "ephemeral"}),
            CacheTtl::Hour => json!({"type": "ephemeral", "ttl": "1h"}),
        }
    }

    fn system(&self) -> Option<&str> {
        Some(self.system).filter(|system| !system.trim().is_empty())
    }

    /// The flat list of roles that chat completions and Ollama share.
    fn chat_messages(
        &self,
        result: fn(&Answer) -> Value,
        illustrated: fn(String, &[&Image]) -> Value,
        replay: impl Fn(&Said) -> Value,
    ) -> Vec<Value> {
        let system = self.system().map(|system| json!({"role": "system", "content": system}));
        let mut messages = Vec::from_iter(system);
        for turn in &self.turns {
            match turn {
                Turn::User { answers, texts, images } => {
                    let mut paragraphs: Vec<String> = Vec::new();
                    match self.constraint {
                        Some(_) => paragraphs.extend(answers.iter().map(constrained::result)),
                        None => messages.extend(answers.iter().map(result)),
                    }
                    paragraphs.extend(texts.iter().map(|text| (*text).to_owned()));
                    let text = paragraphs.join("\n\n");
                    if !images.is_empty() {
                        messages.push(illustrated(text, images));
                    } else if !text.is_empty() {
                        messages.push(json!({"role": "user", "content": text}));
                    }
                }
                Turn::Assistant(said) if self.constraint.is_some() => {
                    messages
                        .push(json!({"role": "assistant", "content": constrained::replay(said)}));
                }
                Turn::Assistant(said) => messages.push(replay(said)),
            }
        }
        messages
    }

    /// None for no tools, since some servers refuse an empty list.
    fn tools(&self, write: impl Fn(&ToolSpec) -> Value) -> Option<Vec<Value>> {
        (!self.tools.is_empty()).then(|| self.tools.iter().map(write).collect())
    }
}

/// Whether a reason for stopping, in any service's words, says that the service broke off.
fn is_a_breakdown(reason: &str) -> bool {
    let signs = ["error", "abort", "cancel", "timeout", "overload", "insufficient", "malformed"];
    signs.iter().any(|sign| reason.contains(sign))
}

fn function_tool(tool: &ToolSpec) -> Value {
    let ToolSpec { name, description, schema } = tool;
    json!({"type": "function",
        "function": {"name": name, "description": description, "parameters": schema}})
}

/// An object without its null fields: an option that is not set is not sent.
fn options(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn fingerprint(hasher: &Sha256) -> String {
    crate::platform::digest::hex(&hasher.clone().finalize()[..12])
}
