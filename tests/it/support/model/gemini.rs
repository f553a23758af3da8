use serde_json::{Value, json};

use super::rules::{self, Verdict, filled, list, only_fields, require, text};
use super::turn::{Ending, halves};
use super::{Dialect, ModelServer, Turn};

pub fn check(body: &Value) -> Verdict {
    only_fields(body, "contents systemInstruction tools generationConfig continuationToken")?;
    rules::tools(list(&body["tools"][0]["functionDeclarations"]).iter(), "parametersJsonSchema")?;
    let contents = list(&body["contents"]);
    require(contents.last().is_some_and(|last| last["role"] == "user"), "nothing to answer")?;
    let mut calls: Vec<&Value> = Vec::new();
    for content in contents {
        let parts = list(&content["parts"]);
        require(!parts.is_empty(), "parts must not be empty")?;
        let results: Vec<_> =
            parts.iter().filter_map(|part| part.get("functionResponse")).collect();
        let paired =
            results.len() == calls.len() && (calls.is_empty() || parts.len() == calls.len());
        require(paired, "a call turn needs a turn with as many responses")?;
        for (call, result) in calls.drain(..).zip(results) {
            let same = call["name"] == result["name"] && call["id"] == result["id"];
            require(same && result["response"].is_object(), "a response does not match its call")?;
        }
        for part in parts {
            only_fields(
                part,
                "text thought thoughtSignature functionCall functionResponse inlineData",
            )?;
            if let Some(call) = part.get("functionCall") {
                let valid =
                    [signature(text(&call["id"])), "skip_thought_signature_validator".into()];
                let signed = valid.iter().any(|valid| part["thoughtSignature"] == *valid);
                require(signed || !calls.is_empty(), "a call is missing its thought_signature")?;
                require(call["args"].is_object(), "args must be an object")?;
                calls.push(call);
            } else if part.get("text").is_some() && part.get("thoughtSignature").is_none() {
                filled(&part["text"])?;
            }
        }
    }
    Ok(())
}

/// Valid base64, as the real ones are.
fn signature(id: &str) -> String {
    format!("{:A<16}", id.replace('_', "x"))
}

pub fn events(turn: &Turn, number: usize) -> Vec<Value> {
    let (input, cached, output) = ModelServer::USAGE;
    let mut parts =
        Vec::from_iter(halves(&turn.reasoning).map(|half| json!({"text": half, "thought": true})));
    parts.extend(halves(&turn.text).map(|half| json!({"text": half})));
    let mut reason = match turn.ending {
        Ending::Finished => "STOP",
        Ending::OutputLimit => "MAX_TOKENS",
        Ending::Refusal => "SAFETY",
    };
    for (at, (name, arguments)) in turn.calls.iter().enumerate() {
        let Ok(args) = serde_json::from_str::<Value>(arguments) else {
            reason =
                if turn.ending == Ending::Finished { "MALFORMED_FUNCTION_CALL" } else { reason };
            break;
        };
        let id = format!("fc_{number}_{at}");
        let mut part = json!({"functionCall": {"id": id, "name": name, "args": args}});
        if at == 0 {
            part["thoughtSignature"] = json!(signature(&id));
        }
        parts.push(part);
    }
    let mut last = json!({"text": ""});
    if turn.calls.is_empty() {
        last["thoughtSignature"] = json!(signature("text"));
    }
    let event = |part| {
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}}],
            "modelVersion": Dialect::Gemini.model()})
    };
    let mut last = event(last);
    last["candidates"][0]["finishReason"] = json!(reason);
    last["usageMetadata"] = json!({"promptTokenCount": input, "cachedContentTokenCount": cached,
        "candidatesTokenCount": output - 20, "thoughtsTokenCount": 20});
    parts.into_iter().map(event).chain([last]).collect()
}
