//! The fronts that Bedrock, Vertex AI and Azure put before the makers' APIs, known by their paths.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::rules::require;
use super::{Dialect, ModelServer, Received};

pub const EVENT_STREAM: &str = "application/vnd.amazon.eventstream";

pub fn is_bedrock(request: &Received) -> bool {
    request.path.ends_with("/invoke-with-response-stream")
}

/// The request as the maker's own API would get it. A cloud's models all stand for the server's.
pub fn unwrap(request: &Received, dialect: Dialect) -> Result<Received, String> {
    let mut inner = request.clone();
    let path = request.path.split('?').next().unwrap_or_default();
    if is_bedrock(request) || path.ends_with(":streamRawPredict") {
        let fields = inner.body.as_object_mut().ok_or("expected an object")?;
        let version = fields.shift_remove("anthropic_version").ok_or("anthropic_version")?;
        require(!fields.contains_key("model"), "model: not permitted")?;
        require(fields.contains_key("stream") != is_bedrock(request), "stream: misplaced")?;
        inner.set_header("anthropic-version", version.as_str().unwrap_or_default());
        // botocore checks the signature itself, in `cloud_sdks.py`.
        if request.header("authorization").starts_with("AWS4-HMAC-SHA256 Credential=AKIDLOOPBACK/")
        {
            inner.set_header("authorization", &format!("Bearer {}", ModelServer::KEY));
        }
    } else if path.contains("/publishers/google/") {
        let token = request.header("authorization").trim_start_matches("Bearer ");
        inner.set_header("x-goog-api-key", token);
        return Ok(inner);
    } else if path.starts_with("/openai/") {
        let is_versioned = path.starts_with("/openai/v1/") || request.path.contains("api-version=");
        require(is_versioned, "api-version is required")?;
        if !request.header("api-key").is_empty() {
            inner.set_header("authorization", &format!("Bearer {}", request.header("api-key")));
        }
        let api = if path.ends_with("/responses") { Dialect::Responses } else { Dialect::Chat };
        inner.path = api.path().to_owned();
        inner.body["model"] = json!(dialect.model());
        return Ok(inner);
    } else {
        return Ok(inner);
    }
    inner.path = dialect.path().to_owned();
    inner.body["model"] = json!(dialect.model());
    Ok(inner)
}

/// Server-sent events, in Bedrock's binary framing.
pub fn framed(events: &[String]) -> Vec<u8> {
    let data = events.iter().flat_map(|it| it.lines()).filter_map(|it| it.strip_prefix("data: "));
    let frame = |data: &str| {
        let event: Value = serde_json::from_str(data).unwrap();
        match event["exception"].as_str() {
            Some(kind) => message("exception", (":exception-type", kind), &event),
            None => {
                let payload = json!({"bytes": BASE64_STANDARD.encode(data)});
                message("event", (":event-type", "chunk"), &payload)
            }
        }
    };
    data.flat_map(frame).collect()
}

fn message(kind: &str, header: (&str, &str), payload: &Value) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [(":message-type", kind), header] {
        headers.push(name.len() as u8);
        headers.extend(name.bytes().chain([7, 0, value.len() as u8]).chain(value.bytes()));
    }
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut bytes: Vec<u8> = lengths.iter().flat_map(|it| (*it as u32).to_be_bytes()).collect();
    for part in [&[][..], &[&headers, payload.as_bytes()].concat()] {
        bytes.extend(part);
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        bytes.extend(crc.sum().to_be_bytes());
    }
    bytes
}
