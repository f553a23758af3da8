use serde_json::{Value, json};

use super::rules::{self, Pending, Verdict, filled, list, only_fields, require, text};
use super::turn::{Ending, halves};
use super::{Dialect, ModelServer, Turn};

pub fn check(body: &Value, dialect: Dialect) -> Verdict {
    let options = "max_tokens max_completion_tokens reasoning_effort temperature session_id";
    only_fields(body, &format!("model stream stream_options messages tools {options}"))?;
    require(body["tools"] != json!([]), "tools must not be empty")?;
    rules::tools(list(&body["tools"]).iter().map(|tool| &tool["function"]), "parameters")?;
    let messages = list(&body["messages"]);
    require(messages.last().is_some_and(|last| last["role"] != "assistant"), "nothing to answer")?;
    // Only a gateway to Claude takes cache marks, and so a result in parts.
    let is_claude =
        ["claude", "opus"].iter().any(|it| text(&body["model"]).to_lowercase().contains(it));
    require(is_claude || !body.to_string().contains("\"cache_control\":"), "cache_control")?;
    let mut pending = Pending::default();
    for message in messages {
        if message["role"] == "tool" {
            only_fields(message, "role tool_call_id content")?;
            require(is_claude || message["content"].is_string(), "a result must be text")?;
            pending.result(&message["tool_call_id"])?;
            continue;
        }
        pending.settled()?;
        let deepseek = dialect == Dialect::DeepSeek;
        let echo = if deepseek { " reasoning_content" } else { "" };
        only_fields(message, &format!("role content tool_calls{echo}"))?;
        if message["content"].is_array() {
            list(&message["content"]).iter().try_for_each(rules::text_or_image)?;
        } else if message.get("tool_calls").is_none() {
            filled(&message["content"])?;
        }
        let echoed = message["reasoning_content"].is_string() || message["role"] != "assistant";
        require(echoed || !deepseek, "reasoning_content must be passed back")?;
        for call in list(&message["tool_calls"]) {
            require(call["type"] == "function", "a call's type is required")?;
            rules::identifier(&call["function"]["name"])?;
            rules::argument_text(&call["function"]["arguments"])?;
            pending.call(&call["id"])?;
        }
    }
    pending.settled()
}

pub fn events(turn: &Turn, request: &Value, number: usize) -> Vec<Value> {
    let (input, cached, output) = ModelServer::USAGE;
    let chunk = |choices: Value| {
        json!({"id": format!("chatcmpl-{number}"), "object": "chat.completion.chunk", "created": 0,
            "model": request["model"], "choices": choices})
    };
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    if text(&request["model"]) == Dialect::DeepSeek.model() {
        deltas.extend(halves(&turn.reasoning).map(|half| json!({"reasoning_content": half})));
    }
    deltas.extend(halves(&turn.text).map(|half| json!({"content": half})));
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        deltas.push(json!({"tool_calls": [{"index": index, "id": format!("call_{number}_{index}"),
            "type": "function", "function": {"name": name, "arguments": ""}}]}));
        deltas.extend(halves(arguments).map(
            |half| json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}),
        ));
    }
    let reason = match turn.ending {
        Ending::Finished if turn.calls.is_empty() => "stop",
        Ending::Finished => "tool_calls",
        Ending::OutputLimit => "length",
        Ending::Refusal => "content_filter",
    };
    let choices = deltas.into_iter().map(|delta| json!({"index": 0, "delta": delta}));
    let last = json!({"index": 0, "delta": {}, "finish_reason": reason});
    let mut events: Vec<_> = choices.chain([last]).map(|choice| chunk(json!([choice]))).collect();
    if request["stream_options"]["include_usage"] == true {
        let mut figures = chunk(json!([]));
        figures["usage"] = json!({"prompt_tokens": input, "completion_tokens": output,
            "total_tokens": input + output, "prompt_tokens_details": {"cached_tokens": cached}});
        events.push(figures);
    }
    events
}
