use serde_json::{Value, json};

use super::rules::{self, Pending, Verdict, list, only_fields, require, text};
use super::turn::{Ending, halves};
use super::{Dialect, ModelServer, Received, Turn};

/// Answers the questions about its models. One of the two cannot call tools.
pub fn describe(request: &Received) -> Option<Turn> {
    let (embedder, coder) = ("code-embedder:latest", Dialect::Ollama.model());
    let body = match (request.path.as_str(), text(&request.body["model"])) {
        ("/api/tags", _) => json!({"models": [{"name": embedder}, {"name": coder}]}),
        ("/api/show", model) if model == embedder => json!({"capabilities": ["embedding"]}),
        ("/api/show", model) if model == coder => {
            json!({"capabilities": ["completion", "tools", "thinking"],
                "model_info": {"coder.context_length": 131_072}})
        }
        _ => return None,
    };
    Some(Turn::status(200, &[], body))
}

pub fn check(body: &Value) -> Verdict {
    only_fields(body, "model stream messages tools format think options truncate shift")?;
    // The real server does worse than refuse these: it drops part of the prompt.
    require(body["options"]["num_ctx"].is_u64(), "the context would be the small default")?;
    require(body["truncate"] == false && body["shift"] == false, "the prompt could be cut")?;
    rules::tools(list(&body["tools"]).iter().map(|tool| &tool["function"]), "parameters")?;
    let mut pending = Pending::default();
    for message in list(&body["messages"]) {
        only_fields(message, "role content thinking tool_calls tool_name images")?;
        if message["role"] == "tool" {
            pending.result(&message["tool_name"])?;
            continue;
        }
        pending.settled()?;
        for call in list(&message["tool_calls"]) {
            require(call["function"]["arguments"].is_object(), "arguments must be an object")?;
            pending.call(&call["function"]["name"])?;
        }
    }
    pending.settled()
}

pub fn events(turn: &Turn) -> Vec<Value> {
    let (input, _, output) = ModelServer::USAGE;
    let event = |field: &str, value: Value| {
        let mut message = json!({"role": "assistant", "content": ""});
        message[field] = value;
        json!({"model": Dialect::Ollama.model(), "message": message, "done": false})
    };
    let mut events =
        Vec::from_iter(halves(&turn.reasoning).map(|half| event("thinking", half.into())));
    events.extend(halves(&turn.text).map(|half| event("content", half.into())));
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        // A malformed call is swallowed.
        if let Ok(arguments) = serde_json::from_str::<Value>(arguments) {
            let function = json!({"index": index, "name": name, "arguments": arguments});
            events.push(event("tool_calls", json!([{"function": function}])));
        }
    }
    let mut last = event("content", "".into());
    last["done"] = json!(true);
    last["done_reason"] = json!(if turn.ending == Ending::OutputLimit { "length" } else { "stop" });
    last["prompt_eval_count"] = json!(input);
    last["eval_count"] = json!(output);
    events.push(last);
    events
}
