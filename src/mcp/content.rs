//! A server's answer as text and pictures that a model can be given.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::provider::{Image, Lookup};

const MOST_IMAGES: usize = 4;

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

impl Reply {
    pub(super) fn of_call(result: &Value) -> Self {
        let mut reply = Self { is_error: result["isError"] == true, ..Self::default() };
        result.list("/content").iter().for_each(|block| reply.add_block(block));
        let texts: Vec<&str> =
            result.list("/content").iter().filter_map(|block| block["text"].as_str()).collect();
        let is_new = |data: &&Value| !data.is_null() && !repeats(&texts, data);
        if let Some(data) = result.get("structuredContent").filter(is_new) {
            reply.add(&data.to_string());
        }
        reply.or("(no output)")
    }

    pub(super) fn of_resource(result: &Value) -> Self {
        let mut reply = Self::default();
        result.list("/contents").iter().for_each(|resource| reply.add_resource(resource));
        reply.or("(the resource is empty)")
    }

    pub(super) fn of_prompt(result: &Value) -> Self {
        let mut reply = Self::default();
        for message in result.list("/messages") {
            if message["role"] == "assistant" {
                reply.add("Assistant:");
            }
            reply.add_block(&message["content"]);
        }
        reply.or("(the prompt is empty)")
    }

    pub(super) fn of_listing(resources: &[Value]) -> Self {
        let mut reply = Self::default();
        resources.iter().for_each(|resource| reply.add(&describe(resource)));
        reply.or("(no resources)")
    }

    fn add_block(&mut self, block: &Value) {
        match block.text("/type") {
            "text" => self.add(block.text("/text")),
            "resource" => self.add_resource(&block["resource"]),
            "resource_link" => self.add(&format!("[resource {}]", describe(block))),
            "image" | "audio" => self.add_bytes(block.text("/data"), block.text("/mimeType")),
            other => self.add(&format!("[content of the kind `{other}` cannot be shown]")),
        }
    }

    fn add_resource(&mut self, resource: &Value) {
        match resource["text"].as_str() {
            Some(body) => self.add(body),
            None => self.add_bytes(resource.text("/blob"), resource.text("/mimeType")),
        }
    }

    fn add_bytes(&mut self, base64: &str, kind: &str) {
        let Ok(bytes) = STANDARD.decode(base64.replace(['\r', '\n'], "")) else {
            return self.add(&format!("[{kind} left out: it is not valid base64]"));
        };
        let note = match Image::of(&bytes) {
            Ok(image) if self.images.len() < MOST_IMAGES => {
                self.images.push(image);
                format!("[{kind}, {} bytes]", bytes.len())
            }
            Ok(_) => format!("[{kind} left out: a result holds at most {MOST_IMAGES} images]"),
            Err(why) if kind.starts_with("image/") => format!("[{kind} left out: {why}]"),
            Err(_) => match String::from_utf8(bytes) {
                Ok(body) if !body.contains('\0') && !kind.starts_with("audio/") => body,
                _ => format!("[{kind} left out: it is neither text nor an image]"),
            },
        };
        self.add(&note);
    }

    fn add(&mut self, line: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(line);
    }

    fn or(self, nothing: &str) -> Self {
        if self.text.trim().is_empty() { Self { text: nothing.into(), ..self } } else { self }
    }
}

/// A server is meant to repeat its structured result as text, but many give only a summary.
fn repeats(texts: &[&str], data: &Value) -> bool {
    let says = |text: &str, value: &Value| {
        value.as_str() == Some(text)
            || serde_json::from_str::<Value>(text).is_ok_and(|it| it == *value)
    };
    // What is no object comes wrapped in one, and a list as a block for each item.
    let wrapped = data.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    let is_itemised = wrapped.and_then(Value::as_array).is_some_and(|items| {
        !items.is_empty()
            && items.len() == texts.len()
            && texts.iter().zip(items).all(|(text, item)| says(text, item))
    });
    is_itemised
        || texts.iter().any(|text| says(text, data) || wrapped.is_some_and(|it| says(text, it)))
}

fn describe(resource: &Value) -> String {
    let parts = ["uri", "uriTemplate", "name", "description"].map(|key| resource[key].text(""));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_added_unless_the_text_repeats_it() {
        let shown = |text: &str, data: Value| {
            let content = json!([{"type": "text", "text": text}]);
            Reply::of_call(&json!({"content": content, "structuredContent": data})).text
        };
        assert_eq!(shown("Found 1.", json!({"ids": [7]})), "Found 1.\n{\"ids\":[7]}");
        assert_eq!(shown("{ \"ids\": [7] }", json!({"ids": [7]})), "{ \"ids\": [7] }");
        assert_eq!(shown("tea", json!({"result": "tea"})), "tea");
    }
}
