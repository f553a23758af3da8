//! The list that the model keeps of its work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prompts::prompt;
use crate::provider::Message;

pub const TODO_TOOL: &str = "todo";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    #[serde(alias = "content", alias = "step")]
    pub text: String,
    #[serde(default, alias = "state")]
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    #[default]
    Pending,
    InProgress,
    #[serde(alias = "done")]
    Completed,
}

impl TodoStatus {
    pub fn mark(self) -> &'static str {
        match self {
            Self::Pending => "[ ]",
            Self::InProgress => "[>]",
            Self::Completed => "[x]",
        }
    }
}

impl std::fmt::Display for Todo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.status.mark(), self.text)
    }
}

/// The newest list, in words that outlast a compaction.
pub(super) fn reminder(messages: &[Message]) -> Option<String> {
    let heading = prompt!(compaction::todo_list, list = "");
    messages.iter().rev().find_map(|message| match message {
        Message::Assistant(reply) => {
            let call = reply.calls.iter().rfind(|call| call.name == TODO_TOOL)?;
            Some(prompt!(compaction::todo_list, list = call.arguments))
        }
        Message::User(blocks) => blocks.iter().find(|it| it.starts_with(&heading)).cloned(),
        Message::ToolResults(_) | Message::Image(_) => None,
    })
}
