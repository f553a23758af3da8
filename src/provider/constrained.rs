//! Tool calls for a model that has none, or breaks them. The tools are described in the system
//! prompt, and the server is held to a JSON schema that admits only a valid call or an answer.

use crate::prompts::prompt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::{Lookup, argument_object};
use super::message_order::{Answer, Said};
use super::{ToolCall, ToolSpec, printed};

/// Stands for a reply without a call.
const ANSWER: &str = "final_answer";

#[derive(Serialize, Deserialize, JsonSchema)]
struct FinalAnswer {
    text: String,
}

pub(super) struct Constraint {
    /// The conversation's own system prompt, then the tools.
    pub system: String,
    pub schema: Value,
    tools: Vec<ToolSpec>,
}

impl Constraint {
    pub fn new(system: &str, offered: &[ToolSpec]) -> Self {
        let mut tools = offered.to_vec();
        tools.push(ToolSpec::of::<FinalAnswer>(ANSWER, prompt!(tools::final_answer)));
        let listed: Vec<String> = tools.iter().map(describe).collect();
        let system = prompt!(provider::calls_as_json, system, tools = listed.join("\n"));
        let branches = tools.iter().map(|tool| {
            json!({"type": "object", "required": ["name", "arguments"],
                "additionalProperties": false,
                "properties": {"name": {"enum": [tool.name]}, "arguments": tool.schema}})
        });
        let schema = json!({"anyOf": branches.collect::<Vec<_>>()});
        Self { system: system.trim_start().to_owned(), schema, tools }
    }

    /// The text and the calls that a whole reply stands for. A server may have ignored the schema.
    pub fn read(&self, text: String) -> (String, Vec<ToolCall>) {
        let (mut prose, mut calls) = printed::recover(text, &self.tools);
        for answer in calls.extract_if(.., |call| call.name == ANSWER) {
            prose.extend(
                FinalAnswer::deserialize(argument_object(&answer.arguments)).ok().map(|it| it.text),
            );
        }
        (prose, calls)
    }
}

fn describe(tool: &ToolSpec) -> String {
    let required = tool.schema.list("/required");
    let names = tool.schema["properties"].as_object().into_iter().flat_map(|all| all.keys());
    let names = names.map(|name| match required.iter().any(|it| it == name) {
        true => name.clone(),
        false => format!("{name}?"),
    });
    format!("- {}({}): {}", tool.name, names.collect::<Vec<_>>().join(", "), tool.description)
}

/// An earlier reply in the form that the model must write, since it learns from its own turns.
pub(super) fn replay(said: &Said) -> String {
    let written = |name: &str, arguments| json!({"name": name, "arguments": arguments}).to_string();
    if said.calls.is_empty() {
        return written(ANSWER, json!(FinalAnswer { text: said.text.to_owned() }));
    }
    let calls = said.calls.iter().map(|call| written(&call.name, argument_object(&call.arguments)));
    calls.collect::<Vec<_>>().join("\n")
}

/// A template without tools has no role for a result, so it goes in the user's turn.
pub(super) fn result(answer: &Answer) -> String {
    let Answer { name, content, .. } = answer;
    if answer.is_error {
        prompt!(provider::tool_failed, name, content)
    } else {
        prompt!(provider::tool_returned, name, content)
    }
}
