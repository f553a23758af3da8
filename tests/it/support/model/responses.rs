use serde_json::{Value, json};

use super::rules::{self, Pending, Verdict, filled, list, only_fields, require, text};
use super::turn::{Ending, halves};
use super::{Dialect, ModelServer, Turn};

pub fn check(body: &Value) -> Verdict {
    let fields = "model stream store instructions input tools reasoning max_output_tokens";
    only_fields(body, &format!("{fields} prompt_cache_key"))?;
    require(body["store"] == false, "store must be false")?;
    let functions =
        || list(&body["tools"]).iter().filter(|it| **it != json!({"type": "web_search"}));
    rules::tools(functions(), "parameters")?;
    require(functions().all(|tool| tool["strict"] == false), "strict is required")?;
    require(!list(&body["input"]).is_empty(), "input is required")?;
    let (mut pending, mut reasoning) = (Pending::default(), None);
    for item in list(&body["input"]) {
        // An item's id names its reply, whose reasoning item must come first.
        let reply = text(&item["id"]).split('_').nth(1);
        match text(&item["type"]) {
            "reasoning" => {
                let sealed = format!("sealed-{}", text(&item["id"]));
                require(item["encrypted_content"] == sealed, "invalid_encrypted_content")?;
                reasoning = reply;
            }
            "function_call" => {
                rules::argument_text(&item["arguments"])?;
                pending.call(&item["call_id"])?;
            }
            "function_call_output" => pending.result(&item["call_id"])?,
            "message" => require(item["phase"].is_string(), "a message lost its phase")?,
            "" if item["role"] == "assistant" => filled(&item["content"])?,
            "" => {
                pending.settled()?;
                list(&item["content"]).iter().try_for_each(rules::text_or_image)?;
            }
            other => return Err(format!("unknown item type {other:?}")),
        }
        require(reply.is_none() || reply == reasoning, "an item lacks its required predecessor")?;
    }
    pending.settled()
}

pub fn events(turn: &Turn, number: usize) -> Vec<Value> {
    let (input, cached, output) = ModelServer::USAGE;
    let mut items = vec![(
        json!({"type": "reasoning", "id": format!("rs_{number}"),
            "summary": [{"type": "summary_text", "text": turn.reasoning}],
            "encrypted_content": format!("sealed-rs_{number}")}),
        "response.reasoning_summary_text.delta",
        &turn.reasoning,
    )];
    if !turn.text.is_empty() {
        let phase = if turn.calls.is_empty() { "final_answer" } else { "commentary" };
        let item = json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "status": "completed", "phase": phase,
            "content": [{"type": "output_text", "text": turn.text, "annotations": []}]});
        items.push((item, "response.output_text.delta", &turn.text));
    }
    for (at, (name, arguments)) in turn.calls.iter().enumerate() {
        let item = json!({"type": "function_call", "id": format!("fc_{number}_{at}"),
            "call_id": format!("call_{number}_{at}"), "name": name, "arguments": arguments,
            "status": "completed"});
        items.push((item, "response.function_call_arguments.delta", arguments));
    }
    let mut response = json!({"id": format!("resp_{number}"), "object": "response",
        "model": Dialect::Responses.model(), "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": response})];
    for (index, (item, kind, streamed)) in items.iter().enumerate() {
        let begun = json!({"type": item["type"], "id": item["id"]});
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": begun}),
        );
        events.extend(halves(streamed).map(|half| {
            json!({"type": kind, "item_id": item["id"], "output_index": index, "delta": half})
        }));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let (status, details) = match turn.ending {
        Ending::Finished => ("completed", Value::Null),
        Ending::OutputLimit => ("incomplete", json!({"reason": "max_output_tokens"})),
        Ending::Refusal => ("incomplete", json!({"reason": "content_filter"})),
    };
    response["status"] = json!(status);
    response["incomplete_details"] = details;
    response["output"] = items.into_iter().map(|(item, ..)| item).collect();
    response["usage"] = json!({"input_tokens": input, "output_tokens": output,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens_details": {"reasoning_tokens": 20}});
    events.push(json!({"type": format!("response.{status}"), "response": response}));
    events
}
