use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::rules::{self, Pending, Verdict, filled, list, only_fields, require, text};
use super::turn::{Ending, halves};
use super::{ModelServer, Received, Turn};

pub fn check(request: &Received) -> Verdict {
    let body = &request.body;
    require(!request.header("anthropic-version").is_empty(), "anthropic-version is required")?;
    only_fields(body, "model max_tokens stream system messages tools thinking output_config")?;
    require(body["max_tokens"].as_u64().is_some_and(|n| n > 0), "max_tokens is required")?;
    require(body["max_tokens"].as_u64() <= Some(128_000), "max_tokens: above 128000")?;
    require(body["thinking"]["type"] != "enabled", "thinking.type: use adaptive")?;
    require(body.to_string().matches("\"cache_control\":").count() <= 4, "over 4 cache marks")?;
    let is_search = |it: &&Value| it["type"] == "web_search_20250305" && it["name"] == "web_search";
    rules::tools(list(&body["tools"]).iter().filter(|it| !is_search(it)), "input_schema")?;
    list(&body["system"]).iter().try_for_each(|block| filled(&block["text"]))?;
    let messages = list(&body["messages"]);
    require(messages.len() % 2 == 1, "the conversation must end with a user message")?;
    let (mut pending, mut ids) = (Pending::default(), HashSet::new());
    for (at, message) in messages.iter().enumerate() {
        require(message["role"] == ["user", "assistant"][at % 2], "roles must alternate")?;
        require(!list(&message["content"]).is_empty(), "a message must have content")?;
        // This server never sends two side by side, so something between them was removed.
        let is_joined = |pair: &[Value]| pair.iter().all(|block| block["type"] == "thinking");
        let has_joined = list(&message["content"]).windows(2).any(is_joined);
        require(!has_joined, "`thinking` blocks in the latest message cannot be modified")?;
        let last = list(&message["content"]).last().map(|block| text(&block["type"]));
        require(last != Some("thinking"), "The final block in a message cannot be `thinking`")?;
        for block in list(&message["content"]) {
            match text(&block["type"]) {
                "text" => filled(&block["text"]).and(pending_if_user(at, &pending))?,
                "image" => only_fields(&block["source"], "type media_type data")?,
                "tool_use" => {
                    require(block["input"].is_object(), "tool_use.input must be an object")?;
                    require(ids.insert(text(&block["id"])), "tool_use ids must be unique")?;
                    pending.call(&block["id"])?;
                }
                "tool_result" => pending.result(&block["tool_use_id"])?,
                "thinking" => require(
                    block["signature"] == signature(body, at, text(&block["thinking"])),
                    "The block is bound to a different conversation",
                )?,
                other => return Err(format!("unknown block type {other:?}")),
            }
        }
        pending_if_user(at, &pending)?;
    }
    Ok(())
}

fn pending_if_user(at: usize, pending: &Pending) -> Verdict {
    if at.is_multiple_of(2) { pending.settled() } else { Ok(()) }
}

/// Covers the thought and every byte before its message, cache marks aside.
fn signature(body: &Value, message: usize, thought: &str) -> String {
    let prefix = json!([body["tools"], body["system"], list(&body["messages"])[..message]]);
    let prefix = prefix.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    let prefix = prefix.replace(r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#, "");
    let mut hasher = DefaultHasher::new();
    (prefix, thought).hash(&mut hasher);
    format!("sig{:x}", hasher.finish())
}

pub fn events(turn: &Turn, request: &Value, number: usize) -> Vec<Value> {
    let (input, cached, output) = ModelServer::USAGE;
    let deltas = |kind: &str, field: &str, all: &str| -> Vec<Value> {
        halves(all).map(|half| json!({"type": kind, field: half})).collect()
    };
    let mut thought = deltas("thinking_delta", "thinking", &turn.reasoning);
    let signature = signature(request, list(&request["messages"]).len(), &turn.reasoning);
    thought.push(json!({"type": "signature_delta", "signature": signature}));
    let mut blocks = vec![
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thought),
        (json!({"type": "text", "text": ""}), deltas("text_delta", "text", &turn.text)),
    ];
    if turn.thinks_twice {
        blocks.push(blocks[0].clone());
    }
    for (at, (name, arguments)) in turn.calls.iter().enumerate() {
        let id = format!("toolu_{number}_{at}_{}", &signature[3..9]);
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((block, deltas("input_json_delta", "partial_json", arguments)));
    }
    let mut events = vec![
        json!({"type": "message_start", "message": {"id": format!("msg_{number}"),
            "type": "message", "role": "assistant", "model": request["model"], "content": [],
            "usage": {"input_tokens": input - cached - 100, "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": 100, "output_tokens": 1}}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match turn.ending {
        Ending::Finished if turn.calls.is_empty() => "end_turn",
        Ending::Finished => "tool_use",
        Ending::OutputLimit => "max_tokens",
        Ending::Refusal => "refusal",
    };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason},
        "usage": {"output_tokens": output}}));
    events.push(json!({"type": "message_stop"}));
    events
}
