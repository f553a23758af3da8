//! Chat completions, as DeepSeek, Groq, OpenRouter and most servers of one's own speak them.
//!
//! The native form of a reply is one object: the fields, reasoning above all, that go back on the
//! assistant's message under the names that they came with.

use serde_json::{Value, json};

use super::{Prompt, function_tool, is_a_breakdown, options};
use crate::config::Effort;
use crate::provider::draft::Draft;
use crate::provider::failure::{Failure, one_line};
use crate::provider::json::{Lookup, append, argument_text, valid_arguments};
use crate::provider::message_order::{Answer, Said};
use crate::provider::refusal::Refusal;
use crate::provider::target::Target;
use crate::provider::{Image, StopReason, ToolCall, Usage};

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
const DETAILS: &str = "reasoning_details";
/// Gemini's compatible endpoint keeps a call's thought signature here.
const CALL_EXTRA: &str = "extra_content";

pub fn write(prompt: &Prompt) -> Value {
    let target = prompt.target;
    let result = |answer: &Answer| json!({"role": "tool", "tool_call_id": answer.id, "content": answer.content});
    let mut messages = prompt.chat_messages(result, illustrated, |said| replay(said, target));
    if target.is_claude() && target.caching.enabled {
        mark_cache(&mut messages, &prompt.cache_mark());
    }
    let provider = target.provider();
    let (groq, router) = (provider == "groq", provider == "openrouter");
    let openai = provider == "openai" && target.endpoint.is_usual();
    let limit_field = if groq || openai { "max_completion_tokens" } else { "max_tokens" };
    let effort = target.effort_up_to(if groq { Effort::High } else { Effort::Max });
    // Claude needs a limit, and gateways fill in a small one. OpenRouter fills in the model's.
    let of_claude = target.facts.output.filter(|_| target.is_claude() && !router);
    let limit = target.max_output.or(of_claude).map(|wanted| prompt.fit_output(wanted));
    options(json!({
        "model": target.model,
        "stream": true,
        "stream_options": (!groq).then(|| json!({"include_usage": true})),
        limit_field: limit,
        "reasoning_effort": effort.filter(|_| !router),
        "reasoning": effort.filter(|_| router).map(|effort| json!({"effort": effort})),
        "temperature": target.temperature,
        "session_id": prompt.conversation.filter(|_| router),
        "response_format": prompt.constraint.map(|it| json!({"type": "json_schema",
            "json_schema": {"name": "reply", "schema": it.schema}})),
        "tools": prompt.tools(function_tool),
        "messages": messages,
    }))
}

/// Gateways pass a mark on a part of a message on to Claude. The first message gets one, which
/// covers the tools, and so does the last.
fn mark_cache(messages: &mut [Value], mark: &Value) {
    for at in [0, messages.len().saturating_sub(1)] {
        let Some(content) = messages.get_mut(at).map(|it| &mut it["content"]) else { continue };
        if content.is_string() {
            *content = json!([{"type": "text", "text": content}]);
        }
        content[0]["cache_control"] = mark.clone();
    }
}

fn illustrated(text: String, images: &[&Image]) -> Value {
    let mut parts = vec![json!({"type": "text", "text": text})];
    parts.extend(
        images.iter().map(|it| json!({"type": "image_url", "image_url": {"url": it.url()}})),
    );
    json!({"role": "user", "content": parts})
}

fn replay(said: &Said, target: &Target) -> Value {
    let echo = said.native.and_then(|native| native.blocks.first()).unwrap_or(&Value::Null);
    let mut message = json!({"role": "assistant", "content": said.text});
    for field in REASONING_FIELDS.into_iter().chain([DETAILS]) {
        if let Some(value) = echo.get(field) {
            message[field] = value.clone();
        }
    }
    if target.wants_reasoning_field {
        append(&mut message, "reasoning_content", "");
    }
    if said.calls.is_empty() {
        return message;
    }
    let calls = said.calls.iter().enumerate().map(|(at, call)| {
        options(json!({"id": call.id, "type": "function",
            "function": {"name": call.name, "arguments": valid_arguments(&call.arguments)},
            CALL_EXTRA: echo[CALL_EXTRA][at.to_string()]}))
    });
    message["tool_calls"] = calls.collect();
    message
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    let choice = &event["choices"][0];
    draft.name_model(event.text("/model"));
    if let Some(usage) = event.given("/usage").or(event.given("/x_groq/usage")) {
        count(usage, draft);
    }
    if let Some(error) = event.given("/x_groq/error").or(choice.given("/error")) {
        return Err(Refusal::from_event(error).into());
    }
    match (choice.given("/delta"), choice.given("/message")) {
        (Some(delta), _) => read_delta(delta, draft),
        // From a server that does not stream.
        (None, Some(message)) => {
            read_delta(message, draft);
            draft.stop = Some(StopReason::EndTurn);
        }
        (None, None) => {}
    }
    if !choice.text("/finish_reason").is_empty() {
        // OpenRouter says `stop` for a reason that it does not know, and keeps that beside it.
        let reasons = ["/finish_reason", "/native_finish_reason"].map(|at| choice.text(at));
        match stop(reasons.join(" ").trim(), draft) {
            Ok(reason) => draft.stop = Some(reason),
            Err(failure) => {
                draft.stop = Some(StopReason::EndTurn);
                draft.failure = Some(failure);
            }
        }
    }
    Ok(())
}

