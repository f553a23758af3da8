//! Anthropic's Messages API.
//!
//! A thinking block is valid only after the very prompt that it answered. Each reply therefore
//! keeps a digest of that prompt, and its thinking is replayed only while the digest still holds.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Outgoing, Prompt, fingerprint, is_a_breakdown, options};
use crate::config::Effort;
use crate::provider::draft::Draft;
use crate::provider::failure::{Failure, one_line};
use crate::provider::json::{Lookup, append, argument_object, argument_text};
use crate::provider::message_order::{Answer, Said, Turn};
use crate::provider::{StopReason, ToolCall};

/// For a model whose limit is unknown. The field is required, and thinking counts toward it.
const DEFAULT_OUTPUT: u64 = 32_000;
const LEAST_THINKING: u64 = 1024;

pub fn write(prompt: &Prompt) -> Outgoing {
    let target = prompt.target;
    let tools = prompt.tools(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
    });
    let system = prompt.system().map(|system| [text_block(system)]);
    let mut hasher = Sha256::new_with_prefix(json!([tools, system]).to_string());
    let mut messages = Vec::new();
    for turn in &prompt.turns {
        let message = match turn {
            Turn::User { answers, texts, images } => {
                let texts = texts.iter().map(|text| text_block(text));
                let images = images.iter().map(|image| {
                    json!({"type": "image", "source":
                        {"type": "base64", "media_type": image.media_type, "data": image.data}})
                });
                let content: Vec<_> =
                    answers.iter().map(result_block).chain(texts).chain(images).collect();
                json!({"role": "user", "content": content})
            }
            Turn::Assistant(said) => {
                json!({"role": "assistant", "content": replay(said, &fingerprint(&hasher))})
            }
        };
        hasher.update(message.to_string());
        messages.push(message);
    }
    let max_tokens =
        prompt.fit_output(target.max_output.or(target.facts.output).unwrap_or(DEFAULT_OUTPUT));
    let (thinking, effort) = thinking(prompt, max_tokens);
    let mut body = options(json!({
        "model": target.model,
        "max_tokens": max_tokens,
        "stream": true,
        "thinking": thinking,
        "output_config": effort.map(|effort| json!({"effort": effort})),
        "temperature": target.temperature,
        "tools": tools,
        "system": system,
        "messages": messages,
    }));
    mark_cache_layers(&mut body, prompt);
    Outgoing { body, prefix: Some(fingerprint(&hasher)) }
}

/// Models from 4.6 on decide for themselves how long to think; older ones need a budget.
fn thinking(prompt: &Prompt, max_tokens: u64) -> (Option<Value>, Option<&'static str>) {
    let target = prompt.target;
    let mut version =
        target.model.split(['-', '.', '@']).filter_map(|part| part.parse::<u8>().ok());
    let version = (version.next().unwrap_or(u8::MAX), version.next().unwrap_or(0));
    if !target.model.contains("claude") {
        (None, target.effort_up_to(Effort::Max))
    } else if version >= (4, 6) {
        let adaptive = json!({"type": "adaptive", "display": "summarized"});
        (Some(adaptive), target.effort_up_to(Effort::Max))
    } else {
        let budget = target.effort.map(|effort| (2048 << effort as u8).min(max_tokens / 2));
        let budget = budget.filter(|budget| *budget >= LEAST_THINKING);
        (budget.map(|budget| json!({"type": "enabled", "budget_tokens": budget})), None)
    }
}

