//! What was said in a conversation, for an agent that was not part of it.

use super::conversation::Conversation;
use super::{ASK_TOOL, PLAN_TOOL, Record};
use crate::platform::text::head_and_tail;
use crate::provider::Message;

const LONGEST: usize = 40_000;

/// The words of both sides, with the plans and questions among them, and no tool's output.
pub fn discussion(conversation: &Conversation) -> String {
    let mut lines: Vec<(Speaker, String)> = Vec::new();
    for record in conversation.records() {
        match record {
            Record::Turn(text) | Record::Steered(text) => {
                lines.push((Speaker::User, format!("User: {text}")));
            }
            Record::Message(message) => lines.extend(said_in(message)),
            // These stand in for all that the agent has said so far.
            Record::Compacted(messages) => {
                lines.retain(|(speaker, _)| *speaker == Speaker::User);
                if let Some(Message::User(blocks)) = messages.first() {
                    lines.extend(blocks.last().map(|summary| (Speaker::Agent, summary.clone())));
                }
                lines.extend(messages.iter().flat_map(said_in));
            }
            _ => {}
        }
    }
    let lines: Vec<String> = lines.into_iter().map(|(_, line)| line).collect();
    head_and_tail(&lines.join("\n\n"), LONGEST)
}

#[derive(PartialEq)]
enum Speaker {
    User,
    Agent,
}

fn said_in(message: &Message) -> Vec<(Speaker, String)> {
    let is_talk = |tool: &str| [ASK_TOOL, PLAN_TOOL].contains(&tool);
    let lines: Vec<String> = match message {
        Message::Assistant(reply) => {
            let text = Some(reply.text.trim()).filter(|text| !text.is_empty());
            let calls = reply.calls.iter().filter(|call| is_talk(&call.name));
            let said = text.into_iter().chain(calls.map(|call| call.arguments.as_str()));
            said.map(|text| format!("Agent: {text}")).collect()
        }
        Message::ToolResults(results) => {
            results.iter().filter(|it| is_talk(&it.name)).map(|it| it.content.clone()).collect()
        }
        Message::User(_) | Message::Image(_) => Vec::new(),
    };
    lines.into_iter().map(|line| (Speaker::Agent, line)).collect()
}
