//! The one message type that every dialect is translated from and to.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Image;

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}

impl Request<'_> {
    pub fn estimate_tokens(&self) -> u64 {
        let mut total = estimate_tokens(self.system);
        let mut add = |text: &str| total += estimate_tokens(text);
        for tool in self.tools {
            add(&tool.description);
            add(&tool.schema.to_string());
        }
        for message in self.messages {
            match message {
                Message::User(texts) => texts.iter().for_each(|text| add(text)),
                Message::Image(_) => {}
                Message::ToolResults(results) => results.iter().for_each(|one| add(&one.content)),
                Message::Assistant(reply) => {
                    add(&reply.text);
                    add(&reply.reasoning);
                    reply.calls.iter().for_each(|call| add(&call.arguments));
                }
            }
        }
        total + self.images().count() as u64 * Image::TOKENS
    }

    pub(super) fn images(&self) -> impl Iterator<Item = &Image> {
        self.messages.iter().flat_map(Message::images)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Blocks of text, the most stable first: those of the first message are cache layers.
    User(Vec<String>),
    /// From the user, whose words follow.
    Image(Image),
    Assistant(Reply),
    ToolResults(Vec<ToolResult>),
}

impl Message {
    pub fn images(&self) -> Vec<&Image> {
        match self {
            Self::Image(image) => vec![image],
            Self::ToolResults(results) => results.iter().flat_map(|it| &it.images).collect(),
            Self::User(_) | Self::Assistant(_) => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text as the model sent it, which may be malformed or empty.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub name: String,
    pub content: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    /// Empty unless `stop` is `EndTurn`: a call from a reply that was cut short is never run.
    pub calls: Vec<ToolCall>,
    pub stop: StopReason,
    pub usage: Usage,
    /// In US dollars, where the price is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The model that really answered.
    pub model: String,
    pub native: Option<Box<Native>>,
}

impl Reply {
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, ..Self::default() }
    }
}

/// A reply as its provider sent it. It is replayed unchanged, and only to the model that wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    pub(super) origin: String,
    /// A digest of all that preceded the reply, where the provider binds reasoning to it.
    pub(super) prefix: Option<String>,
    pub(super) blocks: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The model finished, with or without tool calls.
    #[default]
    EndTurn,
    OutputLimit,
    Refused(String),
    /// The service could not read the model's tool call, and says this of it.
    MalformedCall(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, `cached` and `cache_written` included.
    pub input: u64,
    pub cached: u64,
    pub cache_written: u64,
    /// All output, reasoning included.
    pub output: u64,
    /// The server gave no figures, so some of these are guesses.
    pub estimated: bool,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_written = self.cache_written.saturating_add(other.cache_written);
        self.output = self.output.saturating_add(other.output);
        self.estimated = self.estimated || other.estimated;
    }
}

/// A guess that errs on the high side for code and prose, without a tokenizer.
pub fn estimate_tokens(text: &str) -> u64 {
    let count = || text.bytes().filter(u8::is_ascii).count();
    let ascii = if text.is_ascii() { text.len() } else { count() } as u64;
    let other = text.len() as u64 - ascii;
    (ascii * 2).div_ceil(7) + other.div_ceil(2)
}

/// No text of this size is estimated lower.
pub fn least_tokens(bytes: usize) -> u64 {
    bytes as u64 * 2 / 7
}
