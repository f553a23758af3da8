//! JSON laid out for a reviewer: a line for each value and each tool, and texts as they read.

use serde_json::Value;

const TOOL_LISTS: [&str; 3] = ["tools", "functionDeclarations", "anyOf"];

pub fn outline(value: &Value) -> String {
    let mut lines = Vec::new();
    add(&mut lines, "", value);
    lines.join("\n")
}

fn add(lines: &mut Vec<String>, place: &str, value: &Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, value) in fields {
                add(lines, &format!("{place}.{key}"), value);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let lists_tools = TOOL_LISTS.iter().any(|name| place.ends_with(name));
            for (at, item) in items.iter().enumerate() {
                if lists_tools && item.get("functionDeclarations").is_none() {
                    // Without its number, so that a new tool changes one line.
                    lines.push(format!("{place}[]: {item}"));
                } else {
                    add(lines, &format!("{place}[{at}]"), item);
                }
            }
        }
        Value::String(text) if text.contains('\n') => {
            lines.push(format!("{place}:"));
            lines.extend(text.split('\n').map(|line| format!("    |{line}")));
        }
        other => lines.push(format!("{place}: {other}")),
    }
}
