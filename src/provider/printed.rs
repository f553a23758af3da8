//! Recovers tool calls that a model printed as text, which small models and servers without a
//! matching parser do. Taken for an answer, such a reply would end the task with nothing done.

use std::ops::Range;

use serde_json::{Deserializer, Map, Value};

use super::json::argument_text;
use super::{ToolCall, ToolSpec};

/// What models put around a call. It is dropped from the text together with the call.
const OPENERS: &[&str] = &[
    "<tool_call>",
    "<function_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "```json",
    "```",
    "[",
    ",",
];
const CLOSERS: &[&str] = &["</tool_call>", "</function_call>", "```", "]"];
const NAME_KEYS: &[&str] = &["name", "tool", "function"];
const ARGUMENT_KEYS: &[&str] = &["arguments", "parameters", "args", "input"];

/// The text without the calls in it, and those calls.
pub(super) fn recover(text: String, tools: &[ToolSpec]) -> (String, Vec<ToolCall>) {
    let (mut prose, mut calls, mut rest) = (String::new(), Vec::new(), text.as_str());
    while let Some((place, call)) = next_call(rest, tools) {
        let mut before = rest[..place.start].trim_end();
        while let Some(shorter) = OPENERS.iter().find_map(|mark| before.strip_suffix(mark)) {
            before = shorter.trim_end();
        }
        rest = &rest[place.end..];
        while let Some(shorter) = CLOSERS.iter().find_map(|m| rest.trim_start().strip_prefix(m)) {
            rest = shorter;
        }
        prose.push_str(before);
        calls.push(call);
    }
    if calls.is_empty() {
        return (text, calls);
    }
    prose.push_str(rest);
    (prose.trim().to_owned(), calls)
}

fn next_call(text: &str, tools: &[ToolSpec]) -> Option<(Range<usize>, ToolCall)> {
    text.match_indices(['{', '<']).filter(|_| !tools.is_empty()).find_map(|(start, _)| {
        let (before, from) = text.split_at(start);
        // Inline code is a model talking about a call.
        if before.ends_with('`') && !before.ends_with("```") {
            return None;
        }
        let tagged = OPENERS[..4].iter().any(|mark| before.trim_end().ends_with(mark));
        let (length, call) = if from.starts_with('{') {
            json_call(from, tools).or_else(|| tagged.then(|| broken_call(from))?)?
        } else {
            tag_call(from, tools)?
        };
        let offered = tools.iter().any(|tool| tool.name == call.name);
        (offered || tagged).then_some((start..start + length, call))
    })
}

/// `{"name": …, "arguments": {…}}`, with the usual variations.
fn json_call(text: &str, tools: &[ToolSpec]) -> Option<(usize, ToolCall)> {
    let first_key = text[1..].trim_start().strip_prefix('"')?.split('"').next()?;
    if ![NAME_KEYS, ARGUMENT_KEYS, &["type", "id"]].iter().any(|keys| keys.contains(&first_key)) {
        return None;
    }
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let Ok(value) = values.next()? else {
        let (length, call) = broken_call(text)?;
        return tools.iter().any(|tool| tool.name == call.name).then_some((length, call));
    };
    let object = value.get("function").filter(|inner| inner.is_object()).unwrap_or(&value);
    let name = NAME_KEYS.iter().find_map(|key| object.get(key)?.as_str())?;
    let arguments = ARGUMENT_KEYS.iter().find_map(|key| object.get(key));
    let is_definition = object.get("description").is_some();
    if is_definition || (arguments.is_none() && object.as_object()?.len() > 1) {
        return None;
    }
    Some((values.byte_offset(), call(name, arguments.map(argument_text).unwrap_or_default())))
}

