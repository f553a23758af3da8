//! Gemini's `streamGenerateContent`.

use reqwest::Url;
use serde_json::{Value, json};

use super::{Prompt, options};
use crate::config::Effort;
use crate::provider::draft::Draft;
use crate::provider::failure::Failure;
use crate::provider::json::{Lookup, append, argument_object, argument_text};
use crate::provider::message_order::{Answer, Said, Turn};
use crate::provider::refusal::Refusal;
use crate::provider::target::Target;
use crate::provider::{StopReason, ToolCall, Usage};

/// Stands in for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn url(target: &Target) -> Url {
    let model = target.model.trim_start_matches("models/");
    let base = target.endpoint.base.path();
    let version = if base.ends_with("/v1") || base.ends_with("/v1beta") {
        ""
    } else if ["latest", "preview", "-exp"].iter().any(|word| model.contains(word)) {
        "v1beta/"
    } else {
        "v1/"
    };
    let mut url = target.endpoint.url(&format!("{version}models/{model}:streamGenerateContent"));
    url.query_pairs_mut().append_pair("alt", "sse");
    url
}

pub fn write(prompt: &Prompt) -> Value {
    let target = prompt.target;
    let mut contents: Vec<Value> = Vec::new();
    for turn in &prompt.turns {
        match turn {
            Turn::User { answers, texts, images } => {
                let asked = contents.last().map(|last| last.list("/parts")).unwrap_or_default();
                let calls = asked.iter().filter_map(|part| part.get("functionCall"));
                let results = answers.iter().zip(calls).map(|(answer, call)| result(answer, call));
                let texts = texts.iter().map(|text| json!({"text": text}));
                let images = images
                    .iter()
                    .map(|it| json!({"inlineData": {"mimeType": it.media_type, "data": it.data}}));
                // The results' turn must hold as many parts as there were calls, and no more.
                let both: [Vec<_>; 2] = [results.collect(), texts.chain(images).collect()];
                for parts in both.into_iter().filter(|parts| !parts.is_empty()) {
                    contents.push(json!({"role": "user", "parts": parts}));
                }
            }
            Turn::Assistant(said) => contents.push(json!({"role": "model", "parts": replay(said)})),
        }
    }
    let tools = prompt.tools(|tool| {
        json!({"name": tool.name, "description": tool.description,
            "parametersJsonSchema": tool.schema})
    });
    let older = ["gemini-2", "gemini-3"].iter().any(|old| target.model.starts_with(old));
    let level = target.effort_up_to(if older { Effort::High } else { Effort::Xhigh });
    let thinking = json!({"includeThoughts": true, "thinkingLevel": level.map(str::to_uppercase)});
    options(json!({
        "generationConfig": options(json!({
            "maxOutputTokens": prompt.output_limit(),
            "temperature": target.temperature,
            "thinkingConfig": options(thinking),
        })),
        "tools": tools.map(|tools| json!([{"functionDeclarations": tools}])),
        "systemInstruction": prompt.system().map(|system| json!({"parts": [{"text": system}]})),
        "contents": contents,
    }))
}

fn result(answer: &Answer, call: &Value) -> Value {
    let field = if answer.is_error { "error" } else { "output" };
    let response =
        json!({"id": call["id"], "name": call["name"], "response": {field: answer.content}});
    json!({"functionResponse": options(response)})
}

fn replay(said: &Said) -> Vec<Value> {
    let calls = |parts: &[Value]| parts.iter().filter_map(|part| part.get("functionCall")).count();
    if let Some(native) = said.native.filter(|native| calls(&native.blocks) == said.calls.len()) {
        return native.blocks.clone();
    }
    let text = (!said.text.is_empty()).then(|| json!({"text": said.text}));
    let calls = said.calls.iter().enumerate().map(|(at, call)| {
        options(json!({
            "functionCall": {"name": call.name, "args": argument_object(&call.arguments)},
            "thoughtSignature": (at == 0).then_some(NO_SIGNATURE),
        }))
    });
    text.into_iter().chain(calls).collect()
}

pub fn read(event: &Value, draft: &mut Draft) -> Result<(), Failure> {
    draft.name_model(event.text("/modelVersion"));
    if let Some(usage) = event.given("/usageMetadata") {
        let thoughts = usage.count("/thoughtsTokenCount");
        draft.usage = Some(Usage {
            input: usage.count("/promptTokenCount"),
            cached: usage.count("/cachedContentTokenCount"),
            output: usage.count("/candidatesTokenCount").saturating_add(thoughts),
            ..Usage::default()
        });
    }
    let candidate = &event["candidates"][0];
    for part in candidate.list("/content/parts") {
        read_part(part, draft);
    }
    let blocked = event.text("/promptFeedback/blockReason");
    draft.stop = Some(match candidate.text("/finishReason") {
        _ if !blocked.is_empty() => {
            StopReason::Refused(format!("the prompt was blocked ({blocked})"))
        }
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "STOP" => StopReason::EndTurn,
        "MAX_TOKENS" => StopReason::OutputLimit,
        "CONTINUATION" => {
            draft.continuation =
                Some(candidate.given("/continuationToken").ok_or(Failure::Cut)?.clone());
            StopReason::EndTurn
        }
        reason @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL") => {
            return Err(Failure::BadCall(format!("{reason} {}", candidate.text("/finishMessage"))));
        }
        reason @ "MALFORMED_RESPONSE" => return Err(Failure::Abandoned(reason.to_owned())),
        "MISSING_THOUGHT_SIGNATURE" => {
            let error = json!({"status": "INVALID_ARGUMENT", "message": "a signature is missing"});
            return Err(Refusal::from_event(&error).into());
        }
        reason => StopReason::Refused(format!("{reason} {}", candidate.text("/finishMessage"))),
    });
    Ok(())
}

fn read_part(part: &Value, draft: &mut Draft) {
    let text = part.text("/text");
    let stream = if part["thought"] == true { &mut draft.reasoning } else { &mut draft.text };
    stream.push_str(text);
    if let Some(call) = part.get("functionCall") {
        draft.calls.push(ToolCall {
            id: call.text("/id").to_owned(),
            name: call.text("/name").to_owned(),
            arguments: argument_text(&call["args"]),
        });
    }
    // A part with a signature must go back as it came; bare text may be joined up.
    let is_bare = |part: &Value| {
        part.as_object().is_none_or(|all| all.keys().all(|key| key == "text" || key == "thought"))
    };
    match draft.blocks.last_mut() {
        _ if is_bare(part) && text.is_empty() => {}
        Some(last) if is_bare(part) && is_bare(last) && last["thought"] == part["thought"] => {
            append(last, "text", text);
        }
        _ => draft.blocks.push(part.clone()),
    }
}
