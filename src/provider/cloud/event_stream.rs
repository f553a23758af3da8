//! Bedrock's binary framing of a stream. Pure.
//!
//! A message is its length, its headers' length, a checksum of those two, the headers, the payload
//! and a checksum of all that. The payload holds one of the model's own events, in base64.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::provider::failure::Failure;
use crate::provider::frames::Frame;
use crate::provider::json::Lookup;

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const LARGEST_MESSAGE: usize = 32 << 20;
const STRING: u8 = 7;

#[derive(Default)]
pub struct EventStream {
    waiting: Vec<u8>,
}

impl EventStream {
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Frame>, Failure> {
        self.waiting.extend_from_slice(bytes);
        let mut frames = Vec::new();
        let mut rest = &self.waiting[..];
        while let Some(prelude) = rest.get(..PRELUDE) {
            let length = number(&checked(prelude).ok_or(Failure::Cut)?[..4]);
            if !(PRELUDE + CHECKSUM..=LARGEST_MESSAGE).contains(&length) {
                return Err(Failure::Cut);
            }
            let Some((message, later)) = rest.split_at_checked(length) else { break };
            frames.push(Frame::Event(event_in(message).ok_or(Failure::Cut)?));
            rest = later;
        }
        let used = self.waiting.len() - rest.len();
        self.waiting.drain(..used);
        Ok(frames)
    }
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

/// The bytes before the checksum that ends them, if it is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, stated) = bytes.split_last_chunk::<CHECKSUM>()?;
    let mut crc = flate2::Crc::new();
    crc.update(content);
    (crc.sum() == u32::from_be_bytes(*stated)).then_some(content)
}

fn event_in(message: &[u8]) -> Option<Value> {
    let content = &checked(message)?[PRELUDE..];
    let (headers, payload) = content.split_at_checked(number(&message[4..8]))?;
    let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
    if let Some(kind) = header(headers, ":exception-type").or(header(headers, ":error-code")) {
        let message = header(headers, ":error-message").unwrap_or(payload.text("/message"));
        return Some(json!({"error": {"type": kind, "message": message}}));
    }
    match payload["bytes"].as_str() {
        Some(bytes) => serde_json::from_slice(&BASE64_STANDARD.decode(bytes).ok()?).ok(),
        None => Some(json!({"type": "ping"})),
    }
}

fn header<'a>(mut headers: &'a [u8], wanted: &str) -> Option<&'a str> {
    loop {
        let (length, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(usize::from(*length))?;
        let (kind, rest) = rest.split_first()?;
        // Booleans, integers, times and UUIDs have a fixed size. Bytes and strings state theirs.
        let (size, rest) = match kind {
            0 | 1 => (0, rest),
            2..=5 => (1 << (kind - 2), rest),
            8 => (8, rest),
            9 => (16, rest),
            _ => (number(rest.get(..2)?), &rest[2..]),
        };
        let (value, rest) = rest.split_at_checked(size)?;
        if name == wanted.as_bytes() && *kind == STRING {
            return str::from_utf8(value).ok();
        }
        headers = rest;
    }
}
