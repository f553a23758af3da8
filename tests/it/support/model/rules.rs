//! The checks that several dialects share.

use serde_json::Value;

pub type Verdict = Result<(), String>;

pub fn require(holds: bool, complaint: &str) -> Verdict {
    if holds { Ok(()) } else { Err(complaint.to_owned()) }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn filled(value: &Value) -> Verdict {
    require(!text(value).trim().is_empty(), "text must be non-empty")
}

/// A part of a user's message to OpenAI.
pub fn text_or_image(part: &Value) -> Verdict {
    let url = match text(&part["type"]) {
        "image_url" => &part["image_url"]["url"],
        "input_image" => &part["image_url"],
        _ => return filled(&part["text"]),
    };
    require(text(url).starts_with("data:image/"), "invalid image URL")
}

/// `allowed` is a list of names with spaces between.
pub fn only_fields(object: &Value, allowed: &str) -> Verdict {
    for (key, value) in object.as_object().ok_or("expected an object")? {
        require(allowed.split(' ').any(|name| name == key), &format!("{key}: not supported"))?;
        require(!value.is_null(), &format!("{key}: must not be null"))?;
    }
    Ok(())
}

pub fn identifier(value: &Value) -> Verdict {
    let plain = text(value).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    require(plain && (1..=64).contains(&text(value).len()), &format!("{value}: not a valid name"))
}

pub fn argument_text(value: &Value) -> Verdict {
    let parsed = serde_json::from_str::<Value>(text(value));
    require(parsed.is_ok_and(|parsed| parsed.is_object()), "arguments must be a JSON object")
}

pub fn tools<'a>(tools: impl Iterator<Item = &'a Value>, schema_field: &str) -> Verdict {
    for (count, tool) in tools.enumerate() {
        require(count < 128, "too many tools")?;
        identifier(&tool["name"])?;
        let schema = &tool[schema_field];
        let union = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
        require(schema["type"] == "object" && !union, "a schema's root must be a plain object")?;
        require(!schema.to_string().contains("\"$"), "a schema may not use $ keywords")?;
    }
    Ok(())
}

/// The calls that still wait for their results.
#[derive(Default)]
pub struct Pending(Vec<Value>);

impl Pending {
    pub fn call(&mut self, id: &Value) -> Verdict {
        self.0.push(id.clone());
        identifier(id)
    }

    pub fn result(&mut self, id: &Value) -> Verdict {
        let at = self.0.iter().position(|pending| pending == id);
        self.0.remove(at.ok_or(format!("the result {id} answers no call"))?);
        Ok(())
    }

    pub fn settled(&self) -> Verdict {
        require(self.0.is_empty(), &format!("calls without a result: {:?}", self.0))
    }
}

/// Whether this event of a stream brings a call's arguments, or a part of them.
pub fn carries_arguments(event: &str) -> bool {
    ["partial_json", "function_call_arguments.delta", "\"tool_calls\":[", "functionCall"]
        .iter()
        .any(|mark| event.contains(mark))
}