/// At most four marks: tools and system prompt; memory; context; the whole conversation.
fn mark_cache_layers(body: &mut Value, prompt: &Prompt) {
    let caching = prompt.target.caching;
    if !caching.enabled {
        return;
    }
    let last = prompt.turns.len().saturating_sub(1);
    let blocks = |message: usize| body.list(&format!("/messages/{message}/content")).len();
    let block = |message: usize, block: usize| format!("/messages/{message}/content/{block}");
    let mut places = vec!["/system/0".to_owned(), block(last, blocks(last).saturating_sub(1))];
    if caching.layers_enabled && blocks(0) > 1 {
        places.extend([block(0, 0), block(0, blocks(0) - 2)]);
    }
    for place in places {
        if let Some(block) = body.pointer_mut(&place) {
            block["cache_control"] = prompt.cache_mark();
        }
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn result_block(answer: &Answer) -> Value {
    options(json!({"type": "tool_result", "tool_use_id": answer.id, "content": answer.content,
        "is_error": answer.is_error.then_some(true)}))
}

fn replay(said: &Said, prefix: &str) -> Vec<Value> {
    let is_call = |block: &&Value| block["type"] == "tool_use";
    let native = said.native.filter(|native| {
        native.prefix.as_deref() == Some(prefix)
            && native.blocks.iter().filter(is_call).count() == said.calls.len()
    });
    let mut blocks = match native {
        Some(native) => native.blocks.clone(),
        None => {
            let calls = said.calls.iter().map(|_| json!({"type": "tool_use"}));
            std::iter::once(text_block(said.text)).chain(calls).collect()
        }
    };
    leave_out_unsendable(&mut blocks);
    for (block, call) in blocks.iter_mut().filter(|block| is_call(&&**block)).zip(&said.calls) {
        block["id"] = json!(call.id);
        block["name"] = json!(call.name);
        block["input"] = argument_object(&call.arguments);
    }
    blocks
}

/// Blank text and unsigned thinking are refused. So is thinking that comes to stand beside earlier
/// thinking once they are gone, since that counts as a change to it, or to end the message.
fn leave_out_unsendable(blocks: &mut Vec<Value>) {
    let mut follows_thinking = false;
    let mut follows_gap = false;
    blocks.retain(|block| {
        let kind = block.text("/type");
        let is_thinking = is_thinking(block);
        let is_left_out = (kind == "text" && block.text("/text").trim().is_empty())
            || (kind == "thinking" && block.text("/signature").is_empty())
            || (is_thinking && follows_thinking && follows_gap);
        follows_gap = is_left_out;
        if !is_left_out {
            follows_thinking = is_thinking;
        }
        !is_left_out
    });
    while blocks.pop_if(|block| is_thinking(block)).is_some() {}
}

fn is_thinking(block: &Value) -> bool {
    matches!(block.text("/type"), "thinking" | "redacted_thinking")
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    match event.text("/type") {
        "message_start" => start(&event["message"], draft),
        "content_block_start" => open(event.count("/index"), &event["content_block"], draft),
        "content_block_delta" => extend(event.count("/index"), &event["delta"], draft),
        "message_delta" => {
            count(&event["usage"], draft);
            if event.given("/delta/stop_reason").is_some() {
                draft.pending_stop = stop(&event["delta"])?;
            }
        }
        "message_stop" => close(draft),
        // From a server that does not stream.
        "message" => {
            start(event, draft);
            draft.pending_stop = stop(event)?;
            close(draft);
        }
        _ => {}
    }
    Ok(())
}

fn start(message: &Value, draft: &mut Draft) {
    draft.name_model(message.text("/model"));
    count(&message["usage"], draft);
    for (index, block) in (0..).zip(message.list("/content")) {
        open(index, block, draft);
    }
}

fn open(index: u64, block: &Value, draft: &mut Draft) {
    match block.text("/type") {
        "" => return,
        "text" => draft.text.push_str(block.text("/text")),
        "thinking" => draft.reasoning.push_str(block.text("/thinking")),
        "tool_use" => draft.calls.push(ToolCall {
            id: block.text("/id").to_owned(),
            name: block.text("/name").to_owned(),
            arguments: String::new(),
        }),
        _ => {}
    }
    draft.indices.push(index);
    draft.blocks.push(block.clone());
}

fn extend(index: u64, delta: &Value, draft: &mut Draft) {
    let Some(at) = draft.indices.iter().rposition(|known| *known == index) else { return };
    let (before, from) = draft.blocks.split_at_mut(at);
    let block = &mut from[0];
    match delta.text("/type") {
        "text_delta" => {
            draft.text.push_str(delta.text("/text"));
            append(block, "text", delta.text("/text"));
        }
        "thinking_delta" => {
            draft.reasoning.push_str(delta.text("/thinking"));
            append(block, "thinking", delta.text("/thinking"));
        }
        "signature_delta" => append(block, "signature", delta.text("/signature")),
        "input_json_delta" if block["type"] == "tool_use" => {
            let earlier_calls = before.iter().filter(|block| block["type"] == "tool_use").count();
            draft.calls[earlier_calls].arguments.push_str(delta.text("/partial_json"));
        }
        _ => {}
    }
}

fn close(draft: &mut Draft) {
    let blocks = draft.blocks.iter().filter(|block| block["type"] == "tool_use");
    for (call, block) in draft.calls.iter_mut().zip(blocks) {
        if call.arguments.is_empty() {
            call.arguments = argument_text(&block["input"]);
        }
    }
    draft.stop = Some(draft.pending_stop.clone());
    draft.closed = true;
}

fn stop(message: &Value) -> Result<StopReason, Failure> {
    Ok(match message.text("/stop_reason") {
        "max_tokens" | "model_context_window_exceeded" => StopReason::OutputLimit,
        "schema_enforcement_failed" => {
            return Err(Failure::BadCall("it does not fit the tool's schema".into()));
        }
        reason if is_a_breakdown(reason) => return Err(Failure::Abandoned(one_line(reason))),
        "refusal" | "sensitive" => {
            let details = ["/stop_details/explanation", "/stop_details/category"];
            let reason = details.iter().map(|at| message.text(at)).find(|text| !text.is_empty());
            StopReason::Refused(reason.unwrap_or("no reason was given").to_owned())
        }
        _ => StopReason::EndTurn,
    })
}

/// Figures are running totals, and `input_tokens` leaves out what touched the cache.
fn count(figures: &Value, draft: &mut Draft) {
    if let Some(tokens) = figures["cache_creation"]["ephemeral_1h_input_tokens"].as_u64() {
        draft.written_for_an_hour = Some(tokens);
    }
    draft.note_cost(figures);
    let usage = draft.usage.get_or_insert_default();
    let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
    let latest = |name: &str, earlier: u64| figures[name].as_u64().unwrap_or(earlier);
    usage.cached = latest("cache_read_input_tokens", usage.cached);
    usage.cache_written = latest("cache_creation_input_tokens", usage.cache_written);
    usage.output = latest("output_tokens", usage.output);
    usage.input = latest("input_tokens", fresh)
        .saturating_add(usage.cached)
        .saturating_add(usage.cache_written);
}
