//! Reads what people write for SnapContext: settings, rules, hooks, roles, plans and the like.
//!
//! Invariant: the encoding is never guessed, because a misread rule would fail to match in
//! silence. A project's source files go through [`super::text`] instead.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not text in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8")]
pub struct BadEncoding {
    line: usize,
}

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<String, BadEncoding> {
    let mut decoder = UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    // UTF-16 without its mark passes for UTF-8 that is full of zeros.
    match (result, text.find('\0')) {
        (DecoderResult::InputEmpty, None) => Ok(text),
        (_, zero) => {
            let sound = &text[..zero.unwrap_or(text.len())];
            Err(BadEncoding { line: sound.matches('\n').count() + 1 })
        }
    }
}

/// `text` as a file that held `old` should store it: in the same encoding, with the same mark.
pub fn encode_like(old: &[u8], text: &str) -> Vec<u8> {
    let Some((encoding, _)) = Encoding::for_bom(old) else { return text.into() };
    let marked = format!("\u{feff}{text}");
    if encoding == UTF_16LE {
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        marked.into_bytes()
    }
}
