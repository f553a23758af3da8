//! OpenAI's Responses API, used without storage on the server.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Prompt, fingerprint, options};
use crate::config::Effort;
use crate::provider::draft::Draft;
use crate::provider::failure::Failure;
use crate::provider::json::{Lookup, argument_text, remove, valid_arguments};
use crate::provider::message_order::{Said, Turn};
use crate::provider::refusal::Refusal;
use crate::provider::{StopReason, ToolCall, Usage};

/// The API refuses a smaller limit.
const LEAST_OUTPUT: u64 = 16;

pub fn write(prompt: &Prompt) -> Value {
    let target = prompt.target;
    let mut input = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::User { answers, texts, images } => {
                input.extend(answers.iter().map(|answer| {
                    json!({"type": "function_call_output", "call_id": answer.id,
                        "output": answer.content})
                }));
                let parts = texts.iter().map(|text| json!({"type": "input_text", "text": text}));
                let parts = parts.chain(images.iter().map(
                    |it| json!({"type": "input_image", "image_url": it.url(), "detail": "auto"}),
                ));
                if !texts.is_empty() {
                    input.push(json!({"role": "user", "content": parts.collect::<Vec<_>>()}));
                }
            }
            Turn::Assistant(said) => input.extend(replay(said)),
        }
    }
    let tools = prompt.tools(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.schema, "strict": false})
    });
    let reasons = !["gpt-3", "gpt-4"].iter().any(|old| target.model.starts_with(old));
    let reasoning = json!({"effort": target.effort_up_to(Effort::Max), "summary": "auto"});
    // Requests with one key go to one cache, so it names the layer that all runs share.
    let cache_key = || fingerprint(&Sha256::new_with_prefix(prompt.system));
    options(json!({
        "model": target.model,
        "stream": true,
        "store": false,
        "reasoning": reasons.then(|| options(reasoning)),
        "max_output_tokens": prompt.output_limit().map(|limit| limit.max(LEAST_OUTPUT)),
        "temperature": target.temperature,
        "prompt_cache_key": target.caching.enabled.then(cache_key),
        "tools": tools,
        "instructions": prompt.system(),
        "input": input,
    }))
}

fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

fn replay(said: &Said) -> Vec<Value> {
    let native = said.native.map(|native| &native.blocks).filter(|items| {
        !items.is_empty() && items.iter().filter(|item| is_call(item)).count() == said.calls.len()
    });
    let mut items = native.cloned().unwrap_or_else(|| {
        let text =
            (!said.text.is_empty()).then(|| json!({"role": "assistant", "content": said.text}));
        text.into_iter()
            .chain(said.calls.iter().map(|_| json!({"type": "function_call"})))
            .collect()
    });
    for (item, call) in items.iter_mut().filter(|item| is_call(item)).zip(&said.calls) {
        item["call_id"] = json!(call.id);
        item["name"] = json!(call.name);
        item["arguments"] = json!(valid_arguments(&call.arguments));
    }
    // With nothing stored, the server cannot look up reasoning by its id alone.
    let count = items.len();
    items.retain(|item| {
        item["type"] != "reasoning"
            || item.given("/encrypted_content").is_some()
            || !item.list("/content").is_empty()
    });
    // An item with an id is refused without the reasoning that came before it.
    if items.len() < count {
        for item in items.iter_mut().filter(|item| item["type"] != "reasoning") {
            remove(item, "/id");
        }
    }
    items
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    match event.text("/type") {
        "response.output_text.delta" => draft.text.push_str(event.text("/delta")),
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
            draft.reasoning.push_str(event.text("/delta"));
        }
        "response.reasoning_summary_part.added" if !draft.reasoning.is_empty() => {
            draft.reasoning.push_str("\n\n");
        }
        "response.output_item.done" if event["item"].is_object() => {
            draft.blocks.push(event["item"].clone());
        }
        "response.failed" => {
            let response = &event["response"];
            draft.usage = response.given("/usage").map(count);
            draft.note_cost(&response["usage"]);
            return Err(Refusal::from_event(response.given("/error").unwrap_or(&json!(""))).into());
        }
        "response.completed" | "response.incomplete" => close(&event["response"], draft),
        // From a server that does not stream.
        "" if event["output"].is_array() => close(event, draft),
        _ => {}
    }
    Ok(())
}

fn close(response: &Value, draft: &mut Draft) {
    if draft.blocks.is_empty() {
        draft.blocks = response.list("/output").to_vec();
    }
    let gather = |kind: &str, list: &str, field: &str| -> String {
        let items = draft.blocks.iter().filter(|item| item["type"] == kind);
        items.flat_map(|item| item.list(list)).map(|part| part.text(field)).collect()
    };
    draft.refusal = gather("message", "/content", "/refusal");
    // Not every server sends deltas.
    if draft.text.is_empty() {
        draft.text = gather("message", "/content", "/text");
    }
    if draft.reasoning.is_empty() {
        draft.reasoning = gather("reasoning", "/summary", "/text");
    }
    let calls = draft.blocks.iter().filter(|item| is_call(item));
    draft.calls.extend(calls.map(|item| ToolCall {
        id: item.text("/call_id").to_owned(),
        name: item.text("/name").to_owned(),
        arguments: argument_text(&item["arguments"]),
    }));
    draft.name_model(response.text("/model"));
    draft.usage = Some(count(&response["usage"]));
    draft.note_cost(&response["usage"]);
    draft.stop = Some(match response.text("/incomplete_details/reason") {
        "" if response["status"] != "incomplete" => StopReason::EndTurn,
        "content_filter" => StopReason::Refused("the content filter stopped the reply".into()),
        _ => StopReason::OutputLimit,
    });
    draft.closed = true;
}

fn count(usage: &Value) -> Usage {
    Usage {
        input: usage.count("/input_tokens"),
        cached: usage.count("/input_tokens_details/cached_tokens"),
        cache_written: usage.count("/input_tokens_details/cache_write_tokens"),
        output: usage.count("/output_tokens"),
        estimated: false,
    }
}