/// A call that is not valid JSON is passed on as it is, so that the model hears what is wrong.
fn broken_call(text: &str) -> Option<(usize, ToolCall)> {
    let length = ["</tool_call>", "\n```"].iter().find_map(|end| text.find(end));
    let text = &text[..length.unwrap_or(text.len())];
    let mut words = text.split(['"', '\'']).skip(1).step_by(2);
    let name = words.find(|word| NAME_KEYS.contains(word)).and_then(|_| words.next())?;
    Some((text.len(), call(name, text.to_owned())))
}

/// `<function=NAME>`, then JSON or `<parameter=KEY>VALUE</parameter>` pairs.
fn tag_call(text: &str, tools: &[ToolSpec]) -> Option<(usize, ToolCall)> {
    let (name, rest) = text.strip_prefix("<function=")?.split_once('>')?;
    let (body, after) = rest.split_once("</function>").unwrap_or((rest, ""));
    let length = text.len() - after.len();
    if body.trim_start().starts_with('{') {
        return Some((length, call(name, body.trim().to_owned())));
    }
    let schema = tools.iter().find(|tool| tool.name == name).map(|tool| &tool.schema);
    let mut arguments = Map::new();
    for (key, value) in body.split("<parameter=").skip(1).filter_map(|pair| pair.split_once('>')) {
        let value = value.rsplit_once("</parameter>").map_or(value, |(value, _)| value);
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let is_text = schema.is_none_or(|schema| schema["properties"][key]["type"] == "string");
        let parsed = serde_json::from_str(value).ok().filter(|_| !is_text);
        arguments.insert(key.to_owned(), parsed.unwrap_or_else(|| value.into()));
    }
    Some((length, call(name, Value::Object(arguments).to_string())))
}

fn call(name: &str, arguments: String) -> ToolCall {
    ToolCall { id: String::new(), name: name.to_owned(), arguments }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check(text: &str, prose: &str, expected: &[(&str, &str)]) {
        let schema = json!({"properties": {"path": {"type": "string"}, "n": {"type": "integer"}}});
        let tools = [ToolSpec { name: "read".into(), description: String::new(), schema }];
        let expected = expected.iter().map(|(name, arguments)| call(name, (*arguments).into()));
        assert_eq!(recover(text.into(), &tools), (prose.into(), expected.collect()));
    }

    #[test]
    fn printed_calls_are_recovered() {
        let (json, read) =
            (r#"{"name": "read", "arguments": {"path": "é"}}"#, ("read", r#"{"path":"é"}"#));
        check(json, "", &[read]);
        check(&format!("First:\n```json\n{json}\n```\nThen more."), "First:\nThen more.", &[read]);
        check(&format!("<tool_call>\n{json}\n</tool_call><tool_call>{json}"), "", &[read, read]);
        check(&format!("[TOOL_CALLS][{json}, {json}]"), "", &[read, read]);
        check(
            r#"<|python_tag|>{"type":"function","name":"read","parameters":{"path":"é"}}"#,
            "",
            &[read],
        );
        check(r#"<function=read>{"path":"é"}</function>"#, "", &[read]);
        check(
            "<tool_call>\n<function=read>\n<parameter=path>\n12\n</parameter>\n\
             <parameter=n>3</parameter></function>\n</tool_call>",
            "",
            &[("read", r#"{"path":"12","n":3}"#)],
        );
    }

    #[test]
    fn a_broken_or_unknown_call_is_passed_on_to_be_corrected() {
        let broken = r#"{"name": "read", "arguments": {"path": }"#;
        check(&format!("<tool_call>{broken}</tool_call>"), "", &[("read", broken)]);
        check(broken, "", &[("read", broken)]);
        check(r#"<tool_call>{"name":"cat","arguments":{}}</tool_call>"#, "", &[("cat", "{}")]);
    }

    #[test]
    fn an_answer_that_only_looks_like_a_call_stays_text() {
        for text in [
            r#"Use {"name": "left-pad", "arguments": {}} there."#,
            r#"I sent `{"name": "read", "arguments": {}}` earlier."#,
            r#"{"name": "read", "version": "1.0"}"#,
            "if a < b { c }",
        ] {
            check(text, text, &[]);
        }
    }
}