fn stop(reason: &str, draft: &Draft) -> Result<StopReason, Failure> {
    let lower = reason.to_lowercase();
    let holds = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    if holds(&["malformed_function_call", "unexpected_tool_call"]) {
        Err(Failure::BadCall("it is malformed".into()))
    } else if holds(&["context_window_exceeded"]) && !draft.has_begun() {
        Err(Refusal::from_event(&json!({"code": "context_window_exceeded"})).into())
    } else if holds(&["length", "max_tokens", "context_window_exceeded"]) {
        Ok(StopReason::OutputLimit)
    } else if holds(&[
        "content_filter",
        "sensitive",
        "safety",
        "prohibited",
        "refusal",
        "guardrail",
    ]) {
        Ok(StopReason::Refused("the content filter stopped the reply".into()))
    } else if is_a_breakdown(&lower) {
        Err(Failure::Abandoned(one_line(reason)))
    } else {
        Ok(StopReason::EndTurn)
    }
}

fn count(usage: &Value, draft: &mut Draft) {
    let most = |places: &[&str]| places.iter().map(|at| usage.count(at)).max().unwrap_or_default();
    let input = usage.count("/prompt_tokens");
    // xAI and Gemini count reasoning in the total alone, and charge for it as output.
    let rest = usage.count("/total_tokens").saturating_sub(input);
    draft.usage = Some(Usage {
        input,
        cached: most(&[
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cached_tokens",
        ]),
        cache_written: most(&[
            "/prompt_tokens_details/cache_write_tokens",
            "/cache_creation_input_tokens",
        ]),
        output: usage.count("/completion_tokens").max(rest),
        estimated: false,
    });
    draft.note_cost(usage);
}

fn echo(draft: &mut Draft) -> &mut Value {
    if draft.blocks.is_empty() {
        draft.blocks.push(json!({}));
    }
    &mut draft.blocks[0]
}

fn read_delta(delta: &Value, draft: &mut Draft) {
    // Some servers send the same text under both names.
    let fields = REASONING_FIELDS.iter().filter_map(|name| Some((name, delta[name].as_str()?)));
    if let Some((name, more)) = fields.rev().max_by_key(|(_, more)| more.len()) {
        draft.reasoning.push_str(more);
        append(echo(draft), name, more);
    }
    for detail in delta.list("/reasoning_details") {
        add_detail(&mut echo(draft)[DETAILS], detail);
    }
    draft.push_content(delta.text("/content"));
    for part in delta.list("/content") {
        draft.push_content(part.text("/text"));
    }
    draft.refusal.push_str(delta.text("/refusal"));
    for fragment in delta.list("/tool_calls") {
        read_call(fragment, draft);
    }
}

/// Pieces of one reasoning block are joined, since its signature covers the whole text.
fn add_detail(details: &mut Value, piece: &Value) {
    let Value::Array(all) = details else {
        *details = json!([piece]);
        return;
    };
    let continues = |last: &&mut Value| {
        last.is_object()
            && (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
            && last.get("data").is_none()
            && last.text("/signature").is_empty()
    };
    let Some(last) = all.last_mut().filter(continues) else { return all.push(piece.clone()) };
    for (key, value) in piece.as_object().into_iter().flatten() {
        match value {
            Value::String(more) if key == "text" || key == "summary" => append(last, key, more),
            Value::Null => {}
            _ => last[key] = value.clone(),
        }
    }
}

fn read_call(fragment: &Value, draft: &mut Draft) {
    let (id, name) = (fragment.text("/id"), fragment.text("/function/name"));
    let arguments = argument_text(&fragment["function"]["arguments"]);
    let index = fragment.count("/index");
    // Some servers give every call the same index, or none, and some repeat the id and the name.
    let continued = draft.indices.iter().rposition(|known| *known == index).filter(|at| {
        let call = &draft.calls[*at];
        let renamed = !name.is_empty() && !call.name.is_empty();
        let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
        let is_whole = || serde_json::from_str::<Value>(&call.arguments).is_ok();
        !(renamed && (other_id || (!arguments.is_empty() && is_whole())))
    });
    let at = continued.unwrap_or_else(|| {
        draft.indices.push(index);
        draft.calls.push(ToolCall::default());
        draft.calls.len() - 1
    });
    let call = &mut draft.calls[at];
    if call.id.is_empty() {
        call.id.push_str(id);
    }
    if call.name != name {
        call.name.push_str(name);
    }
    call.arguments.push_str(&arguments);
    if let Some(extra) = fragment.get(CALL_EXTRA) {
        echo(draft)[CALL_EXTRA][at.to_string()] = extra.clone();
    }
}
