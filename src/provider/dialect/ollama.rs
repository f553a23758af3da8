//! Ollama's own chat API. Its OpenAI-style one cannot set the context length.

use serde_json::{Value, json};

use super::{Prompt, function_tool, options};
use crate::config::Effort;
use crate::provider::draft::Draft;
use crate::provider::json::{Lookup, argument_object, argument_text};
use crate::provider::message_order::{Answer, Said};
use crate::provider::{Image, StopReason, ToolCall, Usage};

pub fn write(prompt: &Prompt) -> Value {
    let target = prompt.target;
    let result = |answer: &Answer| json!({"role": "tool", "tool_name": answer.name, "content": answer.content});
    let messages = prompt.chat_messages(result, illustrated, replay);
    // Only gpt-oss has levels; other models think or do not.
    let think = target.effort_up_to(Effort::High).map(|level| {
        if target.model.contains("gpt-oss") { json!(level) } else { json!(level != "low") }
    });
    options(json!({
        "model": target.model,
        "stream": true,
        // Left to itself, Ollama drops the start of a long conversation and says nothing.
        "truncate": false,
        "shift": false,
        "think": think,
        "options": options(json!({
            "num_ctx": target.window,
            "num_predict": prompt.output_limit(),
            "temperature": target.temperature,
        })),
        "format": prompt.constraint.map(|it| &it.schema),
        "tools": prompt.tools(function_tool),
        "messages": messages,
    }))
}

fn illustrated(text: String, images: &[&Image]) -> Value {
    let images: Vec<&String> = images.iter().map(|image| &image.data).collect();
    json!({"role": "user", "content": text, "images": images})
}

fn replay(said: &Said) -> Value {
    let calls = said.calls.iter().map(|call| {
        json!({"function": {"name": call.name, "arguments": argument_object(&call.arguments)}})
    });
    options(json!({
        "role": "assistant",
        "content": said.text,
        "thinking": said.native.and_then(|native| native.blocks.first()),
        "tool_calls": (!said.calls.is_empty()).then(|| calls.collect::<Vec<_>>()),
    }))
}

pub fn read(event: &Value, draft: &mut Draft) {
    draft.name_model(event.text("/model"));
    draft.reasoning.push_str(event.text("/message/thinking"));
    draft.push_content(event.text("/message/content"));
    draft.calls.extend(event.list("/message/tool_calls").iter().map(|call| ToolCall {
        id: call.text("/id").to_owned(),
        name: call.text("/function/name").to_owned(),
        arguments: argument_text(&call["function"]["arguments"]),
    }));
    if event["done"] == true {
        let (input, output) = (event.count("/prompt_eval_count"), event.count("/eval_count"));
        draft.usage = Some(Usage { input, output, ..Usage::default() });
        if !draft.reasoning.is_empty() {
            draft.blocks.push(json!(draft.reasoning));
        }
        let cut_short = event["done_reason"] == "length";
        draft.stop = Some(if cut_short { StopReason::OutputLimit } else { StopReason::EndTurn });
        draft.closed = true;
    }
}
