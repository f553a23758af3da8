//! A scripted model for work that runs in no fixed order.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::model::{Dialect, ModelServer, Turn};

/// Each conversation is answered by the part whose cue ends its first message, or else stands in
/// its system prompt. A part's turns are played in order, and then it says "Done.".
pub fn cast(parts: Vec<(&'static str, Vec<Turn>)>) -> ModelServer {
    let mut parts: HashMap<_, VecDeque<_>> =
        parts.into_iter().map(|(cue, turns)| (cue, turns.into())).collect();
    ModelServer::responding(Dialect::Chat, move |request| {
        let (system, first) = (message(request, 0), message(request, 1));
        let by_role = parts.keys().find(|cue| cue.starts_with("You ") && system.contains(**cue));
        let cue = by_role.or(parts.keys().find(|cue| first.ends_with(**cue))).copied();
        cue.and_then(|cue| parts.get_mut(cue)?.pop_front()).unwrap_or_else(done)
    })
}

pub fn message(request: &Value, at: usize) -> String {
    match &request["messages"][at]["content"] {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// The first message of each conversation that ends with `cue`.
pub fn openings(model: &ModelServer, cue: &str) -> Vec<String> {
    let requests = model.requests();
    let first =
        requests.iter().filter(|request| request["messages"].as_array().unwrap().len() == 2);
    first.map(|request| message(request, 1)).filter(|text| text.ends_with(cue)).collect()
}

pub fn done() -> Turn {
    Turn::text("Done.")
}

pub fn write(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

/// Reads the file, then edits it.
pub fn edit(path: &str, old: &str, new: &str) -> Turn {
    let change = json!({"path": path, "old_string": old, "new_string": new});
    Turn::calls([("read_file", json!({"path": path})), ("edit_file", change)])
}

/// The tools of a request in the chat dialect.
pub fn tool_names(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}
