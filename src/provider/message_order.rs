//! Turns a conversation into one that every server accepts: sides alternate, no text is empty,
//! and each call has exactly one result, straight after it.
//!
//! Invariant: a turn depends only on the messages up to it, so appending never changes a prefix.

use crate::platform::text::Cut;
use crate::prompts::prompt;
use std::collections::HashSet;

use super::message::Native;
use super::{Image, Message, Reply, ToolCall, ToolResult};

/// Few dialects take an image inside a result, and all take one in the user's turn after it.
const FROM_TOOLS: &str = prompt!(provider::images_from_tools);
const LONGEST_ID: usize = 32;

#[derive(Debug, PartialEq)]
pub(super) enum Turn<'a> {
    User { answers: Vec<Answer<'a>>, texts: Vec<&'a str>, images: Vec<&'a Image> },
    Assistant(Said<'a>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Said<'a> {
    /// Empty only beside calls.
    pub text: &'a str,
    pub calls: Vec<ToolCall>,
    /// Present when the model that is asked now wrote this reply.
    pub native: Option<&'a Native>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Answer<'a> {
    pub id: String,
    pub name: String,
    pub content: &'a str,
    pub is_error: bool,
}

pub(super) fn turns<'a>(messages: &'a [Message], origin: Option<&str>) -> Vec<Turn<'a>> {
    let mut turns = Vec::new();
    let mut ids = HashSet::new();
    for exchange in messages.chunk_by(|_, next| !matches!(next, Message::Assistant(_))) {
        let mut results = Vec::new();
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for message in exchange {
            match message {
                Message::User(blocks) => texts.extend(blocks.iter().filter_map(|b| filled(b))),
                Message::Image(image) => images.push(image),
                Message::ToolResults(more) => {
                    results.extend(more);
                    let shown = message.images();
                    texts.extend((!shown.is_empty()).then_some(FROM_TOOLS));
                    images.extend(shown);
                }
                Message::Assistant(_) => {}
            }
        }
        let mut answers = Vec::new();
        if let Message::Assistant(reply) = &exchange[0] {
            if turns.is_empty() {
                turns.push(Turn::User {
                    answers: Vec::new(),
                    texts: vec!["Begin."],
                    images: Vec::new(),
                });
            }
            let said = said(reply, origin, &mut ids);
            let calls = reply.calls.iter().zip(&said.calls);
            answers.extend(calls.map(|(call, sent)| answer(call, sent, &mut results)));
            turns.push(Turn::Assistant(said));
        }
        if texts.is_empty() && (answers.is_empty() || !images.is_empty()) {
            texts.push("Continue.");
        }
        turns.push(Turn::User { answers, texts, images });
    }
    turns
}

fn filled(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

fn said<'a>(reply: &'a Reply, origin: Option<&str>, ids: &mut HashSet<String>) -> Said<'a> {
    let text = filled(&reply.text);
    let is_empty = text.is_none() && reply.calls.is_empty();
    let native = reply.native.as_deref().filter(|native| Some(&*native.origin) == origin);
    let native = native.filter(|_| !is_empty);
    let calls = reply.calls.iter().map(|call| {
        let mut id = call.id.clone();
        if native.is_none() {
            let stem = plain(&id, LONGEST_ID);
            let numbered = (2..).map(|number| format!("{stem}_{number}"));
            let mut choices = std::iter::once(stem.clone()).chain(numbered);
            id = choices.find(|id| !ids.contains(id)).unwrap_or_default();
        }
        ids.insert(id.clone());
        ToolCall { id, name: plain(&call.name, 64), arguments: call.arguments.clone() }
    });
    let text = text.unwrap_or(if is_empty { "(no reply)" } else { "" });
    Said { text, calls: calls.collect(), native }
}

/// Only the characters that every provider takes in an id or a name.
fn plain(text: &str, longest: usize) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let plain: String = text.first_chars(longest).chars().map(keep).collect();
    if plain.is_empty() { "unnamed".to_owned() } else { plain }
}

fn answer<'a>(call: &ToolCall, sent: &ToolCall, results: &mut Vec<&'a ToolResult>) -> Answer<'a> {
    let found = results.iter().position(|result| result.call_id == call.id);
    let (content, is_error) =
        found.map(|at| results.remove(at)).map_or((prompt!(provider::no_result), true), |found| {
            (filled(&found.content).unwrap_or("(no output)"), found.is_error)
        });
    Answer { id: sent.id.clone(), name: sent.name.clone(), content, is_error }
}
